"""Keep what a host's conversations say: live, or from its log when the live delivery failed.

Before a host sends records it leaves a slip in the home's `pending` folder, naming its log and their positions in it,
and it removes the slip once they are acknowledged. A slip holds no text. Whatever slips remain are the backlog.
"""

import logging
import os
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from kenning.errors import Invalid, KenningError
from kenning.folders import Folder
from kenning.hosts.registry import host
from kenning.memory import intake, sessions
from kenning.memory.team import parcels
from kenning.memory.team.link import Link
from kenning.records import Conversation, now
from kenning.settings import SWITCH, Settings
from kenning.store.schema import gaps
from kenning.store.space import Space
from kenning.text.jsonish import parse_json

_GRACE_SECONDS = 600  # How long a host may take to write its log before what is missing counts as lost.

log = logging.getLogger(__name__)


class Slip(BaseModel):
    host: str
    header: dict[str, Any]
    folder: Folder | None = None
    log: str | None = None
    seqs: list[int]
    capture: str = "true"
    """The setting of that name when the slip was left."""


class Capture:
    def __init__(
        self, space: Space, pending: Path | None, settings: Callable[[], Settings], link: Link | None = None
    ) -> None:
        """Only the home's own user has a folder of slips, or a link to a team server."""
        self._space, self._pending, self._settings = space, pending, settings
        self.link, self.secrets = link, link.secrets if link else sessions.Secrets()
        self.started, self.starting_until = threading.Event(), 0.0
        """Clear while the followed logs are first read after a start; and until when that is worth waiting for."""
        self.started.set()
        self._sweeping = threading.Lock()
        self._searched: dict[Path, int] = {}
        """For a slip that its log could not yet satisfy, the log's size then."""

    def store(
        self, host_name: str, folder: Folder | None, header: dict[str, Any], events: Iterable[dict[str, Any]]
    ) -> int:
        """Return how many messages were new."""
        conversation = host(host_name).parse(header, events)
        return self.keep(folder, conversation) if self._settings().capture else 0

    def keep(self, folder: Folder | None, conversation: Conversation) -> int:
        if not (conversation.messages or conversation.title or conversation.marks):
            return 0
        with self._space.read() as rows:
            prepared = intake.prepare(rows, conversation, folder, folder, self.secrets.of(conversation.name))
        if self.link:
            return parcels.send(self.link, self._space, [prepared])[0][parcels.NEW]
        with self._space.write() as rows:
            return intake.store(rows, prepared)

    def backlog(self) -> list[Path]:
        if not (self._pending and self._pending.is_dir()):
            return []
        names = os.listdir(self._pending)  # noqa: PTH208  (before every recall)
        return [self._pending / name for name in sorted(names) if name.endswith(".json")]

    def catch_up(self, seconds: float | None) -> None:
        """Work through the backlog in the background, and wait this long for it."""
        began = time.monotonic()
        if self.backlog():
            sweeper = threading.Thread(target=self._sweep, name="catch-up", daemon=True)
            sweeper.start()
            sweeper.join(seconds)
        if seconds and self.is_starting():
            self.started.wait(min(began + seconds, self.starting_until) - time.monotonic())

    def is_starting(self) -> bool:
        return not self.started.is_set() and time.monotonic() < self.starting_until

    def _sweep(self) -> None:
        with self._sweeping:
            by_log: dict[str | None, dict[Path, Slip]] = defaultdict(dict)
            for path in self.backlog():
                try:
                    slip = Slip.model_validate(parse_json(path.read_bytes()))
                    by_log[slip.log or path.name][path] = slip
                except (Invalid, ValidationError):
                    self._give_up([path], "an unknown session", "its slip is damaged")
                except OSError:
                    continue  # The host removed it: its records arrived.
            for slips in by_log.values():
                try:
                    self._redeem(slips)
                except (KenningError, OSError) as error:
                    log.warning("Could not catch up with a session, and will try again", exc_info=error)
                    if self.link and self.link.problem:
                        return  # Each of the rest would wait for the team server in turn.

    def _redeem(self, slips: dict[Path, Slip]) -> None:
        first = next(iter(slips.values()))
        source = Path(first.log) if first.log and Path(first.log).is_file() else None
        size = source.stat().st_size if source else 0
        if source and any(self._searched.get(path) != size for path in slips):
            wanted = {seq for slip in slips.values() for seq in slip.seqs}
            events = [e for e in host(first.host).read(source) if isinstance(e.get("seq"), int) and e["seq"] in wanted]
            allowed = {seq for slip in slips.values() if SWITCH.get(slip.capture.strip().lower()) for seq in slip.seqs}
            self.keep(first.folder, host(first.host).parse(first.header, (e for e in events if e["seq"] in allowed)))
            found = {event["seq"] for event in events}
            for path, slip in slips.items():
                self._searched[path] = size
                if found.issuperset(slip.seqs):
                    self._settle(path)
        reason = "its log ends early or is damaged" if source else "its log is gone"
        self._give_up(list(slips), str(first.header.get("id")), reason)

    def _give_up(self, paths: list[Path], session: str, reason: str) -> None:
        lost = [path for path in paths if _age(path) > _GRACE_SECONDS]
        if lost:
            with self._space.write() as rows:
                rows.add(gaps, session=session[:255], reason=reason, time=now())
        for path in lost:
            self._settle(path)

    def _settle(self, path: Path) -> None:
        path.unlink(missing_ok=True)
        self._searched.pop(path, None)


def _age(path: Path) -> float:
    try:
        return time.time() - path.stat().st_mtime
    except FileNotFoundError:
        return 0
