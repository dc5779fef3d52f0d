"""What distillation has spent, by day. A call is charged its most before it is made, so a crash cannot hide it."""

from datetime import date, timedelta
from typing import Any

from kenning.memory import block
from kenning.records import now
from kenning.store.schema import spending
from kenning.store.space import Rows
from kenning.text.calendar import midnight


def today() -> str:
    return block.day(now())


def tomorrow() -> int:
    return midnight(date.fromisoformat(today()) + timedelta(1), None)


def spent(rows: Rows) -> int:
    return sum(rows.column(spending, "tokens", day=today()))


def paused_until(rows: Rows) -> int:
    return max(rows.column(spending, "paused_until", "-day", 2), default=0)


def charge(rows: Rows, day: str, tokens: int, calls: int = 0, pause_until: int = 0) -> None:
    """Negative tokens give back what a call did not use."""
    if not (row := rows.first(spending, day=day)):
        rows.put(spending, [{"day": day, "calls": calls, "tokens": max(tokens, 0), "paused_until": pause_until}])
        return
    sums = {"calls": row.calls + calls, "tokens": max(row.tokens + tokens, 0)}
    rows.update(spending, sums | {"paused_until": max(row.paused_until, pause_until)}, day=day)


def resume(rows: Rows) -> None:
    rows.update(spending, {"paused_until": 0})


def summary(rows: Rows) -> dict[str, Any]:
    days = rows.all(spending, "day calls tokens", "-day")
    latest = days[0] if days and days[0].day == today() else None
    return {
        "today": latest.tokens if latest else 0,
        "calls_today": latest.calls if latest else 0,
        "total": sum(row.tokens for row in days),
    }
