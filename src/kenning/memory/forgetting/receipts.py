"""What a forgetting or a redaction did, or would do, and what it cannot reach."""

from dataclasses import dataclass
from typing import Any

from kenning.memory import earlier

_EXCERPTS, _NOTES, _SHOWN = 10, 10, 100
_NOUNS = {
    "projects": ("project", "projects"),
    "sessions": ("session", "sessions"),
    "messages": ("message", "messages"),
    "files": ("note or file", "notes or files"),
    "directories": ("folder", "folders"),
    "versions": ("version of a memory", "versions of memories"),
    "traces": ("title, tag or other trace", "titles, tags or other traces"),
}
_ALWAYS = ("Earlier backups and exports.", "Conversations that were already given it.")


@dataclass
class Counts:
    projects: int = 0
    sessions: int = 0
    messages: int = 0
    files: int = 0
    directories: int = 0
    versions: int = 0
    traces: int = 0


class Receipt(Counts):
    __slots__ = ("excerpts", "notes", "out_of_reach")  # So `vars` gives the counts alone.

    def __init__(self, **counts: int) -> None:
        super().__init__(**counts)
        self.excerpts: list[str] = []
        self.notes: list[str] = []
        self.out_of_reach: list[str] = []

    def show(self, what: str, text: str, at: int = 0) -> None:
        """`at` is roughly where the text is of most interest."""
        if len(self.excerpts) < _EXCERPTS:
            start = max(at - _SHOWN // 3, 0)
            words = " ".join(text[start : start + _SHOWN].split())
            self.excerpts.append(f"{what}: {'…' * bool(start)}{words}{'…' * (len(text) > start + _SHOWN)}")

    def note(self, sentence: str) -> None:
        _add(self.notes, sentence)

    def beyond(self, sentence: str) -> None:
        _add(self.out_of_reach, sentence)

    def beyond_log(self, session: str) -> None:
        self.beyond(f"{earlier.label_of(session) or 'The agent'}'s own log of the conversation.")

    def counts(self) -> str:
        """Empty if there was nothing."""
        numbers = ((getattr(self, name), nouns) for name, nouns in _NOUNS.items())
        return ", ".join(f"{number:,} {nouns[number != 1]}" for number, nouns in numbers if number)

    def summary(self, verb: str = "Forgot", with_excerpts: bool = False) -> str:
        lines = [f"{verb} {self.counts() or 'nothing'}."]
        lines += [f"  {one}" for one in self.excerpts if with_excerpts] + self.notes
        if beyond := self._beyond():
            lines += ["Out of reach:", *(f"  {one}" for one in beyond)]
        return "\n".join(lines)

    def result(self, verb: str, dry_run: bool) -> dict[str, Any]:
        """Only a preview quotes: an agent that runs the command would store the receipt again."""
        told = {"summary": self.summary(verb, dry_run), "out_of_reach": self._beyond(), "dry_run": dry_run}
        told |= {"found": bool(self.counts()), "notes": self.notes, "excerpts": self.excerpts if dry_run else []}
        return vars(self) | told

    def _beyond(self) -> list[str]:
        return [*self.out_of_reach, *(_ALWAYS if self.counts() else ())]


def _add(sentences: list[str], sentence: str) -> None:
    if sentence not in sentences and len(sentences) <= _NOTES:
        sentences.append(sentence if len(sentences) < _NOTES else "And more of the kind.")
