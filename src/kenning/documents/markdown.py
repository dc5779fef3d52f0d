"""Divide Markdown at its headings, in one pass over its lines."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from kenning.text.redact import redact

_MAX_TITLE = 100
_FENCE = re.compile(r"\s*+(?:(?:[-*+]|\d{1,9}[.)]) ++)?(`{3,}+(?!.*`)|~{3,}+)(.*)")
_ATX = re.compile(r" {0,3}(#{1,6})[ \t]+(\S.*)")
_UNDERLINE = re.compile(r" {0,3}(?:(=+)|--+)[ \t]*+$")
_NOT_A_TITLE = re.compile(r"\s{4}|\t|\s*(?:[-*+] |\d+[.)] |[>|<]|$)")
_FIELD = re.compile(r"[\w-]+ ?[:=]|#")
_IMAGE_OR_TAG = re.compile(
    r"!\[[^\[\]]*+\](?:\([^()]*+\)|\[[^\[\]]*+\])|\{#[\w-]++\}"
    r"|</?(?:a|b|i|p|br|em|h\d|div|img|code|span|strong|su[bp])\b[^<>]*+>"
)
_LINK = re.compile(r"\[([^\[\]]*+)\](?:\([^()]*+\)|\[[^\[\]]*+\])")


class Heading(NamedTuple):
    start: int
    end: int
    level: int
    title: str


def parts(text: str) -> Iterator[tuple[str, str]]:
    """Each stretch of text under its trail of headings. A heading with nothing under it joins its neighbour."""
    lines = text.split("\n")
    found = [Heading(0, 0, 7, ""), *headings(lines)]
    ends = [*(heading.start for heading in found[1:]), len(lines)]
    trail: list[tuple[int, str]] = []
    cuts: list[tuple[str, int]] = []
    for heading, end in zip(found, ends, strict=True):
        trail = [*(step for step in trail if step[0] < heading.level), (heading.level, _title(heading.title))]
        if any(map(str.strip, lines[heading.end : end])) or (end == len(lines) and not cuts):
            cuts.append((" › ".join(title for _, title in trail if title), end))
    start = 0
    for name, end in [*cuts[:-1], (cuts[-1][0], len(lines))]:
        yield name, "\n".join(lines[start:end])
        start = end


def headings(lines: list[str]) -> Iterator[Heading]:
    free = -1  # The last line that an underline would turn into a title.
    for at, line in unfenced(lines):
        if match := _ATX.match(line):
            title = match[2].rstrip()
            unclosed = title.rstrip("#")
            yield Heading(at, at + 1, len(match[1]), unclosed if unclosed.endswith(" ") else title)
        elif match := _UNDERLINE.match(line):
            if at and free == at - 1:
                yield Heading(free, at + 1, 1 if match[1] else 2, lines[free])
        elif not _NOT_A_TITLE.match(line):
            free = at


def unfenced(lines: list[str]) -> Iterator[tuple[int, str]]:
    """The numbered lines that are neither front matter nor fenced code."""
    fence = ""
    for at in range(_front_matter(lines), len(lines)):
        match = _FENCE.match(lines[at])
        if fence:
            if match and match[1].startswith(fence) and not match[2].strip():
                fence = ""
        elif match and not _is_underline(lines, at):
            fence = match[1]
        else:
            yield at, lines[at]


def plain(line: str) -> str:
    """The words of a line, without links, images and emphasis."""
    return " ".join(_LINK.sub(r"\1", _IMAGE_OR_TAG.sub("", line)).replace("**", "").replace("`", "").split())


def _front_matter(lines: list[str]) -> int:
    mark = lines[0].rstrip()
    if mark not in ("---", "+++") or not _FIELD.match("".join(lines[1:2])):
        return 0
    return next((at + 1 for at in range(1, len(lines)) if lines[at].rstrip() == mark), 0)


def _is_underline(lines: list[str], at: int) -> bool:
    """reStructuredText underlines with tildes, which would open a fence that never closes."""
    return at > 0 and lines[at].startswith("~~~~") and 0 < len(lines[at - 1]) <= len(lines[at])


def _title(marked: str) -> str:
    # Taking out markup can bring a secret next to its label.
    title = redact(plain(marked))
    return title if len(title) <= _MAX_TITLE else title[: _MAX_TITLE - 1] + "…"
