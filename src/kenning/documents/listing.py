"""Choose the files of a folder or a zip that are worth reading and safe to keep.

Git itself is never run, so a repository's configuration can run nothing either.
"""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from kenning.documents.ignoring import Rules
from kenning.documents.limits import MAX_FILE, MAX_FILES
from kenning.documents.records import Skipped
from kenning.errors import Invalid, TooLarge

SECRET = "it may hold keys or passwords"
_CLUTTER = {".git", ".hg", ".svn", "node_modules", ".venv", "__pycache__", "__MACOSX", ".DS_Store"}
_SECRET = re.compile(
    r"""(?:^|/)(?:
        (?:\.env(?:[._-][^/]*)?|[^/]*\.env|\.envrc|\.dev\.vars)
      | id_(?:rsa|dsa|ecdsa|ed25519)(?:[_-][^/.]*)?
      | [^/]*\.(?:pem|key|p8|p12|pfx|ppk|jks|keystore|keytab|kdbx|tfstate|tfstate\.backup)
      | [._]netrc | \.(?:npmrc|pypirc|pgpass|htpasswd|git-credentials|s3cfg|my\.cnf|vault-token) | kubeconfig
      | \.?credentials | \.?(?:credentials|secrets?)\.(?:json|ya?ml|toml|ini|txt|csv)
      | (?:client_secret|service[_-]?account)[^/]*\.json
      | \.(?:ssh|gnupg|aws)/.* | \.docker/config\.json | \.kube/config
    )$""",
    re.VERBOSE | re.IGNORECASE,
)
_TEMPLATE = re.compile(r"(?:^|[._-])(?:example|sample|template|dist)(?:\.env)?$", re.IGNORECASE)


class _Entry(NamedTuple):
    is_folder: bool
    fault: str = ""


def is_secret(path: str) -> bool:
    """Whether the name is that of a file of keys or passwords, and not of a template for one."""
    return bool(_SECRET.search(path)) and not _TEMPLATE.search(path.rpartition("/")[2])


def listed(folder: Path) -> Iterator[str | Skipped]:
    """Sorted relative paths, spelled as on disk. What is ignored goes unmentioned."""
    folder = folder.resolve()
    yield from _walk(partial(_scan, folder), lambda path: _small_file(folder / path), _inherited(folder))


def listed_entries(readers: Mapping[str, Callable[[], bytes]]) -> Iterator[str | Skipped]:
    """The same for the files of an archive."""
    folders: dict[str, dict[str, _Entry]] = {"": {}}
    for path in readers:
        prefix = ""
        for name in path.split("/"):
            folders.setdefault(prefix, {})[name] = _Entry(is_folder=prefix + name != path)
            prefix += f"{name}/"

    def content(path: str) -> bytes:
        with suppress(KeyError, Invalid):
            return readers[path]()
        return b""

    yield from _walk(folders.__getitem__, content, Rules())


def top_folder(paths: Iterable[str]) -> str:
    """The one folder, with its slash, that holds all of an archive's files, or ""."""
    tops = {"".join(path.partition("/")[:2]) for path in paths if path.partition("/")[0] not in _CLUTTER}
    return top if len(tops) == 1 and (top := tops.pop()).endswith("/") else ""


def _walk(
    scan: Callable[[str], dict[str, _Entry]], content: Callable[[str], bytes], rules: Rules
) -> list[str | Skipped]:
    faults: dict[str, str] = {}
    waiting = [("", rules)]
    while waiting:
        prefix, rules = waiting.pop()
        try:
            entries = scan(prefix)
        except OSError as error:
            if not prefix:
                raise Invalid(f"The folder cannot be read ({error.strerror}).") from error
            faults[prefix.rstrip("/")] = f"the folder cannot be read ({error.strerror})"
            continue
        if ".git" in entries:
            rules = Rules().extended(prefix, content(f"{prefix}.git/info/exclude"))
        if ".gitignore" in entries:
            rules = rules.extended(prefix, content(f"{prefix}.gitignore"))
        for name, entry in entries.items():
            if name in _CLUTTER or rules.ignore(path := prefix + name, entry.is_folder):
                continue
            if entry.is_folder:
                waiting.append((f"{path}/", rules))
            else:
                faults[path] = SECRET if is_secret(path) else entry.fault
        if len(faults) > MAX_FILES:
            raise TooLarge(f"A folder may hold {MAX_FILES:,} files. Add its parts one by one, or use a .gitignore.")
    return [Skipped(path, fault) if fault else path for path, fault in sorted(faults.items())]


def _scan(folder: Path, prefix: str) -> dict[str, _Entry]:
    with os.scandir(folder / prefix) as entries:
        return {entry.name: _entry(entry) for entry in entries}


def _entry(entry: os.DirEntry[str]) -> _Entry:
    if entry.is_symlink():
        return _Entry(False, "it is a link")
    if re.search("[\ud800-\udfff]", entry.name):
        return _Entry(False, "its name is not UTF-8")
    return _Entry(entry.is_dir(), "" if entry.is_file() else "it is not a regular file")


def _inherited(folder: Path) -> Rules:
    """The rules of the repository above, unless they ignore this very folder, which the user has asked for."""
    root = next((above for above in (folder, *folder.parents) if os.path.lexists(above / ".git")), folder)
    rules, prefix = Rules().extended("", _small_file(root / ".git/info/exclude")), ""
    for name in folder.relative_to(root).parts:
        rules = rules.extended(prefix, _small_file(root / prefix / ".gitignore"))
        if rules.ignore(prefix + name, True):
            return Rules()
        prefix += f"{name}/"
    return rules.seen_from(prefix)


def _small_file(path: Path) -> bytes:
    with suppress(OSError):
        if path.is_file() and not path.is_symlink() and path.stat().st_size <= MAX_FILE:
            return path.read_bytes()
    return b""
