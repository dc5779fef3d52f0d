"""The job that moves a linked home's own store to its team server, or brings the user's memory back from there."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any

from pydantic import TypeAdapter, ValidationError

from kenning.errors import TooLarge, Unavailable
from kenning.memory import intake, places, sessions
from kenning.memory.forgetting import cascade, forget
from kenning.memory.forgetting.receipts import Receipt
from kenning.memory.jobs import Job
from kenning.memory.team import loading, unloading
from kenning.memory.team.cargo import Item, Items, Run, Switches
from kenning.memory.team.link import Link, encoded
from kenning.memory.user import Memory
from kenning.records import now
from kenning.store import schema
from kenning.store.space import Rows

KIND = "move"
BEGUN, _ENDED = "moving to", "moved to"
_BATCH_BYTES, _BATCH_COUNT = 2 << 20, 1500
_TOO_LARGE = "too large for the team server"


@dataclass
class _Tally:
    job: Job
    total: int | None = None
    counts: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    gone: dict[str | None, set[str]] = field(default_factory=lambda: defaultdict(set))
    """The keys of messages by their session, and under None the paths of files and the names of notes."""

    def add(self, item: Item, counts: dict[str, int], gone: list[str]) -> None:
        self.counts[item.kind] += Counter(counts)
        if gone:
            self.gone[item.conversation.name if isinstance(item, Run) else None].update(gone)

    def report(self) -> None:
        done = sum(counts.total() for counts in self.counts.values())
        self.job.report(done=done, **({"total": max(self.total, done)} if self.total else {}))


def has_moved(rows: Rows, link: Link, stage: str = _ENDED) -> bool:
    return bool(rows.first(schema.notices, name=f"{stage} {link.team.space}"))


def leave(memory: Memory, link: Link, has_brought: bool) -> None:
    """The logs still hold what was sent to the team server, and forgotten there. Only an import may take that."""
    with memory.space.write() as rows:
        rows.add(schema.silences, since=0, until=now())
        if not has_brought:
            rows.delete(schema.bookmarks)
        rows.delete(schema.notices, name=[f"{stage} {link.team.space}" for stage in (BEGUN, _ENDED)])


def run(link: Link, job: Job) -> dict[str, Any]:
    """Its input says whether to `bring` and whether to `send`."""
    result = {}
    if job.input["bring"]:
        result["brought"] = _bring(link, job).counts
    if job.input["send"]:
        _note(job.memory, link, BEGUN)
        result["sent"] = (tally := _send(link, job)).counts
        if tally.gone:
            _forget(job.memory, tally.gone)
        _note(job.memory, link, _ENDED)
    return result


def lines(memory: Memory) -> Iterator[bytes]:
    """For the home that asks for its user's memory back."""
    return (encoded(batch) + b"\n" for batch in _batches(loading.items(memory.space)))


def _send(link: Link, job: Job) -> _Tally:
    space = job.memory.space
    with space.read() as rows:
        total = rows.count(schema.messages) + sum(part.count(schema.files, is_dir=False) for part in rows.both)
    tally = _Tally(job, total)

    def deliver(batch: list[Item]) -> None:
        try:
            for item, answers in zip(batch, link.deliver("move/in", batch, patient=True), strict=True):
                for answer in answers:
                    tally.add(item, answer["counts"], answer["gone"])
        except TooLarge:
            if not batch[1:]:
                return tally.add(batch[0], {_TOO_LARGE: _count(batch[0])}, [])
            for item in batch:
                deliver([item])

    for batch in _batches(loading.items(space, link.team.user.partition("/")[2])):
        deliver(batch)
        tally.report()
    return tally


def _bring(link: Link, job: Job) -> _Tally:
    tally, reader = _Tally(job), TypeAdapter(Items)
    with closing(link.lines("move/out")) as received:
        for line in received:
            try:
                batch = reader.validate_json(line)
            except ValidationError:
                raise Unavailable("The team server sent what this release cannot read. Upgrade Kenning here.") from None
            for item, outcome in zip(batch, unloading.receive(job.memory, batch, is_return=True), strict=True):
                tally.add(item, outcome.counts, [])
            tally.report()
    return tally


def _forget(memory: Memory, gone: dict[str | None, set[str]]) -> None:
    """What was moved earlier, and has since been forgotten there, goes here too."""
    paths, doomed = gone.pop(None, set()), {}
    for name, keys in gone.items():
        with memory.space.read() as rows:
            id = sessions.get(rows, name or "").id
        keyed = (zip(ids, run.conversation.messages, strict=True) for ids, run in loading.runs(memory.space, id))
        doomed[id] = [its for pairs in keyed for its, message in pairs if message.key in keys]

    def change(rows: Rows) -> Receipt:
        receipt = Receipt()
        for session, ids in doomed.items():
            cascade.drop_messages(rows, receipt, session, id=ids)
            if not rows.count(schema.messages, session_id=session):
                cascade.drop_session(rows, receipt, rows.all(schema.sessions, id=session)[0])
        noted = [row for row in rows.all(schema.journal) if loading.note_name(row.name, row.created_at) in paths]
        cascade.drop_from_journal(rows, receipt, noted)
        for part in rows.both if paths else ():
            for row in part.all(schema.files, "id path", "-path"):
                if loading.own_path(row.path) in paths and not part.count(
                    schema.files, **places.below(row.path), is_dir=False
                ):
                    cascade.drop_tree(rows, receipt, row.path)
        return receipt

    forget.carry_out(memory, change)


def _batches(items: Iterable[Item]) -> Iterator[list[Item]]:
    batch: list[Item] = []
    size = count = 0
    for item in items:
        batch.append(item)
        size, count = size + _size(item), count + _count(item)
        if size > _BATCH_BYTES or count > _BATCH_COUNT:
            yield batch
            batch, size, count = [], 0, 0
    yield from [batch] * bool(batch)


def _count(item: Item) -> int:
    return len(item.conversation.messages) if isinstance(item, Run) else 1


def _size(item: Item) -> int:
    if isinstance(item, Run):
        return sum(map(intake.size, item.conversation.messages))
    return 0 if isinstance(item, Switches) else len(item.text) + len(getattr(item, "original", ""))


def _note(memory: Memory, link: Link, stage: str) -> None:
    with memory.space.write() as rows:
        if not has_moved(rows, link, stage):
            rows.put(schema.notices, [{"name": f"{stage} {link.team.space}"}])
