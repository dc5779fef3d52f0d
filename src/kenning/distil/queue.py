"""Commits as durable jobs. Whoever has a model leases one part of one, asks the model, and hands the answer in.

A commit is `waiting`, then `running` under a lease, and ends as `kept` or `nothing`. One that `failed` is tried again
at its `due_at`, or never if it has none. The lease's token fences off a holder that answers too late.
"""

import secrets
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from kenning.distil import answer, claims, prompt, spending, support
from kenning.distil.keeping import Keeper
from kenning.errors import Invalid
from kenning.memory import projects, recall
from kenning.memory.projects import Mode
from kenning.memory.recall import Ask, Narrowing
from kenning.memory.user import Memory
from kenning.records import Distillation, now
from kenning.store import schema
from kenning.store.schema import commits
from kenning.store.space import Record, Rows
from kenning.text.redact import redact
from kenning.text.tokens import count_tokens

ATTEMPTS, CALL_SECONDS = 4, 300
OVERHEAD = count_tokens(prompt.SYSTEM) + 1500 + prompt.ANSWER_TOKENS
"""The most that a call costs beyond its part of the conversation."""
CAPPED = "the daily cap is reached"
_FIRST_RETRY_MS, _LONGEST_WAIT_MS = 60_000, 86_400_000
_TO_DO = [Distillation.WAITING.value, Distillation.FAILED.value]
Admits = Callable[[Record], bool]
"""Whether a model may be shown this session."""


@dataclass(frozen=True)
class Lease:
    commit: int
    token: str
    model: str
    """The session's, as its host names it."""
    system: str
    prompt: str
    max_tokens: int
    seconds: int


@dataclass(frozen=True)
class Outcome:
    answer: str = ""
    tokens: int | None = None
    """If the provider counted them."""
    failure: str = ""
    """Why there is no answer."""
    refused: bool = False
    """Whether the provider turned the call away, so that it cost nothing and the next would fare no better."""
    retry_after: float | None = None
    interrupted: bool = False
    """Whether the holder is shutting down, which is no fault of the job's."""

    def cost(self, asked: int, allowed: int) -> int:
        """A call that was cut off costs its most, since nobody knows what it did cost."""
        return self.tokens or (0 if self.refused else asked + (count_tokens(self.answer) if self.answer else allowed))


def lease(memory: Memory, admits: Admits) -> Lease | None:
    """One at a time for each user, so that each call sees what the last one stored."""
    expire(memory)
    for commit, session in _due(memory, admits) if memory.settings().distil else ():
        part = _worth_a_call(memory, commit)
        with memory.space.read() as rows:
            if part is None or projects.of_scope(rows, part.scope).mode != Mode.ON:
                continue
            related = prompt.related(memory, rows, part)
        return _begin(memory, commit, session, part, related)
    return None


def close_if_empty(memory: Memory, after: int) -> int:
    """Finish the new commits that need no model. Returns the id of the last one that was looked at."""
    with memory.space.read() as rows:
        fresh = rows.all(commits, order="id", state=Distillation.WAITING.value, id__gt=after)
    for commit in fresh:
        _worth_a_call(memory, commit)
    return fresh[-1].id if fresh else after


