"""Bulk work steps aside for a recall. Threads share one interpreter, so it must do so of its own accord."""

import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

Item = TypeVar("Item")
_LONGEST_PAUSE = 0.03  # Bulk work still advances when recalls never stop.


class Priority:
    def __init__(self) -> None:
        self._urgent: set[int] = set()
        self._calm = threading.Condition()

    @contextmanager
    def urgent(self) -> Iterator[None]:
        self._set(True)
        try:
            yield
        finally:
            self._set(False)

    @contextmanager
    def waiting_for_bulk_work(self) -> Iterator[None]:
        was_urgent = threading.get_ident() in self._urgent
        self._set(False)
        try:
            yield
        finally:
            self._set(was_urgent)

    def yielding(self, items: Iterable[Item], every: int = 1) -> Iterator[Item]:
        """The items, with a pause after each few while anything urgent runs."""
        for number, item in enumerate(items, 1):
            yield item
            if self._urgent and number % every == 0 and threading.get_ident() not in self._urgent:
                with self._calm:
                    self._calm.wait(_LONGEST_PAUSE if self._urgent else 0)

    def _set(self, urgent: bool) -> None:
        with self._calm:
            (self._urgent.add if urgent else self._urgent.discard)(threading.get_ident())
            if not self._urgent:
                self._calm.notify_all()
