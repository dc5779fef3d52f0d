"""Commits and their distillation, and the loan of DSH's model."""

from typing import Any

from pydantic import Field

from kenning.distil import ledger, lending, queue, summaries
from kenning.distil.queue import Outcome
from kenning.memory import earlier, projects, sessions
from kenning.memory.passages import within
from kenning.records import now
from kenning.server.call import Call
from kenning.server.own.everyday import InFolder
from kenning.server.routing import Id, Input, Routes
from kenning.store import schema
from kenning.store.space import Rows

routes = Routes("/api/v1/kenning")
_LONGEST_NAP = 60


class Some(InFolder):
    all_projects: bool = False
    session: str | None = None

    def sessions(self, rows: Rows) -> list[int]:
        if self.session is not None:
            return [earlier.named(rows, self.session).id]
        scopes = None if self.all_projects else projects.find(rows, self.place).scopes
        return rows.column(schema.sessions, "id", **within(scopes))


class Listing(Some):
    id: Id | None = None
    limit: int = Field(20, ge=1, le=1000)


class Imported(Some):
    go: bool = False


class Named(Input):
    session: str


class Retry(Input):
    id: Id | None = None


class Wait(Input):
    seconds: float = Field(0, ge=0, le=60)


class Answer(Input):
    commit: Id
    token: str
    answer: str = ""
    tokens: int | None = Field(None, ge=0, le=10**9)
    failure: str = ""
    refused: bool = False
    retry_after: float | None = Field(None, ge=0, le=10**9)
    interrupted: bool = False


@routes.on("POST", "/commit")
def commit(call: Call, given: Some) -> list[int]:
    """Imported history is left for `distil/imported`."""
    with call.memory.space.write() as rows:
        live = set(
            rows.column(schema.messages, "session_id", session_id=given.sessions(rows), commit_id=None, imported=False)
        )
        made = [sessions.commit(rows, row, 0, requested=False) for row in rows.all(schema.sessions, id=list(live))]
    call.distiller.wake(call.memory)
    return [row.id for row in made if row]


@routes.on("POST", "/commits")
def commits(call: Call, given: Listing) -> list[dict[str, Any]]:
    with call.memory.space.read() as rows:
        ids = [given.id] if given.id is not None else rows.column(schema.commits, "id", session_id=given.sessions(rows))
        newest = sorted(ids, reverse=True)[: given.limit]
        return [ledger.described(rows, call.memory.settings(), ledger.get(rows, id)) for id in newest]


@routes.on("POST", "/progress")
def progress(call: Call, given: Named) -> dict[str, Any]:
    with call.memory.space.read() as rows:
        return ledger.progress(rows, call.memory.settings(), given.session)


@routes.on("POST", "/distil/wait")
def wait(call: Call, given: Wait) -> bool:
    return call.distiller.wait(call.memory, given.seconds)


@routes.on("POST", "/distil/retry")
def retry(call: Call, given: Retry) -> int:
    with call.memory.space.write() as rows:
        count = queue.retry(rows, None if given.id is None else [ledger.get(rows, given.id).id])
    call.distiller.wake(call.memory)
    return count


@routes.on("POST", "/distil/imported")
def imported(call: Call, given: Imported) -> dict[str, int]:
    with call.memory.space.read() as rows:
        found = ledger.imported(rows, given.sessions(rows))
        estimate = ledger.estimate(rows, call.memory.settings(), found)
    if given.go:
        with call.memory.space.write() as rows:
            ledger.release(rows, ledger.imported(rows, given.sessions(rows)))
        call.distiller.wake(call.memory)
    return estimate


@routes.on("POST", "/distil/told")
def told(call: Call) -> None:
    lending.told(call.memory)


@routes.on("POST", "/distil/lease")
def lease(call: Call) -> dict[str, Any]:
    """A job for DSH's model; or else in how many seconds to ask again."""
    call.memory.capture.catch_up(2)
    if found := lending.lease(call.memory):
        return {"job": vars(found)}
    with call.memory.space.read() as rows:
        due = queue.next_due(rows)
    nap = min(_LONGEST_NAP, call.memory.settings().idle_seconds)
    return {"again": min(nap, max((due - now()) / 1000, 1)) if due else nap}


@routes.on("POST", "/distil/answer")
def answer(call: Call, given: Answer) -> None:
    outcome = Outcome(**given.model_dump(exclude={"commit", "token"}))
    if given.commit == summaries.NO_COMMIT:
        summaries.finish(call.memory, given.token, outcome)
    else:
        queue.finish(call.memory, given.commit, given.token, outcome)