def _worth_a_call(memory: Memory, commit: Record) -> prompt.Part | None:
    """A commit's next part with something in it. If there is none, the commit is done."""
    budget = min(memory.settings().commit_tokens, max(memory.settings().daily_tokens - OVERHEAD, 0) // 2)
    with memory.space.read() as rows:
        part = prompt.next_part(rows, commit, budget)
        while part and not prompt.has_something(part):
            part = prompt.next_part(rows, commit._replace(reached=part.last), budget)
    if part is None:
        with memory.space.write() as rows:
            if rows.count(commits, id=commit.id, state=_TO_DO):
                _close(rows, commit.id)
    return part


def _due(memory: Memory, admits: Admits) -> list[tuple[Record, Record]]:
    with memory.space.read() as rows:
        if rows.count(commits, state=Distillation.RUNNING.value) or spending.paused_until(rows) > now():
            return []
        found = rows.all(commits, "", "due_at id", state=_TO_DO, due_at__le=now())
        sessions = {row.id: row for row in rows.all(schema.sessions, id=list({row.session_id for row in found}))}
    admitted = {id for id, session in sessions.items() if admits(session)}
    return [(row, sessions[row.session_id]) for row in found if row.session_id in admitted]


def _begin(memory: Memory, commit: Record, session: Record, part: prompt.Part, related: list[Record]) -> Lease | None:
    text, token, day = prompt.written(part, related), secrets.token_hex(16), spending.today()
    asked = count_tokens(prompt.SYSTEM) + count_tokens(text)
    held = {"token": token, "last": part.last, "scope": part.scope, "shown": [row.id for row in related]}
    held["sent"] = [row.id for row in part.passages]
    with memory.space.write() as rows:
        is_free = rows.count(commits, id=commit.id, state=_TO_DO, updated_at=commit.updated_at)
        if not is_free or rows.count(commits, state=Distillation.RUNNING.value):
            return None
        if spending.spent(rows) + asked + prompt.ANSWER_TOKENS > memory.settings().daily_tokens:
            rows.update(commits, {"error": CAPPED}, id=commit.id, state=Distillation.WAITING.value)
            return None
        spending.charge(rows, day, asked + prompt.ANSWER_TOKENS, calls=1)
        running = {"error": "", "attempts": commit.attempts + 1, "due_at": now() + 1000 * (CALL_SECONDS + 30)}
        _set(rows, commit.id, state=Distillation.RUNNING, lease=held | {"day": day, "asked": asked}, **running)
    return Lease(commit.id, token, session.model, prompt.SYSTEM, text, prompt.ANSWER_TOKENS, CALL_SECONDS)


def finish(memory: Memory, id: int, token: str, outcome: Outcome) -> None:
    with memory.space.read() as rows:
        if not (commit := _held(rows, id, token)):
            return
        refused, failure, found = Counter[str](), outcome.failure, []
        if not (failure or outcome.interrupted):
            try:
                found = _claims(memory, rows, commit, outcome.answer, refused)
            except Invalid as error:
                failure = str(error)
    with memory.space.write() as rows:
        if not (commit := _held(rows, id, token)):
            return
        _charge(rows, commit, outcome)
        if outcome.interrupted:
            _set(rows, id, state=Distillation.WAITING, attempts=commit.attempts - 1, due_at=now(), lease={})
        elif failure:
            _fail(rows, commit, failure, outcome)
        else:
            _keep(rows, commit, found, refused)


def _held(rows: Rows, id: int, token: str) -> Record | None:
    commit = rows.first(commits, id=id, state=Distillation.RUNNING.value)
    return commit if commit and commit.lease["token"] == token else None


def _claims(memory: Memory, rows: Rows, commit: Record, text: str, refused: Counter[str]) -> list[claims.Claim]:
    passages, project = (
        prompt.part_until(rows, commit, commit.lease["last"]),
        projects.of_scope(rows, commit.lease["scope"]),
    )
    stored = dict(map(tuple, rows.all(schema.files, "id text", id=commit.lease["shown"])))

    def is_echo(cited: support.Cited) -> bool:
        earlier = Narrowing(not_sources=[commit.session_id], until=cited.passage.time)
        found, _ = recall.find(memory, rows, Ask(cited.sentence, project, searching=True, narrowing=earlier), 5)
        return any(support.share_in(cited.sentence, piece.text) >= 0.7 for piece in found)

    found = claims.checked(answer.items(text, refused), passages, stored, is_echo, refused)
    is_intact = {row.id for row in passages}.issuperset(commit.lease["sent"])  # Or else the model is not to blame.
    if is_intact and not found and (faults := [reason for reason in refused if reason != claims.ECHO]):
        raise Invalid(f"all that the model proposed was refused: {'; '.join(faults)}")
    return found


def _keep(rows: Rows, commit: Record, found: list[claims.Claim], refused: Counter[str]) -> None:
    held = commit.lease
    # The project may have been switched off or merged, and a source forgotten or redacted, while the model worked.
    present = {(row.id, row.text): row.scope for row in prompt.part_until(rows, commit, held["last"])}
    scope = next(iter(present.values()), None)
    if scope is not None and projects.of_scope(rows, scope).mode == Mode.ON:
        keeper = Keeper(rows, commit.id, scope, held["shown"])
        for claim in found:
            if all((one.passage.id, one.passage.text) in present for one in claim.cited):
                keeper.keep(claim)
    done = {
        "reached": held["last"],
        "attempts": 0,
        "error": "",
        "lease": _returned(commit),
        "refused": refused + Counter(commit.refused),
    }
    _set(rows, commit.id, state=Distillation.WAITING, due_at=now(), **done)
    if not rows.count(schema.messages, commit_id=commit.id, id__gt=held["last"]):
        _close(rows, commit.id)


def _returned(running: Record) -> dict[str, int]:
    """All that stays of a lease: for how many milliseconds it was held."""
    return {"took": now() - running.updated_at}


def _close(rows: Rows, id: int) -> None:
    state = Distillation.KEPT if rows.count(schema.versions, commit_id=id) else Distillation.NOTHING
    _set(rows, id, state=state, due_at=None, error="")


def _charge(rows: Rows, commit: Record, outcome: Outcome) -> None:
    cost = outcome.cost(asked := commit.lease["asked"], prompt.ANSWER_TOKENS)
    spending.charge(rows, commit.lease["day"], cost - asked - prompt.ANSWER_TOKENS)
    rows.update(commits, {"tokens": commit.tokens + cost}, id=commit.id)


def _fail(rows: Rows, commit: Record, reason: str, outcome: Outcome) -> None:
    wait = max(
        _FIRST_RETRY_MS * 4 ** (commit.attempts - 1), min(int(1000 * (outcome.retry_after or 0)), _LONGEST_WAIT_MS)
    )
    due = now() + wait if commit.attempts < ATTEMPTS else None
    _set(rows, commit.id, state=Distillation.FAILED, due_at=due, lease=_returned(commit), error=redact(reason)[:300])
    if outcome.refused:
        spending.charge(rows, spending.today(), 0, pause_until=now() + wait)


def expire(memory: Memory) -> None:
    late: dict[str, Any] = {"state": Distillation.RUNNING.value, "due_at__lt": now()}
    with memory.space.read() as rows:
        if not rows.count(commits, **late):
            return
    with memory.space.write() as rows:
        for commit in rows.all(commits, **late):
            _charge(rows, commit, Outcome())
            _fail(rows, commit, "no answer came in time", Outcome())


def retry(rows: Rows, ids: list[int] | None = None) -> int:
    """Try now what failed or waits, with its attempts counted afresh. Returns how many."""
    found = [id for id in rows.column(commits, "id", state=_TO_DO) if ids is None or id in ids]
    _set(rows, found, state=Distillation.WAITING, attempts=0, due_at=now(), error="")
    spending.resume(rows)
    return len(found)


def next_due(rows: Rows) -> int | None:
    """When the next commit is due, a lease or a pause ends, or the cap is lifted."""
    first = rows.first(commits, "due_at", "due_at", state=[*_TO_DO, Distillation.RUNNING.value], due_at__gt=now())
    pause = spending.paused_until(rows)
    capped = rows.first(commits, "id", state=Distillation.WAITING.value, error=CAPPED)
    return min([*(first or ()), *[pause] * (pause > now()), *[spending.tomorrow()] * bool(capped)], default=None)


def _set(rows: Rows, id: int | list[int], state: Distillation, **values: Any) -> None:
    rows.update(commits, {"state": state.value, "updated_at": now(), **values}, id=id)
