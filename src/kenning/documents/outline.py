"""Cut a file's text into redacted passages, each named by its heading, page or definition."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import NamedTuple

from kenning.documents import code, markdown, prose
from kenning.text.redact import MARK, PRIVATE_KEY, redact
from kenning.text.split import split

MAX_HEADING = 120
MAX_LEAD = 200
HTML = {".html", ".htm", ".xhtml"}
_MARKDOWN = {".md", ".markdown", ".mdx", ".mdc", ".rst", ".docx", *HTML}
_PLAIN = {".txt", ".text", ".log", ".csv", ".tsv"}


class Section(NamedTuple):
    heading: str
    text: str


def passages(name: str, text: str) -> list[Section]:
    """The name says how the text is laid out. Only white space between passages is lost."""
    text = _redacted(text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n"))
    return [
        Section(_fitted(heading), piece.rstrip().lstrip("\n"))
        for heading, part in _parts(suffix(name), text)
        for piece in split(part)
        if not piece.isspace()
    ]


def lead(sections: list[Section]) -> str:
    """One line from the first real prose, or failing that, the title. Bare code has none."""
    line = prose.first("\n\n".join(section.text for section in sections[:8]))
    return line if len(line) <= MAX_LEAD else line[: MAX_LEAD - 1].rstrip() + "…"


def suffix(name: str) -> str:
    return PurePosixPath(name).suffix.lower()


def _redacted(text: str) -> str:
    """A private key leaves its line and page breaks behind, so that later numbers stay true."""
    return redact(PRIVATE_KEY.sub(lambda key: MARK + re.sub(r"[^\n\f]+", "", key[0]), text))


def _parts(kind: str, text: str) -> Iterator[tuple[str, str]]:
    if kind == ".pdf":
        return ((f"page {number}", page) for number, page in enumerate(text.split("\f"), 1))
    if kind in _MARKDOWN:
        return markdown.parts(text)
    return code.numbered(text) if kind in _PLAIN else code.parts(text)


def _fitted(heading: str) -> str:
    """The end of a trail says the most."""
    return heading if len(heading) <= MAX_HEADING else "…" + heading[1 - MAX_HEADING :]
