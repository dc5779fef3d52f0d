"""Keep up with the logs that hooks have left slips for, until each has gone quiet.

So a turn is kept although its log lagged at the last event, or the host died before that, or the server was down.
"""

import threading
import time
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel, ValidationError

from kenning import folders
from kenning.errors import KenningError, Unavailable
from kenning.hosts import marks, registry
from kenning.hosts.reading.places import settled, stamp
from kenning.memory import intake, provisional
from kenning.memory.history import logs
from kenning.memory.team import parcels
from kenning.memory.user import Memory
from kenning.records import Conversation, now
from kenning.store.schema import gaps

_POLL_SECONDS = 1
_TROUBLE_KEPT_MS = 30 * 86_400_000


class Slip(BaseModel):
    host: str
    session: str
    log: str
    cwd: str | None = None


def retire_stand_ins(memory: Memory, name: str) -> None:
    if memory.link:
        parcels.send(memory.link, memory.space, [intake.Prepared(Conversation(name, None, []), None)])
        return
    with memory.space.read() as rows:
        keys = provisional.overtaken(rows, name)
    if keys:
        with memory.space.write() as rows:
            intake.store(rows, intake.Prepared(Conversation(name, None, [], retracted=keys), None))


class LiveLogs:
    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._sweeping, self._polling = threading.Lock(), threading.Lock()
        self._stamps: dict[Path, str] = {}
        """For each slip, its log's when that was last read."""

    def catch_up(self, seconds: float) -> None:
        """Read what is unread, waiting this long for that, and go on reading in the background."""
        if seconds or not self._polling.locked():
            swept = threading.Event()
            threading.Thread(target=self._poll, args=(swept,), name="live logs", daemon=True).start()
            swept.wait(seconds)

    def _poll(self, swept: threading.Event) -> None:
        self._sweep()
        swept.set()
        if self._polling.acquire(blocking=False):
            try:
                while self._stamps:
                    time.sleep(_POLL_SECONDS)
                    if not self._is_cut_off():  # Else the link says when to try again.
                        self._sweep()
            finally:
                self._polling.release()

    def _is_cut_off(self) -> bool:
        return bool(self._memory.link and self._memory.link.problem)

    def _sweep(self) -> None:
        with self._sweeping:
            found = list(marks.folder(self._memory.home).glob("*"))
            self._stamps = {path: self._stamps.get(path, "?") for path in found if path.suffix == marks.SLIP}
            for path in found:
                with suppress(OSError):
                    if path in self._stamps:
                        self._redeem(path)
                    elif settled(stamp(path)[2], _TROUBLE_KEPT_MS):
                        path.unlink()

    def _redeem(self, path: Path) -> None:
        try:
            slip = Slip.model_validate_json(path.read_bytes())
        except ValidationError:
            return self._close(path, "an unknown session", "its slip is damaged")
        mark, size, _ = stamp(slip.log)
        problem = "" if size else "its log is gone"
        if size and mark != self._stamps[path]:
            try:
                folder = folders.inspect(Path(slip.cwd)) if slip.cwd and Path(slip.cwd).is_dir() else None
                logs.keep_log(self._memory, slip.host, Path(slip.log), folder)
                retire_stand_ins(self._memory, registry.host(slip.host).session_name(slip.session))
                self._stamps[path] = mark
            except KenningError as error:
                if isinstance(error, Unavailable) and self._is_cut_off():
                    return None  # The slip stays for as long as it takes.
                problem = f"its log could not be kept ({error})"
        return self._close(path, slip.session, problem, slip.log)

    def _close(self, path: Path, session: str, problem: str, *also: str) -> None:
        if settled(stamp(path, *also)[2]):
            with suppress(KenningError):
                if problem:
                    with self._memory.space.write() as rows:
                        rows.add(gaps, session=session[:255], reason=problem, time=now())
                path.unlink()
