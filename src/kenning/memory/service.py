"""One user's memory, with its background work."""

import threading
import time
from contextlib import suppress
from typing import Any

from kenning.errors import Unavailable
from kenning.home import Home
from kenning.memory import projects
from kenning.memory.capture import Capture
from kenning.memory.embedding import Embedding
from kenning.memory.indexer import Indexer
from kenning.records import now
from kenning.search import prompts
from kenning.settings import LiveSettings
from kenning.store import schema
from kenning.store.database import Database
from kenning.store.space import Space

_GAPS_SHOWN_MS = 14 * 86_400_000


class Memory:
    def __init__(self, home: Home) -> None:
        home.create()
        self.home = home
        self.settings = LiveSettings(home.settings)
        self.space = Space(Database(home.database))
        self.indexer = Indexer(self.space, home.snapshots)
        self.embedding = Embedding(self.indexer, self.settings)
        self.capture = Capture(self.space, home.pending, self.settings)

    def start(self) -> None:
        self.embedding.start()
        threading.Thread(target=self._warm_up, name="warm-up", daemon=True).start()

    def close(self) -> None:
        self.embedding.close()
        self.indexer.save()
        self.space.database.close()

    def is_ready(self) -> bool:
        """Whether a recall would wait for nothing."""
        return self.indexer.is_ready() and self.embedding.is_ready() and not self.capture.backlog()

    def get_ready(self, seconds: float) -> None:
        """Before a recall, wait up to this long for missed turns, and for a model that is loading."""
        deadline = time.monotonic() + seconds
        self.capture.catch_up(seconds)
        self.embedding.wait_until_loaded(deadline - time.monotonic())
        self.embedding.finish_a_few()

    def settle(self, seconds: float | None = None) -> bool:
        """Wait until all that is stored can be found by meaning too, or the embedder has failed."""
        self.capture.catch_up(seconds)
        return self.embedding.wait(seconds, retry=True)

    def status(self, place: projects.Place) -> dict[str, Any]:
        self.embedding.follow_settings()
        with self.space.read() as rows:
            with self.indexer.current(rows) as index:
                stored, unembedded = int(index["alive"].sum()), len(index.unembedded())
            project, everyone = projects.find(rows, place), projects.everything(rows)
            gaps = rows.all(schema.gaps, "session reason time", "-id", 10, time__gt=now() - _GAPS_SHOWN_MS)
            return {
                "project": project.summary(),
                "projects": [one.summary() for one in everyone],
                "sessions": rows.count(schema.sessions),
                "memories": rows.count(schema.files, standing=True),
                "passages": stored,
                "unembedded": unembedded,
                "embedder": vars(self.embedding.state),
                "recall": self.settings().recall,
                "capture": self.settings().capture,
                "settings_problem": self.settings.problem,
                "backlog": len(self.capture.backlog()),
                "gaps": [gap._asdict() for gap in gaps],
            }

    def _warm_up(self) -> None:
        with suppress(Unavailable), self.space.read() as rows:  # A search that meets the same trouble reports it.
            self.indexer.catch_up(rows)
        prompts.leanings_by_terms([0])
        self.capture.catch_up(0)
