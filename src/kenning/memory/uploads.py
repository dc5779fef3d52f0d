"""Files that wait in the home between one request and the next, or for a job. Each is in a folder of its user's."""

import re
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

from kenning.errors import Denied
from kenning.home import Home
from kenning.store.space import Space

MAX_UPLOAD = 1 << 30
_KEPT_SECONDS = 3600


class Upload(NamedTuple):
    scratch: str
    path: Path
    name: str
    """What its sender called it."""


def folder(home: Home, space: Space, scratch: str) -> Path:
    """By epoch, so that what is left when a backup is restored belongs to nobody."""
    return home.uploads / space.epoch / scratch


def keep(home: Home, space: Space, name: str, content: BinaryIO) -> str:
    sweep(home)
    id = f"upload_{secrets.token_hex(16)}"
    (place := folder(home, space, id)).mkdir(parents=True)
    try:
        (place / "name").write_text(name, encoding="utf-8")
        with (place / "data").open("wb") as file:
            shutil.copyfileobj(content, file)
    except OSError:
        discard(home, space, id)
        raise
    return id


def new_scratch() -> str:
    return f"held_{secrets.token_hex(16)}"


def claim(home: Home, space: Space, id: str) -> Upload:
    """An upload is used once. From here on it does not expire, so the caller must discard it."""
    if re.fullmatch("upload_[0-9a-f]{32}", id):
        with suppress(FileNotFoundError):
            place = folder(home, space, id).rename(folder(home, space, new_scratch()))
            return Upload(place.name, place / "data", (place / "name").read_text(encoding="utf-8"))
    raise Denied("That upload is unknown, was used already, or is more than an hour old. Upload the file again.")


@contextmanager
def used(home: Home, space: Space, id: str) -> Iterator[Upload]:
    upload = claim(home, space, id)
    try:
        yield upload
    finally:
        discard(home, space, upload.scratch)


def discard(home: Home, space: Space, scratch: str) -> None:
    shutil.rmtree(folder(home, space, scratch), ignore_errors=True)


def discard_all(home: Home, space: Space) -> None:
    discard(home, space, "")


def sweep(home: Home) -> None:
    for place in home.uploads.glob("*/upload_*"):
        with suppress(FileNotFoundError):
            if time.time() - place.stat().st_mtime > _KEPT_SECONDS:
                shutil.rmtree(place, ignore_errors=True)
