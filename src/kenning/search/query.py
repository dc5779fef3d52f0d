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
    asks_when: bool
    wide: bool
    """Whether it is written in CJK, whose terms are many and common."""


def shorten(text: str, most: int = 2000) -> str:
    """Both ends of a long prompt. People put the point before or after what they paste."""
    return text if len(text) <= most else f"{text[: most // 3]}\n{text[-2 * most // 3 :]}"


def prepare(text: str, meaning: Meaning | None, today: date) -> Query:
    terms = term_ids(text)
    length = len(terms)
    if len(set(terms)) > _HEAD_TERMS + _TAIL_TERMS:
        terms = list(dict.fromkeys(terms))[:_HEAD_TERMS] + list(dict.fromkeys(reversed(terms)))[:_TAIL_TERMS]
    bounds = [[milliseconds(datetime.combine(day, time()).astimezone()) for day in one] for one in periods(text, today)]
    wide = not text.isascii() and sum(character >= "\u3000" for character in text[-200:]) > len(text[-200:]) // 5
    spans = np.array(bounds, np.int64).reshape(-1, 2)
    return Query(list(dict.fromkeys(terms)), length, meaning, spans, bool(_ASKS_WHEN.search(text[:200])), wide)
