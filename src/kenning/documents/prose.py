"""Find the first words in a file that say what it is about."""

import re
from collections.abc import Iterator
from itertools import dropwhile, takewhile

from kenning.documents import markdown

_COMMENT_MARKS = re.compile(
    r"""^(?:#{1,9}(?![!a-z])|[;>]+|\*(?!\S)|/[/*]+!?|--+|<!--|r?"{3}|'{3})|(?:\*/|-->|"{3}|'{3})$"""
)
_LEGAL = re.compile(
    r"copyright|©|spdx-|\blicen[cs]ed?\b|warrant(?:y|ies)|rights reserved|redistribut|permission is hereby|版权",
    re.IGNORECASE,
)
_CODE = re.compile(
    r"[#!<|@{}]|\.\. |:\w+:|-\*-|[=~-]{3}|from \S+ import|[\w.\[\]: ]{1,80} = |.*(?:[{(]|\);|\):)$"
    r"|(?:ifn?def|define|endif|typedef|pragma)\b"
    r"|['\"]?(?:import|package|using|use|include|eslint|pylint|def|class|func|fn|function|const|let|var|export|return)\b"
)
_SENTENCE = re.compile(r"(?:[^\W\d_]{1,20}[,.:]? ){2}[^\W\d_]|[\u3040-\u9fff]{4}")


def first(text: str) -> str:
    """The first paragraph of prose or of a comment, on one line. Without one, the opening line, or nothing."""
    lines = text.split("\n")
    for paragraph in _paragraphs(lines):
        if not _LEGAL.search(" ".join(paragraph)):
            words = takewhile(lambda line: not _CODE.match(line), dropwhile(_CODE.match, paragraph))
            if _SENTENCE.search(found := " ".join(words)):
                return found
    opening = next(filter(None, (_bare(line) for _, line in markdown.unfenced(lines))), "")
    return "" if _LEGAL.search(opening) or _CODE.match(opening) else opening


def _paragraphs(lines: list[str]) -> Iterator[list[str]]:
    titles = {at for one in markdown.headings(lines) if not _is_comment(lines, one) for at in range(one.start, one.end)}
    paragraph: list[str] = []
    for at, line in markdown.unfenced(lines):
        if bare := "" if at in titles else _bare(line):
            paragraph.append(bare)
        if paragraph and (not bare or line.rstrip().endswith(("*/", '"""'))):
            yield paragraph
            paragraph = []
    yield paragraph


def _is_comment(lines: list[str], heading: markdown.Heading) -> bool:
    """A `#` comment looks like a heading, but it ends as a sentence does or has another beside it."""
    beside = lines[max(heading.start - 1, 0) : heading.start] + lines[heading.end : heading.end + 1]
    return lines[heading.start].endswith(".") or (heading.level == 1 and any(line[:2] == "# " for line in beside))


def _bare(line: str) -> str:
    return markdown.plain(_COMMENT_MARKS.sub("", line.strip()))
