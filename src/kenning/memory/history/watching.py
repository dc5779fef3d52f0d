"""Hear from the operating system when a host writes a log, or the user a card."""

import logging
import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from kenning.hosts.reading.places import Search

if TYPE_CHECKING:
    from watchdog.events import FileSystemEvent
    from watchdog.observers.api import BaseObserver, ObservedWatch

log = logging.getLogger(__name__)


class _Place(NamedTuple):
    host: str
    search: Search
    inode: int
    """A folder that was moved away and made again needs a new watch."""


class _Handler:
    def __init__(self, place: _Place, notify: Callable[[str, Path], None], departures: bool) -> None:
        self._place, self._notify, self._departures = place, notify, departures

    def dispatch(self, event: "FileSystemEvent") -> None:
        named = (event.src_path, event.dest_path) if self._departures else (event.dest_path or event.src_path,)
        for path in (Path(os.fsdecode(one).removesuffix("-wal")) for one in named if one):
            if fnmatch(path.name, self._place.search.name):
                self._notify(self._place.host, path)


class Watcher:
    def __init__(self, notify: Callable[[str, Path], None], departures: bool = False) -> None:
        """With `departures` it also tells of what is deleted or moved away, and of folders."""
        self._notify, self._departures = notify, departures
        self._observer: BaseObserver | None = None
        self._watches: dict[_Place, ObservedWatch] = {}
        self._refused: set[str] = set()
        """The hosts for which the system had no watches left. They are not asked for again until `keep_only`."""

    def watch(self, host: str, searches: Iterable[Search]) -> None:
        if host in self._refused:
            return
        try:
            places = {_Place(host, one, one.folder.stat().st_ino) for one in searches if one.folder.is_dir()}
            self._drop([one for one in self._watches if one.host == host and not (one in places and self._is_up(one))])
            for place in places - self._watches.keys():
                self._watches[place] = self._schedule(place)
        except OSError as error:
            log.warning("Cannot watch files, so they are polled", exc_info=error, extra={"fields": {"host": host}})
            self._refused.add(host)

    def hears(self, host: str) -> bool:
        """Whether a change in the host's logs would be announced."""
        places = [place for place in self._watches if place.host == host]
        return bool(places) and host not in self._refused and all(map(self._is_up, places))

    def keep_only(self, hosts: list[str]) -> None:
        self._refused.clear()
        self._drop([place for place in self._watches if place.host not in hosts])

    def close(self) -> None:
        if observer := self._observer:
            self._observer, self._watches = None, {}
            observer.stop()

    def _is_up(self, place: _Place) -> bool:
        """A watch ends when its folder is deleted."""
        emitters = self._observer.emitters if self._observer else ()
        return any(one.watch == self._watches[place] and one.is_alive() for one in emitters)

    def _schedule(self, place: _Place) -> "ObservedWatch":
        from watchdog import events
        from watchdog.observers import Observer

        if not self._observer:
            self._observer = Observer()
            self._observer.start()
        handler: Any = _Handler(place, self._notify, self._departures)
        kinds: list[type[FileSystemEvent]] = [events.FileCreatedEvent, events.FileModifiedEvent, events.FileMovedEvent]
        if self._departures:
            kinds += [events.FileDeletedEvent, events.DirCreatedEvent, events.DirMovedEvent, events.DirDeletedEvent]
        return self._observer.schedule(
            handler,
            str(place.search.folder),
            recursive=place.search.is_deep,
            event_filter=kinds,
            follow_symlink=place.search.folder.is_symlink(),
        )

    def _drop(self, places: list[_Place]) -> None:
        for place in places:
            if (watch := self._watches.pop(place)) not in self._watches.values() and self._observer:
                with suppress(KeyError):  # It may have ended by itself.
                    self._observer.unschedule(watch)
