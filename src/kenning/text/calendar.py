"""ISO weeks, months, quarters and years, and where their days begin in a time zone."""

import re
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta, tzinfo
from unicodedata import normalize
from zoneinfo import ZoneInfo

from kenning.errors import Invalid

UNITS = ("week", "month", "quarter", "year")
_MONTHS = {"month": 1, "quarter": 3, "year": 12}
_RELATIVE = re.compile(rf"(?:(this|last)[ -])?({'|'.join(UNITS)})")
_DAY = re.compile(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)")
_NUMBERED = re.compile(r"(\d{4})(?:[ -]?w(\d\d?)|[ -]?q(\d)|[-/.](\d\d?))?")
_YEARS = range(1971, 9000)
Zone = tzinfo | None
"""None is this machine's own."""


@dataclass(frozen=True)
class Period:
    unit: str
    start: date

    @classmethod
    def around(cls, day: date, unit: str = "week") -> "Period":
        if unit == "week":
            return cls(unit, day - timedelta(day.weekday()))
        return cls(unit, date(day.year, day.month - (day.month - 1) % _MONTHS[unit], 1))

    @property
    def next(self) -> "Period":
        return Period.around(self.start + timedelta(31 * _MONTHS.get(self.unit, 0) or 7), self.unit)

    @property
    def previous(self) -> "Period":
        return Period.around(self.start - timedelta(1), self.unit)

    @property
    def days(self) -> list[date]:
        return [self.start + timedelta(n) for n in range((self.next.start - self.start).days)]

    @property
    def name(self) -> str:
        """A week belongs to the year of its Thursday."""
        year, month = self.start.year, self.start.month
        names = {"week": f"{self.start:%G-W%V}", "month": f"{year}-{month:02}", "quarter": f"{year}-Q{month // 3 + 1}"}
        return names.get(self.unit, str(year))


def zone_named(name: str) -> Zone:
    try:
        if name.startswith(("+", "-")):
            return datetime.strptime(name.strip(), "%z").tzinfo
        return ZoneInfo(name.strip()) if name.strip() else None
    except (KeyError, ValueError, OSError, RecursionError, TypeError):
        raise Invalid(
            f"There is no time zone called {name[:80]!r}. Give one such as Europe/Oslo, UTC or +08:00."
        ) from None


def day_of(milliseconds: int, zone: Zone) -> date:
    return datetime.fromtimestamp(milliseconds // 1000, zone).date()


def midnight(day: date, zone: Zone) -> int:
    """When the day begins, even if the clocks skip or repeat its first hour."""
    return int(datetime.combine(day, time(), zone).timestamp()) * 1000


def parse(text: str, today: date) -> tuple[Period, date]:
    """A period, and the day meant in it: the one named, or else the nearest to today. A day stands for its week."""
    words = " ".join(normalize("NFKC", text).lower().split()) or "week"
    try:
        if day := _day(words, today):
            return Period.around(day), day
        if period := _period(words, today):
            return period, min(max(today, period.start), period.days[-1])
    except ValueError:
        raise Invalid(f"The calendar has no {text.strip()}{_weeks_in(words)}.") from None
    raise Invalid(
        f"{text[:80]!r} is not a period. Give one such as 2026-W53, 2026-12, 2026-Q4, 2026, 2026-12-31, month or "
        "last-week."
    )


def _day(words: str, today: date) -> date | None:
    if named := _DAY.fullmatch(words):
        return date(_year(named[1]), int(named[2]), int(named[3]))
    return {"today": today, "yesterday": today - timedelta(1)}.get(words)


def _period(words: str, today: date) -> Period | None:
    if relative := _RELATIVE.fullmatch(words):
        period = Period.around(today, relative[2])
        return period.previous if relative[1] == "last" else period
    if not (named := _NUMBERED.fullmatch(words)):
        return None
    year, week, quarter, month = _year(named[1]), *named.groups()[1:]
    if week:
        return Period("week", date.fromisocalendar(year, int(week), 1))
    if quarter:
        return Period("quarter", date(year, 3 * int(quarter) - 2, 1))
    return Period("month" if month else "year", date(year, int(month or 1), 1))


def _year(digits: str) -> int:
    if int(digits) not in _YEARS:
        raise Invalid(f"The journal covers the years {_YEARS[0]} to {_YEARS[-1]}, and not {digits}.")
    return int(digits)


def _weeks_in(words: str) -> str:
    return f": that year has {date(int(words[:4]), 12, 28):%V} ISO weeks" if "w" in words else ""
