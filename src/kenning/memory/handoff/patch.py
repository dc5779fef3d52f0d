"""A checkout's uncommitted changes as a patch, and applying one. Neither touches git's index, objects or refs."""

import re
import tempfile
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path

from kenning.documents.listing import SECRET as SECRET
from kenning.documents.listing import is_secret
from kenning.errors import Conflict, Invalid, TooLarge, Unavailable
from kenning.git import Repository
from kenning.text.redact import MARK, redact

MAX_FILE, MAX_PATCH, MAX_FILES = 5 << 20, 25 << 20, 5000
_NOT_A_FILE = re.compile(rb"^(?:(?:new|old|deleted) (?:file )?mode|index \S+) (?!100(?:644|755)$)", re.MULTILINE)
_MOVE = re.compile(rb"^(?:rename|copy) ", re.MULTILINE)
_LINK = "it is a link or a repository"


@dataclass
class Changes:
    patch: bytes = b""
    files: list[str] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)
    """With the reason for each."""
    commit: str = ""
    """What the patch is against. Empty in a repository with no commit."""
    branch: str = ""
    pushed: bool = False


def take(repository: Repository, included: frozenset[str], target: Path) -> Changes:
    """Staged, unstaged and untracked alike, but nothing ignored, and nothing at the `target` that it is sent to.

    The `included` go even if they seem to hold a secret.
    """
    top, commit = repository.top, repository.commit()
    found = Changes(commit=commit, branch=repository.branch())
    found.pushed = bool(commit and repository.read("for-each-ref", "--count=1", "--contains", commit, "refs/remotes"))
    names = sorted(name for name in repository.uncommitted() if not _is_card(top / name, target))
    if unknown := sorted(included.difference(names)):
        raise Invalid(f"{unknown[0]} has no uncommitted change, or git ignores it.")
    if len(names) > MAX_FILES:
        raise _too_large()
    filters = _listed(repository.read("check-attr", "-z", "--stdin", "filter", given=_joined(names)))[2::3]
    for name, filter in zip(names, filters, strict=True):
        if why := _objection(top / name, filter) or (SECRET if is_secret(name) and name not in included else ""):
            found.left_out[name] = why
    wanted = [name for name in names if name not in found.left_out]
    if sum((top / name).stat().st_size for name in wanted if (top / name).is_file()) > 4 * MAX_PATCH:
        raise _too_large()
    kept = []
    for name, part in _differences(repository, commit, wanted):
        if _NOT_A_FILE.search(part):
            found.left_out[name] = _LINK
        elif name not in included and _holds_secret(part, top / name):
            found.left_out[name] = SECRET
        else:
            found.files.append(name)
            kept.append(part)
    found.patch = b"".join(kept)
    _require_within_limits(found.patch)
    return found


def apply(repository: Repository, patch: bytes, commit: str) -> list[str]:
    """All of it or none, to the working files.

    Git itself refuses a path that leaves the checkout, enters .git or passes through a link.
    """

    def run(*options: str) -> str:
        # A few bytes of a binary delta can stand for gigabytes.
        return repository.read(
            "apply", "--whitespace=nowarn", *options, given=patch, GIT_ALLOC_LIMIT=str(4 * MAX_PATCH)
        )

    _require_within_limits(patch)
    try:
        files = [entry.split("\t", 2)[-1] for entry in _listed(run("--check", "--numstat", "-z"))]
    except Unavailable as error:
        with suppress(Unavailable):
            run("--check", "--reverse")
            raise Conflict("This checkout already has the patch's changes. Nothing was changed.") from None
        hint = (
            "" if commit in ("", repository.commit()) else f" It was made on the commit {commit[:12]}: check that out."
        )
        raise Conflict(f"The patch does not fit: {error}{hint} Nothing was changed.") from None
    if _NOT_A_FILE.search(patch) or _MOVE.search(patch) or any((repository.top / one).is_symlink() for one in files):
        raise Invalid(
            "The patch has a link, a submodule or a renaming, which Kenning never sends. Nothing was changed."
        )
    run()
    return files


def has_commit(repository: Repository, commit: str) -> bool:
    return bool(commit and repository.commit(commit))


def _is_card(path: Path, target: Path) -> bool:
    return path.name.endswith(".handoff.json") and path.is_relative_to(target)


def _objection(path: Path, filter: str) -> str:
    if path.is_symlink() or (path / ".git").exists():
        return _LINK
    if filter not in ("unspecified", "unset"):  # What git-crypt would encrypt must not travel in the clear.
        return f"git stores it through the filter {filter}"
    return f"it is over {MAX_FILE >> 20} MiB" if path.is_file() and path.stat().st_size > MAX_FILE else ""


def _differences(repository: Repository, commit: str, names: list[str]) -> list[tuple[str, bytes]]:
    """Staged in an index and an object store of its own. Plumbing commands ignore the user's settings for diffs."""
    with tempfile.TemporaryDirectory() as scratch:
        (alternates := Path(scratch, "info", "alternates")).parent.mkdir()
        alternates.write_bytes(bytes(repository.top / repository.optional("rev-parse", "--git-path", "objects")))
        own = {"GIT_INDEX_FILE": str(Path(scratch, "index")), "GIT_OBJECT_DIRECTORY": scratch}

        def run(*words: str, given: bytes = b"") -> str:
            return repository.read(*words, given=given, **own)

        base = commit or run("hash-object", "-t", "tree", "--stdin").strip()
        run("read-tree", base)
        run("update-index", "--add", "--remove", "--replace", "-z", "--stdin", given=_joined(names))
        changed = _listed(run("diff-index", "--cached", "--name-only", "-z", base))
        patch = _bytes(
            run("diff-index", "--cached", "--binary", "--full-index", "--no-ext-diff", "--no-textconv", base)
        )
    # A link that became a file has two parts under one heading.
    parts = groupby(re.split(rb"(?m)^(?=diff --git )", patch)[1:], lambda part: part[: part.index(b"\n")])
    return [(name, b"".join(some)) for name, (_, some) in zip(changed, parts, strict=True)]


def _holds_secret(part: bytes, path: Path) -> bool:
    """Removed lines and their neighbours travel too. Without its zero bytes, UTF-16 reads as text."""
    is_binary = b"\nGIT binary patch\n" in part
    text = (path.read_bytes() if is_binary and path.is_file() else part).replace(b"\0", b"").decode(errors="replace")
    return redact(text).count(MARK) > text.count(MARK)


def _require_within_limits(patch: bytes) -> None:
    unpacked = sum(int(size) for size in re.findall(rb"(?m)^(?:literal|delta) (\d{1,20})", patch))
    if max(len(patch), unpacked) > MAX_PATCH or patch.count(b"\ndiff --git ") >= MAX_FILES:
        raise _too_large()


def _too_large() -> TooLarge:
    return TooLarge(
        f"A patch may hold {MAX_FILES:,} files and {MAX_PATCH >> 20} MiB. Commit or ignore some of the changes, or "
        "send the card with --no-patch."
    )


def _listed(printed: str) -> list[str]:
    return printed.split("\0")[:-1]


def _joined(names: list[str]) -> bytes:
    return _bytes("".join(f"{name}\0" for name in names))


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
