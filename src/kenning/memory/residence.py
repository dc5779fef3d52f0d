"""Which indexes stay in memory: those that were used lately, as far as they fit. The rest load again when asked for."""

import sys
import threading
import time
from collections.abc import Callable, Collection

from kenning.memory.indexer import Indexer
from kenning.settings import Settings

_IN_USE_SECONDS = 2  # Loading again for each request would help nobody, so the limit gives way to these.


class Residence:
    def __init__(self, settings: Callable[[], Settings]) -> None:
        self.kept: Collection[Indexer] = ()
        """Those that are never unloaded."""
        self.unloaded = 0
        self._settings = settings
        self._watched: list[Indexer] = []
        self._woken, self._closed = threading.Event(), False
        self._thread = threading.Thread(target=self._run, name="residence", daemon=True)

    def watch(self, indexer: Indexer) -> None:
        self._watched.append(indexer)
        indexer.on_load = self._woken.set

    def unwatch(self, indexer: Indexer) -> None:
        self._watched.remove(indexer)

    def start(self) -> None:
        self._thread.start()

    def close(self) -> None:
        self._closed = True
        self._woken.set()
        if self._thread.is_alive():
            self._thread.join(5)

    def sizes(self) -> dict[Indexer, int]:
        """The bytes of each that is loaded."""
        return {indexer: size for indexer in list(self._watched) if (size := indexer.size())}

    def trim(self) -> bool:
        """Unload what is idle or does not fit, the longest unused first. Returns whether any is left to look after."""
        settings, sizes = self._settings(), self.sizes()
        before, excess = self.unloaded, sum(sizes.values()) - settings.index_megabytes * 1_000_000
        for indexer in sorted(sizes.keys() - self.kept, key=lambda one: one.used_at):
            idle = time.monotonic() - indexer.used_at
            is_due = idle >= settings.unload_seconds or (excess > 0 and idle >= _IN_USE_SECONDS)
            if is_due and not self._closed and indexer.unload():
                excess -= sizes.pop(indexer)
                self.unloaded += 1
        if self.unloaded > before:
            _give_back()
        return bool(sizes.keys() - self.kept)

    def _run(self) -> None:
        while not self._closed:
            self._woken.clear()
            if self.trim():
                time.sleep(0.05)  # Many may be loading at once.
                self._woken.wait(_IN_USE_SECONDS)
            else:
                self._woken.wait()


def _give_back() -> None:
    """glibc keeps what a thread frees for that thread's later use, and the next index is loaded by another."""
    if sys.platform == "linux":
        import ctypes

        getattr(ctypes.CDLL(None), "malloc_trim", int)(0)  # musl has none, and needs none.
