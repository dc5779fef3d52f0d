"""Pick sentences out of what was said, by their wording in English or Chinese. They are never reworded."""

import re
from collections.abc import Iterable
from dataclasses import replace

from kenning.memory.threads.lines import Line

_FENCED = re.compile(r"^ {0,3}```.*?(?:^ {0,3}```|\Z)", re.DOTALL | re.MULTILINE)
_BREAK = re.compile(r"\n\s*|(?<=[.!?])(?<!\.[a-z]\.)(?<!\d\.) +|(?<=[。！？；])")
_ITEM = re.compile(r"(?:[-*•]|\d{1,3}[.)、）]) ?\S")
_IDLE = re.compile(
    r"(?:\W|ok(?:ay)?|yes|yep|sure|please|thanks?(?: you)?|go (?:on|ahead)|continue|carry on|proceed|do it|great|good"
    r"|hi|hello|hey|there|好的?|继续|谢谢|可以|你好|请|嗯|行|吧)*",
    re.IGNORECASE,
)
_REQUIRES = re.compile(
    r"\b(?:must(?:n['’]t)?|never|always|(?<!\bi )do(?:n['’]?t| not)|should(?:n['’]t)?|shall|ha(?:s|ve) to|needs? to"
    r"|only|make sure|ensure|require[sd]?|requirements?|keep|avoid|without|instead|at (?:most|least)"
    r"|no (?:more|later) than|i (?:want|need|prefer)|remember|important|from now on|not allowed|may not)\b"
    r"|^\W*(?:please |and |but |also,? )*(?:use|no|stop|leave|prefer|stick)\b"
    r"|不[要能许得准可用]|(?<![区特分级类识个性告])别(?![的人名处])|必须|一律|务必|禁止|一定要|确保|保持|保留|要求|需要|只[能用许要改]"
    r"|记住|注意|统一|以后|避免|最多|至少|应该|改[用成为]"
)
# Looking for plain words first spares most of a long session the slower pattern.
_DECIDING = (
    "decid",
    "decision",
    "chose",
    "agreed",
    " with ",
    "switch",
    "instead",
    "rather",
    "opted",
    "settled",
    "cause",
)
_DECIDES = re.compile(
    r"\b(?:decided|decision|chose|agreed|(?:went|going|let['’]s go|['’]ll go) with|switched (?:to|from)|instead of"
    r"|rather than|opted|settled on|(?:root|the) cause)\b|决定|选[择用]了|选了|采用|改[用成为]|而不是|根因|原因是"
)
_LONGEST = 2000
"""Characters of a sentence. A longer one is pasted data."""


def sentences(text: str) -> list[str]:
    """Without fenced code."""
    return [one for piece in _BREAK.split(_FENCED.sub("", text) if "```" in text else text) if (one := piece.strip())]


def bare(sentence: str) -> str:
    """Without the Markdown that a model writes."""
    return re.sub(r"^(?:[-*•#]+|\d+[.)]) +|\*\*|`", "", sentence)


def is_idle(text: str) -> bool:
    """Whether it only greets, thanks or says to go on."""
    return len(text) < 60 and bool(_IDLE.fullmatch(text))


def requirements(requests: Iterable[Line]) -> list[Line]:
    """Sentences that lay something down, each with the list that it opens. One that is said again moves down."""
    found: dict[str, Line] = {}
    for request in requests:
        listing = False
        for sentence in sentences(request.text):
            is_item = listing and bool(_ITEM.match(sentence))
            if is_item or (_is_statement(sentence) and _REQUIRES.search(sentence.lower())):
                found.pop(sentence, None)
                found[sentence] = replace(request, text=sentence)
                listing = listing or sentence.endswith((":", "："))
    return list(found.values())


def decisions(said: Iterable[Line]) -> list[Line]:
    found: dict[str, Line] = {}
    for line in said:
        lower = line.text.lower()
        if (not lower.isascii() or any(word in lower for word in _DECIDING)) and _DECIDES.search(lower):
            for sentence in filter(_is_statement, sentences(line.text)):
                if _DECIDES.search(sentence.lower()):
                    found.setdefault(sentence, replace(line, text=sentence))
    return list(found.values())


def _is_statement(sentence: str) -> bool:
    return len(sentence) <= _LONGEST and not sentence.endswith(("?", "？"))
