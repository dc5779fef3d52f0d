"""A prompt, made ready to search with."""

import re
from dataclasses import dataclass
from datetime import date, datetime, time

import numpy as np

from kenning.records import milliseconds
from kenning.search.arrays import Array
from kenning.search.prompts import Calibration
from kenning.search.terms import term_ids
from kenning.text.dates import periods

_HEAD_TERMS, _TAIL_TERMS = 32, 64
_ASKS = re.compile(
    r"[?？]|^\W*(?:what|why|how|when|where|who|which|did|does|is|was|are)\b|error|exception|fail|panic"
    r"|[吗呢啥哪]|什么|怎[么样]|多[少久大]|是不是|能不能|有没有|来着|报错",
    re.I,
)
_PERSONAL = re.compile(r"\b(?:I|[Mm]y)\b|(?<![帮给])我(?!们)")
_LEANS = re.compile(
    r"^\W*(?:(?:ok|okay|thanks)\W+)?(?:and|also|but|same|what about|how about)\b"
    r"|\b(?:it|that|those|them|there|too|instead)\b"
    r"|^\W*(?:那|还有)|呢\W*$|[这那][个些样边里]|它|也",
    re.I,
)
_FEW_TERMS = 4
_ASKS_WHEN = re.compile(r"\b(?:when|how long|(?:what|which) (?:day|date|month|year))\b|什么时候|啥时候|哪天|多久", re.I)


@dataclass(frozen=True)
class Meaning:
    vector: Array
    """Already projected by the calibration."""
    calibration: Calibration


@dataclass(frozen=True)
class Query:
    terms: list[int]
    length: int
    """How many terms it has, repeats included."""
    meaning: Meaning | None
    periods: Array
    """The start and end, in ms, of each period that the prompt may mean."""
    asks: bool
    """Whether it is a question or an error, rather than an order."""
    asks_when: bool
    personal: bool
    """Whether its writer speaks of themself."""
    wide: bool
    """Whether it is written in CJK, whose terms are many and common."""


def shorten(text: str, most: int = 2000) -> str:
    """Both ends of a long prompt. People put the point before or after what they paste."""
    return text if len(text) <= most else f"{text[: most // 3]}\n{text[-2 * most // 3 :]}"


def leans(text: str) -> bool:
    """Whether a prompt points back at the one before, and names too little to be searched for alone."""
    return (
        len(text) < 200
        and bool(_LEANS.search(text))
        and len(term_ids(text)) <= _FEW_TERMS * (1 if text.isascii() else 4)
    )


def prepare(text: str, meaning: Meaning | None, today: date) -> Query:
    terms = term_ids(text)
    length = len(terms)
    if len(set(terms)) > _HEAD_TERMS + _TAIL_TERMS:
        terms = list(dict.fromkeys(terms))[:_HEAD_TERMS] + list(dict.fromkeys(reversed(terms)))[:_TAIL_TERMS]
    bounds = [[milliseconds(datetime.combine(day, time()).astimezone()) for day in one] for one in periods(text, today)]
    wide = not text.isascii() and sum(character >= "\u3000" for character in text[-200:]) > len(text[-200:]) // 5
    spans = np.array(bounds, np.int64).reshape(-1, 2)
    ends = text if len(text) <= 400 else f"{text[:200]} {text[-200:]}"
    asks, asks_when, personal = (bool(cue.search(ends)) for cue in (_ASKS, _ASKS_WHEN, _PERSONAL))
    return Query(list(dict.fromkeys(terms)), length, meaning, spans, asks, asks_when, personal, wide)
