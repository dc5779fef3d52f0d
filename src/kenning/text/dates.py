"""The period that a prompt speaks of, in English or Chinese."""

import re
from datetime import date, timedelta
from typing import NamedTuple

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = (
    r"(?P<name>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?"
    r"|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b"
)
_DAY = r"(?:st|nd|rd|th)?\b"
_NAMED = re.compile(
    rf"\b(?P<cue>(?:in|on|of|since|during|from|last|this|early|late|mid|the|until|by|around)[ -])?"
    rf"(?:(?P<before>\d\d?){_DAY} (?:of )?)?{_MONTH}(?: (?P<after>\d\d?){_DAY})?(?:,? ?(?P<year>(?:19|20)\d\d)\b)?"
)
_HAN = "[一二两三四五六七八九十]{1,3}"
_NUMERIC = (
    re.compile(r"(?<![\w-])(?P<year>(?:19|20)\d\d)-(?P<month>\d\d)(?:-(?P<day>\d\d))?(?![\w-]| \d\d:)", re.ASCII),
    re.compile(rf"(?:(?P<year>(?:19|20)\d\d) ?年 ?)?(?P<month>\d\d?|{_HAN}) ?月(?: ?(?P<day>\d\d?|{_HAN}) ?[日号])?"),
)
_YEAR = re.compile(r"\b(?:in|of|during) ((?:19|20)\d\d)\b|((?:19|20)\d\d) ?年")
_COUNTS = {"a": 1, "one": 1, "two": 2, "three": 3, "four": 4, "five": 5, "six": 6, "a few": 3, "几": 3}
_AGO = re.compile(
    rf"(?:\b(a few|a|one|two|three|four|five|six)|(\d{{1,3}}|{_HAN}|几)) ?"
    r"(?:(day|week|month|year)s? ago|个?(天|周|星期|月|年)[以之]?前)"
)
_UNITS = {"天": "day", "周": "week", "星期": "week", "月": "month", "年": "year"}
_RELATIVE = [
    (re.compile(pattern), unit, back)
    for pattern, unit, back in (
        ("day before yesterday|(?<![之以提目当])前天", "day", 2),
        ("yesterday|last night|昨[天晚日]", "day", 1),
        ("earlier today|this morning|今天早上|今早", "day", 0),
        ("上上个?(?:周|星期|礼拜)", "week", 2),
        (r"last (?:week|(?:mon|tues|wednes|thurs|fri|satur|sun)day)|上个?(?:周|星期|礼拜)", "week", 1),
        ("this week|[这本]个?(?:周|星期)", "week", 0),
        ("上上个?月", "month", 2),
        ("last month|上个?月", "month", 1),
        ("this month|[这本]个?月", "month", 0),
        ("last year|去年", "year", 1),
    )
]


class Period(NamedTuple):
    start: date
    end: date
    """The first day after it."""


def periods(text: str, today: date) -> list[Period]:
    """Empty if the text names no time. A date with no year stands for that date in each of the last few years."""
    text = text.lower()
    for match in _NAMED.finditer(text):
        day = match["before"] or match["after"]
        if match["cue"] or match["year"] or day or len(match["name"]) > 5:  # "May" and "march" are also verbs.
            return _calendar(match["year"], _MONTHS.index(match["name"][:3]) + 1, day, today)
    for pattern in _NUMERIC:
        if numeric := pattern.search(text):
            return _calendar(numeric["year"], _number(numeric["month"]), numeric["day"], today)
    if year := _YEAR.search(text):
        return [_back("year", today.year - int(year[1] or year[2]), today)]
    if ago := _AGO.search(text):
        unit, count = ago[3] or _UNITS[ago[4]], min(_number(ago[1] or ago[2]), 400)
        vague = 1 if count > 1 else 0
        return [Period(_back(unit, count + vague, today).start, _back(unit, count - vague, today).end)]
    return next(([_back(unit, back, today)] for pattern, unit, back in _RELATIVE if pattern.search(text)), [])


def _number(word: str) -> int:
    if word.isdecimal() or word in _COUNTS:
        return _COUNTS.get(word) or int(word)
    tens, ten, ones = word.replace("两", "二").rpartition("十")
    digit = "一二三四五六七八九".find
    return (10 * (digit(tens[:1]) + 1) if ten else 0) + (digit(ones[-1]) + 1 if ones else 0)


def _calendar(year: str | None, month: int, day: str | None, today: date) -> list[Period]:
    found = []
    for one in [int(year)] if year else range(today.year, today.year - 6, -1):
        try:
            start = date(one, month, _number(day) if day else 1)
        except ValueError:
            continue
        found.append(Period(start, start + timedelta(1) if day else _month(start, 1)))
    return found


def _month(day: date, later: int) -> date:
    year, month = divmod(12 * day.year + day.month - 1 + later, 12)
    return date(year, month + 1, 1)


def _back(unit: str, count: int, today: date) -> Period:
    if unit == "year":
        return Period(date(today.year - count, 1, 1), date(today.year - count + 1, 1, 1))
    if unit == "month":
        return Period(_month(today, -count), _month(today, 1 - count))
    length = timedelta(7 if unit == "week" else 1)
    start = today - timedelta(today.weekday() if unit == "week" else 0) - count * length
    return Period(start, start + length)
