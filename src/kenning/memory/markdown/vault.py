"""The memories as Markdown cards in a folder of the user's."""

import logging
import os
import threading
import time
from pathlib import Path
from typing import Any

from kenning.errors import Invalid, KenningError
from kenning.hosts.reading.places import Search
from kenning.memory.history.watching import Watcher
from kenning.memory.markdown import card_sync, notes
from kenning.memory.markdown.card_folder import MARKER, CardFolder
from kenning.memory.user import Memory
from kenning.records import Kind
from kenning.store import schema

_QUIET_SECONDS, _LONGEST_GATHER_SECONDS = 0.5, 3  # An editor saves in several steps, and git checks out in many.
_POLL_SECONDS, _SURVEY_SECONDS = 5, 300  # While no event would come, and for what none announces, such as a mount.
_MOST_CHANGES = 2000
_NAME = "the vault"

log = logging.getLogger(__name__)


class Vault:
    """One thread, which lives once there is a vault and sleeps until a card or a memory changes."""

    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._lock = threading.RLock()
        """Held for a whole pass."""
        self._woken, self._stopping, self._touched = threading.Event(), threading.Event(), threading.Event()
        self._thread: threading.Thread | None = None
        self._watcher, self._watched = Watcher(self._on_file, departures=True), set[int]()
        self._version, self._count, self._problem, self._faulty = 0, 0, "", dict[str, str]()
        with memory.space.read() as rows:
            row = rows.first(schema.vaults)
        self._folder = CardFolder(Path(row.path)) if row else None

    def start(self) -> None:
        """With the server."""
        if self._folder and not self._thread:
            self._memory.space.listeners.append(lambda _: self._woken.set())
            self._thread = threading.Thread(target=self._run, name="vault", daemon=True)
            self._thread.start()
        self._wake()

    def close(self) -> None:
        """With the server."""
        self._stopping.set()
        self._woken.set()
        if self._thread:
            self._thread.join(10)

    def keep_in(self, path: Path) -> None:
        root, home = path.resolve(), self._memory.home.path.resolve()
        if root.is_relative_to(home) or home.is_relative_to(root):
            raise Invalid(f"A vault can neither lie in nor hold Kenning's home, {home}. Choose a folder apart from it.")
        if root.exists() and not root.is_dir():
            raise Invalid(f"{path} is a file. A vault needs a folder.")
        if not root.parent.is_dir():
            raise Invalid(f"There is no folder at {root.parent} to make the vault in.")
        (folder := CardFolder(root)).claim()
        self._switch(folder)
        self.sync()

    def stop(self) -> None:
        self._switch(None)

    def sync(self) -> None:
        """Bring the cards and the memories into step now. Does nothing if there is no vault. Trouble is in `state`."""
        with self._lock:
            if not self._folder:
                return
            try:
                with self._memory.space.read() as rows:
                    self._version = rows.version()
                (done := card_sync.Pass(self._memory.space, self._folder)).run()
                self._count, self._problem, self._faulty = done.count, "", done.problems
            except KenningError as error:
                self._problem = str(error)
            except OSError as error:
                self._problem = f"{self._folder.root} cannot be read ({error.strerror})."

    def clear(self) -> str:
        """After a forgetting. Returns what is out of reach, if anything is."""
        self.sync()
        if problem := self._problem:
            return f"The cards in the vault, for now: {problem}"
        return "The files in the vault that are not kept in step. `kenning vault` lists them." * bool(self._faulty)

    def state(self) -> dict[str, Any]:
        with self._lock, self._memory.space.read() as rows:
            return {
                "path": self._folder and str(self._folder.root),
                "memories": self._count,
                "problem": self._problem,
                "files": [
                    {"path": notes.printable(name), "problem": notes.printable(problem)}
                    for name, problem in sorted(self._faulty.items())
                ],
                "remarks": card_sync.remarks(rows) if self._folder else [],
            }

    def _switch(self, folder: CardFolder | None) -> None:
        with self._lock:
            with self._memory.space.write() as rows:
                rows.delete(schema.vaults)
                rows.put(schema.vaults, [{"path": str(folder.root)}] if folder else [])
            self._folder, self._count, self._problem, self._faulty = folder, 0, "", {}
            self.start()

    def _wake(self) -> None:
        self._touched.set()
        self._woken.set()

    def _on_file(self, _: str, path: Path) -> None:
        if (folder := self._folder) and path.is_relative_to(folder.root):
            is_hidden = any(map(notes.is_passed_over, path.relative_to(folder.root).parts))
            is_other = path.suffix.lower() != ".md" and os.path.isfile(path)  # noqa: PTH113  (it must not raise)
            if path.name == MARKER or not (is_hidden or is_other):
                self._wake()

    def _run(self) -> None:
        survey_at = 0.0
        while not self._stopping.is_set():
            self._woken.wait(max(survey_at - time.monotonic(), 0) if self._folder else None)
            is_due = self._gather() or time.monotonic() >= survey_at
            try:
                if not self._stopping.is_set() and (is_due or self._has_news()):
                    with self._lock:
                        self.sync()
                        is_heard = self._watch()
                    survey_at = time.monotonic() + (_SURVEY_SECONDS if is_heard else _POLL_SECONDS)
            except Exception:  # This thread's boundary.
                log.exception("Could not sync the vault, and will try again")
                self._problem = "Syncing met an unexpected error. See server.log in Kenning's home."
                survey_at = time.monotonic() + _SURVEY_SECONDS
        self._watcher.close()

    def _gather(self) -> bool:
        """Wait until the folder is quiet, and return whether anything happened in it."""
        deadline, was_touched = time.monotonic() + _LONGEST_GATHER_SECONDS, False
        while True:
            self._woken.clear()
            if self._touched.is_set():
                was_touched = True
                self._touched.clear()
            if self._stopping.wait(_QUIET_SECONDS) or not self._touched.is_set() or time.monotonic() > deadline:
                return was_touched

    def _has_news(self) -> bool:
        """Whether the writes since the last pass may have changed a memory. Most only add to a conversation."""
        with self._lock, self._memory.space.read() as rows:
            since, self._version = self._version, rows.version()
            changes = rows.all(schema.changes, "version passage_id", "version", _MOST_CHANGES, version__gt=since)
            if len({change.version for change in changes}) < self._version - since or len(changes) == _MOST_CHANGES:
                return True
            ids = list({change.passage_id for change in changes})
            return sum(kind != Kind.MEMORY for kind in rows.column(schema.passages, "kind", id=ids)) < len(ids)

    def _watch(self) -> bool:
        """Return whether changes will be announced. A folder that was moved in is not watched until it is asked for."""
        folder = None if self._problem else self._folder
        folders = folder.folders if folder else set()
        if folders != self._watched:
            self._watcher.keep_only([])
            self._watched = folders
        if folder and not self._watcher.hears(_NAME):
            self._watcher.watch(_NAME, [Search(folder.root, True, "*"), Search(folder.root.parent, False, "*")])
            if self._watcher.hears(_NAME):
                self._wake()  # For what changed before the watch began.
        return self._watcher.hears(_NAME)
