"""When the `capture` setting was off, or a team server kept what was said.

A log keeps what was said then, and only an import may take it from there.
"""

import os

from kenning.memory.user import Memory
from kenning.records import LAST_TIME, now
from kenning.store.schema import silences

Span = tuple[int, int | None]
_STARTED = now()


def note(memory: Memory) -> tuple[Span, ...]:
    """Record a change of the setting, and return each time that it was off. An open one ends with None."""
    is_on = memory.settings().capture
    with memory.space.read() as rows:
        spans = tuple(map(tuple, rows.all(silences, "since until", "since")))
    since, until = max(spans, key=lambda span: span[1] or LAST_TIME, default=(0, 0))
    if is_on == (until is not None):
        return spans
    changed = _changed(memory, after=until or since)
    with memory.space.write() as rows:
        if is_on:
            rows.update(silences, {"until": changed}, until=None)
        elif not rows.first(silences, until=None):
            rows.add(silences, since=changed, until=None)
        return tuple(map(tuple, rows.all(silences, "since until", "since")))


def _changed(memory: Memory, after: int) -> int:
    """The file's date tells when, however late that is noticed. The environment can only change at a start."""
    file = memory.home.settings
    written = file.stat().st_mtime_ns // 1_000_000 if file.exists() else 0
    return written if written > after and not os.environ.get("KENNING_CAPTURE") else max(_STARTED, after)
