"""The files that the hook command leaves in the home for itself and for the server. None holds anything that was said.

The hook imports this for every event, so it must stay quick to import.
"""

import hashlib
import json
import os
import time
from contextlib import suppress
from pathlib import Path

from kenning.home import Home, write_private

SLIP = ".json"


def folder(home: Home) -> Path:
    return home.path / "hooks"


def slip(home: Home, log: str) -> Path:
    return _named(home, log, SLIP)


def leave_slip(home: Home, host: str, session: object, log: str, cwd: object) -> None:
    """Say that a log is being written. The server reads it until it has gone quiet, even if it hears no more."""
    with suppress(OSError):
        if (path := slip(home, log)).exists():
            os.utime(path)
        else:
            home.create()
            write_private(path, json.dumps({"host": host, "session": session, "log": log, "cwd": cwd}).encode())


class Trouble:
    """What went wrong in one session. The files are empty, so that most full disks still have room for them."""

    def __init__(self, home: Home, session: str) -> None:
        self._home = home
        self._told, self._missed = _named(home, session, ".told"), _named(home, session, ".missed")

    def seconds_missed(self) -> float | None:
        """For how long no answer has reached the session, or None if the last one did."""
        try:
            return max(time.time() - self._missed.stat().st_mtime, 0)
        except OSError:
            return None

    def began(self, when: float) -> None:
        with suppress(OSError):
            self._create(self._missed)
            os.utime(self._missed, (when, when))

    def ended(self) -> None:
        with suppress(OSError):
            self._missed.unlink()

    def is_news(self, unless_known: bool) -> bool:
        """True once. Where nothing can be written, the caller must say."""
        try:
            self._create(self._told)
        except OSError:
            return unless_known and not os.path.exists(self._told)  # noqa: PTH110  (it raises nothing)
        return True

    def _create(self, path: Path) -> None:
        self._home.create()
        path.parent.mkdir(exist_ok=True)
        path.touch(exist_ok=False)


def _named(home: Home, subject: str, suffix: str) -> Path:
    return folder(home) / (hashlib.sha256(subject.encode(errors="replace")).hexdigest()[:32] + suffix)
