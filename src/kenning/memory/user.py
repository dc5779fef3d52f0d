"""One user's memory: their own space, the one that their account shares, and the server's parts that they use."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from kenning.errors import Unavailable
from kenning.home import Home
from kenning.memory import projects
from kenning.memory.capture import Capture
from kenning.memory.embedding import Embedding
from kenning.memory.indexer import Indexer
from kenning.memory.team.link import Link
from kenning.records import now
from kenning.search import prompts
from kenning.settings import LiveSettings
from kenning.store import schema
from kenning.store.space import Rows, Space

_GAPS_SHOWN_MS = 14 * 86_400_000


@dataclass(frozen=True, eq=False)
class Memory:
    home: Home
    settings: LiveSettings
    embedding: Embedding
    indexer: Indexer
    shared: Indexer
    capture: Capture
    copies: list[Callable[[], str]] = field(default_factory=list)
    """Each brings a copy outside the database up to date after a forgetting, and returns what it could not reach."""

    @property
    def space(self) -> Space:
        return self.indexer.space

    @property
    def link(self) -> Link | None:
        """To the team server that keeps this user's memory. `space` then holds only what was stored before."""
        return self.capture.link

    def indexers(self, rows: Rows) -> Iterator[tuple[Indexer, Rows]]:
        return zip((self.indexer, self.shared), rows.both, strict=True)

    def is_ready(self) -> bool:
        """Whether a recall would wait for nothing."""
        indexed = self.indexer.is_ready() and self.shared.is_ready()
        embedded = self.embedding.is_ready(self.indexer, self.shared)
        return indexed and embedded and not (self.capture.backlog() or self.capture.is_starting())

    def get_ready(self, seconds: float) -> None:
        """Before a recall, wait up to this long for missed turns, and for a model that is loading."""
        deadline = time.monotonic() + seconds
        self.capture.catch_up(seconds)
        self.embedding.wait_until_loaded(deadline - time.monotonic())
        self.embedding.finish_a_few(self.indexer, self.shared)

    def warm_up(self) -> None:
        with suppress(Unavailable), self.space.read() as rows:  # A search that meets the same trouble reports it.
            for indexer, part in self.indexers(rows):
                indexer.catch_up(part)
        prompts.leanings_by_terms([0])
        self.capture.catch_up(0)

    def status(self, place: projects.Place) -> dict[str, Any]:
        self.embedding.follow_settings()
        with self.space.read() as rows:
            stored = unembedded = 0
            for indexer, part in self.indexers(rows):
                with indexer.current(part) as index:
                    stored, unembedded = stored + int(index["alive"].sum()), unembedded + len(index.unembedded())
            project, everyone = projects.find(rows, place), projects.everything(rows)
            gaps = rows.all(schema.gaps, "session reason time", "-id", 10, time__gt=now() - _GAPS_SHOWN_MS)
            return {
                "user": f"{self.space.account}/{self.space.owner}",
                "project": project.summary(),
                "projects": [one.summary() for one in everyone],
                "sessions": rows.count(schema.sessions),
                "memories": rows.count(schema.files, standing=True),
                "files": sum(part.count(schema.files, standing=False, is_dir=False) for part in rows.both),
                "passages": stored,
                "unembedded": unembedded,
                "embedder": vars(self.embedding.state),
                "recall": self.settings().recall,
                "capture": self.settings().capture,
                "settings_problem": self.settings.problem,
                "backlog": len(self.capture.backlog()),
                "gaps": [gap._asdict() for gap in gaps],
            }
