"""The most that one space may hold."""

import time
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from kenning.errors import Exhausted
from kenning.store.schema import files, journal, messages, versions

if TYPE_CHECKING:
    from kenning.store.space import Rows

_COUNTED = ((messages, "text tools attachments"), (files, "size"), (versions, "text"), (journal, "text"))
_UNSEEN = 0.02  # Other servers write too. Each counts again once it has itself added this share of the limit.


class Quota:
    """Counting reads the whole space, so between counts it only adds up what it admits."""

    def __init__(self, megabytes: Callable[[], int] = lambda: 0) -> None:
        self.megabytes = megabytes
        self._held = self._added = 0
        self._version: int | None = None
        self._fresh_until = 0.0

    def admit(self, rows: "Rows", sizes: Iterable[int]) -> None:
        """Call in the transaction, before it adds about this many characters."""
        if not (most := self.megabytes() * 1_000_000) or (size := sum(sizes)) <= 0:
            return
        looks_full = self._held + self._added + size > most
        if self._version is None or self._added > _UNSEEN * most or (looks_full and not self._is_fresh(rows)):
            began = time.monotonic()
            self._held, self._added = sum(rows.total(*counted) for counted in _COUNTED), 0
            self._version, self._fresh_until = rows.version(), began + 20 * (time.monotonic() - began)
        if self._held + self._added + size > most:
            whose = "A user" if rows.space.owner else "An account's shared space"
            raise Exhausted(
                f"{whose} may hold {self.megabytes():,} MB, and this would pass that. Forget something, or ask the "
                "server's operator to raise user_megabytes."
            )
        self._added += size

    def _is_fresh(self, rows: "Rows") -> bool:
        """A client that keeps trying must not keep the database counting."""
        return not self._added and time.monotonic() < self._fresh_until and rows.version() == self._version
