"""Whether a source bears a statement out. It goes by words, so it takes the source's own whenever it is in doubt."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import lru_cache

from kenning.records import Kind
from kenning.search.terms import term_ids, words
from kenning.store.space import Record
from kenning.text.tokens import count_wide

_SHORTEST_QUOTE = 4
# A wrapped line or an abbreviation ends nothing.
_END = re.compile(r"(?<!\b[a-z]\.[a-z])(?<!\bvs)(?<!\betc)(?<!\.)[.!?](?=\s|$)|[。！？]|(?<![,，、])\n(?![ \t]*[a-z])")
_QUALIFIES = re.compile(
    r"\W*(?:(?:but|except|unless|only|however|otherwise|actually|wait|no(?=[,.!]|$| wait)|nope|not|scratch that"
    r"|never mind|just kidding|i mean|sorry|(?:that|this|which)(?:'s| is| was) (?:wrong|not|no longer|outdated))\b"
    r"|但|不过|可是|除非|除了|仅限|否则|不对|不行|不[,，]|算了|等等|说错|开玩笑)",
    re.IGNORECASE,
)
_SPEECH = re.compile(r""""[^"\n]*"|(?<!\w)'[^'\n]*'(?!\w)|“[^“”]*”|「[^「」]*」|\([^()\n]*\)|（[^（）\n]*）""")
_PASTED = re.compile(r"(```|~~~)(?s:.*?)(?:\1|\Z)|^[ \t]*(?:>|\[?(?:[\d/-]{10}[ T])?\d\d:\d\d:\d\d).*", re.MULTILINE)
_PARAGRAPH = re.compile(r"\n\n[^-*\d\s]")
_LEAD_IN = re.compile(r"^(.*[:：]|#+ .*)[ \t]*\n\s*", re.MULTILINE)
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
    "is past": r"\b(?:was|were|had|used)\b",
    "chooses": r"\bor\b",
    "is more": r"\b(?:more|over)\b|>",
}
_FRAMING = """user users prefer prefers preferred preference want wants wanted like likes use uses used using project
    repository repo team decided decision chose agreed said rule lesson fact event always must now
    用户偏好喜欢希望要求项目团队决定采使应该必须规则"""
_NAME = re.compile(
    r"(?<![.!?]\s)(?<!^)\b[A-Z][A-Za-z]+|\w*[\d_]\w*|(?<=`)[^`\s]+(?=`)|(?<=[^\x00-\x7f])[A-Za-z]+", re.ASCII
)
_TOKEN = re.compile(r"-*\w+(?:[.,:']\w+)*|[.!][!-~]|\S", re.ASCII)
_BREAKS, _ARTICLES = frozenset(".,;!。、！"), frozenset(["a", "an", "the"])
_OPENING = re.compile(
    r"^(?:(?:ok|okay|well|remember)[,:] *|(?:ok so|so|please|from now on|we),? +|(?:以后|记住|我们)[,:]?)+", re.I
)
"""What a rewording may drop from the start of a sentence."""
_RESTATED = [
    (r"^I (prefer|like|want|use)\b", r"The user \1s"),
    (r"^我(?=喜欢|希望|偏好|习惯)", "用户"),
    (r"(用[^未原后本将]{1,8})来(?![源自])", r"\1"),
]
"""Other ways to say a sentence that keep its sense."""
_PASSING = re.compile(
    r"\b(?:today|tonight|for now|right now|this time|at the moment|just this|maybe|perhaps)\b"
    r"|今天|暂时|这次|眼下|也许|或许",
    re.IGNORECASE,
)
_LOCAL = re.compile(
    r"\b(?:here|(?:this|our) (?:repo|repository|project|codebase))\b|(?:这个?|本)(?:项目|仓库)|这里", re.I
)
_ADDS = re.compile(r"\b(?:also|too|as well|in addition)\b|也|另外|还[有会]", re.I)


@dataclass(frozen=True)
class Cited:
    passage: Record
    sentence: str
    """The whole of each sentence that the quotation touches, and what qualifies it: a part can say the opposite."""
    pasted: bool = False

    @property
    def by_user(self) -> bool:
        return bool(self.passage.kind == Kind.USER) and not self.pasted


