"""DSH lends its model, so that a user needs no second key."""

from kenning.distil import queue, runner, summaries
from kenning.distil.queue import Lease
from kenning.memory.user import Memory
from kenning.settings import Settings, borrowing_notice
from kenning.store.schema import notices
from kenning.store.space import Record

_TOLD = "borrowing"


def admits(settings: Settings, session: Record) -> bool:
    """A session goes only to the model that has seen it already, unless the user has said otherwise."""
    return settings.borrows and (bool(session.model) or settings.borrow_model == "all")


def notice(memory: Memory) -> str:
    """What the user must be told before the first call. Empty once `told` has been called."""
    with memory.space.read() as rows:
        is_due = memory.settings().borrows and not rows.first(notices, name=_TOLD)
    file = memory.home.settings if memory.space.on_this_disk else "Kenning's config.toml"
    return borrowing_notice(memory.settings(), file, "this model") if is_due else ""


def told(memory: Memory) -> None:
    with memory.space.write() as rows:
        rows.delete(notices, name=_TOLD)
        rows.put(notices, [{"name": _TOLD}])


def lease(memory: Memory) -> Lease | None:
    if not (settings := memory.settings()).borrows or notice(memory):
        return None
    if asked_for := summaries.lease(memory):
        return asked_for
    runner.commit_what_is_due(memory)
    return queue.lease(memory, lambda session: admits(settings, session))
