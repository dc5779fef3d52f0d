"""Whether a source bears a statement out. It goes by words, so it takes the source's own whenever it is in doubt."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

from kenning.search.terms import term_ids, words
from kenning.store.space import Record
from kenning.text.tokens import count_wide

_SHORTEST_QUOTE, _LONGEST_SENTENCE = 4, 500
_KEPT_SHARE = 0.6
_END = re.compile(r"[.!?](?=\s|$)|[。！？\n]")
_SAME = str.maketrans("’‘“”`，：；（）", "''\"\"',:;()")
_MARKS = {
    "denies": r"\b(?:no|not|never|nor|none|cannot|without|avoid\w*|stop\w*)\b|n['’]t\b|\bdont\b|[不别没勿禁无非]",
    "doubts": r"\b(?:if|unless|maybe|might|perhaps|could|would|whether|probably)\b"
    r"|如果|要是|除非|可能|也许|或许|[?？吗]",
    "contrasts": r"\b(?:but|except|instead|rather than|used to|until)\b|\bfrom\b.{1,80}\bto\b"
    r"|但|除了|而是|以前|原来|之前",
    "limits": r"\bonly\b|只|仅",
    "is before": r"\bbefore\b",
    "is after": r"\bafter\b",
}
_FRAMING = """user users prefer prefers preferred preference want wants wanted like likes use uses used using project
    repository repo team decided decision chose agreed said rule lesson fact event always must now
    用户偏好喜欢希望要求项目团队决定采使应该必须规则"""
_NAME = re.compile(
    r"(?<![.!?]\s)(?<!^)\b[A-Z][A-Za-z]+|\w*[\d_]\w*|(?<=`)[^`\s]+(?=`)|(?<=[^\x00-\x7f])[A-Za-z]+", re.ASCII
)
_PASSING = re.compile(
    r"\b(?:today|tonight|for now|right now|this time|at the moment|just this)\b|今天|暂时|这次|眼下", re.I
)
_ADDS = re.compile(r"\b(?:also|too|as well|in addition)\b|也|另外|还[有会]", re.I)


@dataclass(frozen=True)
class Cited:
    passage: Record
    sentence: str
    """The whole of each sentence that the quotation touches: half of one can say the opposite."""


def cite(quote: str, passages: Sequence[Record]) -> list[Cited]:
    """Each passage that holds the quotation, whatever its case, spacing and quotation marks."""
    pieces = quote.translate(_SAME).strip(" \"'.…。").split()
    if len("".join(pieces)) + count_wide(quote) < _SHORTEST_QUOTE or len(quote) > 2000:
        return []
    pattern = re.compile(r"\s+".join(map(re.escape, pieces)), re.IGNORECASE)
    found = ((row, pattern.search(row.text.translate(_SAME))) for row in passages)
    return [Cited(row, _sentence(row.text, *match.span())) for row, match in found if match]


def _sentence(text: str, start: int, end: int) -> str:
    first = max((mark.end() for mark in _END.finditer(text) if mark.end() <= start), default=0)
    last = mark.end() if (mark := _END.search(text, end - 1)) else len(text)
    spare = max(_LONGEST_SENTENCE - (end - start), 0) // 2
    before, after = max(first, start - spare), min(last, end + spare)
    return f"{'…' * (before > first)}{text[before:after].strip()}{'…' * (after < last)}"


@lru_cache(maxsize=1)
def _framing() -> frozenset[int]:
    return frozenset(_terms(_FRAMING))


def _terms(text: str) -> list[int]:
    """In Chinese and the like, single characters: a rewording joins them in new ways."""
    return [term for word in words(text) for part in (word if count_wide(word) else [word]) for term in term_ids(part)]


def units(text: str) -> list[int]:
    """The terms that carry its meaning, in order."""
    return [term for term in dict.fromkeys(_terms(text)) if term not in _framing()]


def share_in(text: str, *sources: str) -> float:
    """How much of the text's meaning is in the sources."""
    own = set(units(text))
    return len(own.intersection(units("\n".join(sources)))) / len(own) if own else 0.0


def marks(text: str) -> list[int]:
    return [len(re.findall(pattern, text, re.IGNORECASE)) for pattern in _MARKS.values()]


def agree(one: str, other: str) -> bool:
    """Whether both deny, or neither does."""
    return bool(marks(one)[0]) == bool(marks(other)[0])


def is_faithful(text: str, source: str, context: str = "") -> bool:
    """Whether it only shortens the source, and fills it out with words from around it."""
    said, original = units(text), units(source)
    names = set(units(" ".join(_NAME.findall(source))))
    return (
        share_in(text, source, context) == 1
        and marks(text) == marks(source)
        and names.issubset(said)
        and share_in(source, text) >= _KEPT_SHARE
        and [term for term in said if term in original] == [term for term in original if term in said]
    )


def verbatim(sentences: Iterable[str]) -> str:
    """The sentences, less those that only say an earlier one again."""
    kept: list[str] = []
    for sentence in sentences:
        if not kept or share_in(sentence, *kept) < _KEPT_SHARE or not agree(sentence, kept[0]):
            kept.append(sentence)
    return " … ".join(kept[:3])


def is_passing(sentence: str) -> bool:
    """Whether it is about the moment, or is a question, and so no standing rule."""
    return bool(_PASSING.search(sentence)) or sentence.endswith(("?", "？"))


def only_adds(sentence: str) -> bool:
    return bool(_ADDS.search(sentence))
