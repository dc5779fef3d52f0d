"""A receipt's lines. The kind of evidence alone decides a line's group."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from kenning.text.redact import redact

VERIFIED, LOCAL, UNVERIFIED = "verified", "local", "unverified"
_LONGEST = 300

# Each kind's group, label and evidence. What is unverified has no evidence to give.
KINDS = {
    "ran": (VERIFIED, "{command}", "exit code {exit_code}, run for this receipt in {seconds} s"),
    "exited": (VERIFIED, "{command}", "exit code {exit_code}, as the agent's host recorded it"),
    "ended": (VERIFIED, "{command}", "the agent's host recorded no error, and no exit code"),
    "erred": (VERIFIED, "{command}", "the agent's host recorded an error, and no exit code"),
    "masked": (VERIFIED, "{command}", "its output reports a failure, which its exit code hides"),
    "tracked": (VERIFIED, "{path}", "as committed"),
    "pushed": (VERIFIED, "Commit {commit} is on {remote}", "the remote lists {ref} at {tip}"),
    "push_logged": (VERIFIED, "Commit {commit} was pushed", "git logged a push to {ref}; the remote was not asked now"),
    "scanned": (VERIFIED, "Secret scan", "nothing found; files read: {count}"),
    "secret": (VERIFIED, "Secret scan of {path}", "what looks like a secret, at line {lines}"),
    "secret_file": (VERIFIED, "Secret scan of {path}", "named like a file of keys, and git does not ignore it"),
    "changed": (LOCAL, "{path}", "changed, and not committed"),
    "deleted": (LOCAL, "{path}", "deleted, and not committed"),
    "untracked": (LOCAL, "{path}", "not tracked by git"),
    "unwatched": (LOCAL, "{path}", "git was told not to look for changes in it"),
    "more_changes": (LOCAL, "Further uncommitted files", "{count}, not listed or scanned"),
    "unpushed": (LOCAL, "Commit {commit}", "{remote} does not have it; commits to push: {count}"),
    "no_push": (LOCAL, "Commit {commit}", "git has no record of it on {remote}; commits to push: {count}"),
    "no_remote": (LOCAL, "Commit {commit}", "the repository has no remote"),
    "no_commit": (LOCAL, "The repository", "it has no commit yet"),
    "no_repository": (LOCAL, "The folder", "it is not in a git repository"),
    "said": (UNVERIFIED, "{text}", ""),
    "todo": (UNVERIFIED, "Still to do: {text}", ""),
    "no_outcome": (UNVERIFIED, "The outcome of {command}", ""),
    "no_check": (UNVERIFIED, "Tests (none was run or recorded)", ""),
    "missing": (UNVERIFIED, "{path} (there is no such file)", ""),
    "unread": (UNVERIFIED, "{path} (it was not read)", ""),
    "more_files": (UNVERIFIED, "Further files, not listed or scanned: {count}", ""),
    "unscanned": (UNVERIFIED, "Secret scan of files that are binary or too large: {count}", ""),
    "submodules": (UNVERIFIED, "Work inside submodules", ""),
    "not_asked": (UNVERIFIED, "Commit {commit} is on {remote} (it was not asked)", ""),
    "no_answer": (UNVERIFIED, "Commit {commit} is on {remote} ({reason})", ""),
    "moved": (UNVERIFIED, "Commit {commit} is on {remote} (it has moved on: fetch, and ask again)", ""),
    "no_disk": (UNVERIFIED, "The repository and its files ({reason})", ""),
}
_ALSO = {
    "size": "{size:,} bytes",
    "width": "{width} × {height} pixels",
    "sha256": "SHA-256 {sha256}",
    "stale": "files have changed since",
}


@dataclass(frozen=True)
class Line:
    kind: str
    facts: dict[str, Any] = field(default_factory=dict)
    failed: bool = False

    def described(self) -> dict[str, Any]:
        facts = {name: cleaned(value) if isinstance(value, str) else value for name, value in self.facts.items()}
        label, evidence = worded(self.kind, facts)
        about = {"group": KINDS[self.kind][0], "kind": self.kind, "failed": self.failed}
        return about | {"label": label, "evidence": evidence or None, "facts": facts}


def worded(kind: str, facts: dict[str, Any], quote: Callable[[str, str], str] = lambda _, text: text) -> list[str]:
    """The label and the evidence. `quote` is given the name and text of each fact."""
    _, label, evidence = KINDS[kind]
    shown = {name: quote(name, value) if isinstance(value, str) else value for name, value in facts.items()}
    also = [words for name, words in _ALSO.items() if name in facts and evidence]
    return [label.format_map(shown), "; ".join([evidence, *also]).format_map(shown)]


def cleaned(text: str) -> str:
    """One short line with no secret in it. A file's name may not be UTF-8."""
    text = " ".join(redact(text[: 20 * _LONGEST].encode(errors="replace").decode()).split())
    return text if len(text) <= _LONGEST else f"{text[:_LONGEST]}…"
