"""Import agents' histories: a job that finds sources, reads what is new in them, and counts what happened."""

import time
from collections import defaultdict
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from kenning.hosts import registry
from kenning.hosts.reading.places import surroundings
from kenning.hosts.reading.reader import Source
from kenning.memory import intake, jobs
from kenning.memory.history.following import Follower, begin_following
from kenning.memory.history.logs import Filters, Reading, Unreadable
from kenning.memory.history.writer import Tally
from kenning.memory.jobs import Job
from kenning.memory.user import Memory
from kenning.store.schema import followed

KIND = "import"
_REPORT_SECONDS = 0.25


@dataclass(frozen=True)
class Order:
    paths: list[str] = field(default_factory=list)
    """With none, the hosts' default places are read."""
    hosts: list[str] = field(default_factory=list)
    filters: Filters = field(default_factory=Filters)
    variables: dict[str, str] | None = None
    """The caller's environment, which need not be the server's."""
    dry_run: bool = False


@dataclass
class _Host:
    tally: Tally = field(default_factory=Tally)
    sources: int = 0
    unchanged: int = 0
    unreadable: list[str] = field(default_factory=list)

    def summary(self, name: str) -> dict[str, Any]:
        tally = self.tally
        return {
            "host": name,
            "label": registry.host(name).label,
            "sources": self.sources,
            "unchanged": self.unchanged,
            "rewritten": tally.rewritten,
            "read": tally.read,
            "new": tally.new,
            "known": tally.left_out[intake.KNOWN],
            "skipped": {why: n for why, n in (tally.left_out + tally.flaws).most_common() if why != intake.KNOWN},
            "unreadable": self.unreadable,
        }


def submit(memory: Memory, order: Order) -> int:
    subject = ", ".join([registry.host(name).label for name in order.hosts] + order.paths) or "histories"
    with memory.space.write() as rows:
        return jobs.add(rows, KIND, subject[:200], asdict(order))


def run(follower: Follower, job: Job) -> dict[str, Any]:
    order = replace(Order(**job.input), filters=Filters(**job.input["filters"]))
    with surroundings(order.variables):
        found = _find(order)
        hosts = _read(job, order, found.sources)
    result = {
        "dry_run": order.dry_run,
        "hosts": [host.summary(name) for name, host in hosts.items()],
        "problems": list(map(registry.printable, found.problems)),
        "following": [],
    }
    if not (order.paths or order.dry_run):
        result["following"] = begin_following(job.memory, list(hosts), order.filters, order.variables)
        follower.refresh()
    return result


def survey(memory: Memory, variables: dict[str, str] | None) -> list[dict[str, Any]]:
    """The hosts that have a history which was never imported."""
    with memory.space.read() as rows:
        imported = rows.column(followed, "host")
    with surroundings(variables):
        sources = registry.discover([name for name in registry.readers() if name not in imported]).sources
    by_host = defaultdict(list)
    for source in Reading(memory).unread(sources):
        by_host[source.host].append(source)
    return [
        {"host": name, "label": registry.host(name).label, "sources": len(some), "size": sum(s.size for s in some)}
        for name, some in by_host.items()
    ]


def _find(order: Order) -> registry.Found:
    if not order.paths:
        return registry.discover(order.hosts or None)
    found = registry.identify(*map(Path, order.paths))
    others = {source.host for source in found.sources} - set(order.hosts) if order.hosts else set()
    found.sources = [source for source in found.sources if source.host not in others]
    if others and not found.sources:
        found.problems.append(f"What is there was written by {', '.join(sorted(others))}, which --host leaves out.")
    return found


def _read(job: Job, order: Order, sources: list[Source]) -> dict[str, _Host]:
    reading, hosts = (
        Reading(job.memory, (order.filters,), dry_run=order.dry_run, importing=True),
        defaultdict[str, _Host](_Host),
    )
    # The oldest go first, so that a message stays with the session that said it, not with a fork.
    unread = sorted(reading.unread(sources), key=lambda source: source.modified)
    for source in sources:
        hosts[source.host].sources += 1
        hosts[source.host].unchanged += 1
    progress = _Progress(job, sum(source.size for source in unread))
    with job.memory.embedding.postponed():
        for source in unread:
            host = hosts[source.host]
            host.unchanged -= 1
            progress.begin(source.size)
            try:
                reading.read(source, host.tally, progress.advance)
            except Unreadable as error:
                host.unreadable.append(str(error))
        reading.finish()
    return hosts


class _Progress:
    """In hundredths of the bytes to read. Each report is a write, so there are few."""

    def __init__(self, job: Job, total: int) -> None:
        self._job, self._total = job, max(total, 1)
        self._before = self._size = 0
        self._reported = time.monotonic()

    def begin(self, size: int) -> None:
        self._before, self._size = self._before + self._size, size
        self.advance(0)

    def advance(self, share: float) -> None:
        if self._job.stopping.is_set() or time.monotonic() - self._reported > _REPORT_SECONDS:
            self._job.report(done=int(100 * (self._before + share * self._size) / self._total), total=100)
            self._reported = time.monotonic()
