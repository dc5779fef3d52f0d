"""The log: a line of JSON for each event, with none of what users wrote.

Their text and their files' names turn up in exceptions' messages and in a record's arguments, so neither is ever
written. A failure is told by its kind, and by the lines of code that it passed through.
"""

import errno
import json
import logging
import sys
import threading
import traceback
from collections.abc import Iterator
from datetime import UTC, datetime
from logging.handlers import RotatingFileHandler
from pathlib import PurePath
from typing import Any

from kenning.home import Home

_MOST_FRAMES, _MOST_CAUSES = 30, 8

log = logging.getLogger(__name__)


class Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "source": record.name,
            # Libraries put values straight into their messages.
            "event": record.msg if record.name.startswith("kenning.") else _place(record.pathname, record.lineno),
            **getattr(record, "fields", {}),
        }
        if record.exc_info and record.exc_info[1]:
            line["errors"] = list(_described(record.exc_info[1]))
        return json.dumps(line)


def start(home: Home, to: str) -> None:
    handler: logging.Handler = logging.StreamHandler()
    if to == "file":
        home.log.touch(mode=0o600)
        handler = RotatingFileHandler(home.log, maxBytes=1 << 20, backupCount=1, encoding="utf-8")
    handler.setFormatter(Formatter())
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.getLogger("kenning").setLevel(logging.INFO)
    logging.raiseExceptions = False
    # Python would print each of these, message and all.
    logging.captureWarnings(True)
    threading.excepthook = lambda failed: log.error("A thread failed", exc_info=failed.exc_value)
    sys.unraisablehook = lambda failed: log.error("A clean-up failed", exc_info=failed.exc_value)


def _described(first: BaseException) -> Iterator[dict[str, Any]]:
    """The error, and then what caused it."""
    errors = [first]
    for error, _ in zip(errors, range(_MOST_CAUSES), strict=False):
        frames = list(traceback.walk_tb(error.__traceback__))[-_MOST_FRAMES:]
        described: dict[str, Any] = {"type": type(error).__name__}
        if code := _code(error):
            described["code"] = code
        yield described | {"at": [f"{_place(f.f_code.co_filename, line)} {f.f_code.co_name}" for f, line in frames]}
        errors += error.exceptions if isinstance(error, BaseExceptionGroup) else ()
        errors += filter(None, [error.__cause__ or error.__context__])


def _code(error: BaseException) -> str | None:
    """The system's, SQLite's or PostgreSQL's name for it."""
    if isinstance(error, OSError):
        return errno.errorcode.get(error.errno or 0)
    return getattr(error, "sqlite_errorname", None) or getattr(error, "sqlstate", None)


def _place(file: str, line: int) -> str:
    return f"{'/'.join(PurePath(file).parts[-2:])}:{line}"