def cite(quote: str, passages: Sequence[Record]) -> list[Cited]:
    """Each place that holds the quotation, whatever its case, spacing and quotation marks."""
    pieces = quote.translate(_SAME).strip(" \"'.…。").split()
    if len("".join(pieces)) + count_wide(quote) < _SHORTEST_QUOTE or len(quote) > 2000:
        return []
    pattern = re.compile(r"\s+".join(map(re.escape, pieces)), re.IGNORECASE)
    found = ((row, match) for row in passages for match in pattern.finditer(row.text.translate(_SAME)))
    return [
        Cited(row, _sentence(row.text, *match.span()), _is_within(_PASTED, row.text, match.start()))
        for row, match in found
    ]


def _is_within(pattern: re.Pattern[str], text: str, at: int) -> bool:
    return any(match.start() <= at < match.end() for match in pattern.finditer(text))


def _sentence(text: str, start: int, end: int) -> str:
    unspoken = _SPEECH.sub(lambda speech: "_" * len(speech[0]), text)
    ends = [mark.end() for mark in _END.finditer(unspoken) if not _QUALIFIES.match(text, mark.end())]
    first = max((at for at in ends if at <= start), default=0)
    last = min((at for at in ends if at >= end), default=len(text))
    # An item of a list, or a pasted line, means what the line above them says that it does.
    above = (one for one in _LEAD_IN.finditer(text) if one.end(1) <= first)
    leads = [one[1] for one in above if not _PARAGRAPH.search(text, one.end(), start + 1)]
    return " … ".join(part.strip() for part in [*leads[-1:], text[first:last]])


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
    """Whether the first may be the other said again: no new name, number or qualifier, and no word exchanged."""
    if marks(one) != marks(other) or not set(units(" ".join(_NAME.findall(one)))).issubset(units(other)):
        return False
    own, others = units(one), units(other)
    if own != others and sorted(own) == sorted(others):
        return False
    matcher = SequenceMatcher(None, _tokens(one), _tokens(other))
    return matcher.ratio() < 0.5 or all(change[0] != "replace" for change in matcher.get_opcodes())


def _tokens(sentence: str) -> list[str]:
    """Words, figures and signs as written. Case and endings count: `-d` is not `-D`, nor "used" "use"."""
    plain = _OPENING.sub("", sentence.translate(_SAME).strip())
    found = _TOKEN.findall(plain[:1].lower() + plain[1:])
    kept = ["," if token in _BREAKS else token for token in found if token not in _ARTICLES]
    return kept[:-1] if kept[-1:] == [","] else kept


def _clauses(text: str, joiner: str = ",") -> list[str]:
    """The tokens of its sentences. Joined by "and", two that share a one-word subject give it once."""
    joined: list[str] = []
    for tokens in filter(None, map(_tokens, re.split(r"(?<=[.!?])\s+|(?<=[。！？])", text))):
        shared = joiner == "and" and len(tokens) > 2 and tokens[:1] == joined[:1] and tokens[1:2] != joined[1:2]
        joined += [joiner] * bool(joined) + tokens[shared:]
    return joined


def is_faithful(text: str, source: str) -> bool:
    """Whether it differs only in words that carry nothing. Any other word, lost or gained, can make it false."""
    readings = [source, *(re.sub(pattern, other, source) for pattern, other in _RESTATED)]
    said = _clauses(text)
    # Across an "and", a denial or a condition would reach the other sentence too.
    return said in map(_clauses, readings) or (not any(marks(source)) and said == _clauses(source, "and"))


def verbatim(sentences: Iterable[str]) -> str:
    """The last few sentences that differ, since a later one may correct an earlier."""
    kept: list[str] = []
    for sentence in sentences:
        kept = [*(one for one in kept if not is_faithful(one, sentence)), sentence]
    return " … ".join(kept[-3:])


def is_local(sentence: str) -> bool:
    """Whether it is said of one project."""
    return bool(_LOCAL.search(sentence))


def is_passing(sentence: str) -> bool:
    """Whether it is about the moment, or is a guess or a question, and so no standing rule."""
    return bool(_PASSING.search(sentence)) or sentence.endswith(("?", "？"))


def only_adds(sentence: str) -> bool:
    return bool(_ADDS.search(sentence))
