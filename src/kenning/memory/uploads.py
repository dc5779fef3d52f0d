"""Files that wait between one request and the next, or for a job. Each is in a folder of its user's, in the home.

On a shared database they wait in rows instead, so that any server can take them up. The folder then holds a copy, and
only while it is in use.
"""

import os
import re
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import BinaryIO, NamedTuple

from kenning.errors import Denied, Exhausted
from kenning.home import Home
from kenning.records import now
from kenning.store.database import Database
from kenning.store.schema import uploads
from kenning.store.space import Record, Space, drop_uploads

MAX_UPLOAD = 1 << 30
_KEPT_SECONDS, _PART = 3600, 1 << 22
_UNKNOWN = "That upload is unknown, was used already, or is more than an hour old. Upload the file again."


class Upload(NamedTuple):
    scratch: str
    path: Path
    name: str
    """What its sender called it."""


def folder(home: Home, space: Space, scratch: str) -> Path:
    """By epoch, so that what is left when a backup is restored belongs to nobody."""
    return home.uploads / space.epoch / scratch


def keep(home: Home, space: Space, name: str, content: BinaryIO) -> str:
    id = f"upload_{secrets.token_hex(16)}"
    sweep(home)
    _check_room(home, space, content)
    if space.database.is_shared:
        _keep_in_rows(space, id, name, content)
        return id
    (place := folder(home, space, id)).mkdir(parents=True)
    try:
        (place / "name").write_text(name, encoding="utf-8")
        with (place / "data").open("wb") as file:
            shutil.copyfileobj(content, file)
    except OSError:
        discard(home, space, id)
        raise
    return id


def _check_room(home: Home, space: Space, content: BinaryIO) -> None:
    if most := space.quota.megabytes():
        start, size = content.tell(), content.seek(0, os.SEEK_END)
        content.seek(start)
        with space.read() as rows:
            size += rows.total(uploads, "data")
        for file in folder(home, space, "").glob("*/data") if not space.database.is_shared else ():
            with suppress(FileNotFoundError):
                size += file.stat().st_size
        if size > most * 1_000_000:
            raise Exhausted(f"A user's waiting uploads may hold {most:,} MB. One that is not used goes in an hour.")


def _keep_in_rows(space: Space, id: str, name: str, content: BinaryIO) -> None:
    """A write for each part, so that the user's other writes need not wait for all of them."""
    for part in count():
        data = content.read(_PART)
        with space.write() as rows:
            rows.put(uploads, [{"scratch": id, "part": part, "name": name, "data": data, "created_at": now()}])
        if len(data) < _PART:
            return


def new_scratch() -> str:
    return f"held_{secrets.token_hex(16)}"


def claim(home: Home, space: Space, id: str) -> Upload:
    """An upload is used once. From here on it does not expire, so the caller must discard it."""
    scratch = new_scratch()
    if not re.fullmatch("upload_[0-9a-f]{32}", id):
        raise Denied(_UNKNOWN)
    if space.database.is_shared:
        with space.write() as rows:
            rows.update(uploads, {"scratch": scratch, "created_at": now()}, scratch=id)
    else:
        with suppress(FileNotFoundError):
            folder(home, space, id).rename(folder(home, space, scratch))
    return held(home, space, scratch)


def held(home: Home, space: Space, scratch: str) -> Upload:
    """One that was claimed, by this server or another."""
    place = folder(home, space, scratch)
    for row in parts(space, scratch):
        place.mkdir(parents=True, exist_ok=True)
        (place / "name").write_text(row.name, encoding="utf-8")
        with (place / "data").open("ab" if row.part else "wb") as file:
            file.write(row.data)
    if not (place / "name").exists():
        raise Denied(_UNKNOWN)
    return Upload(scratch, place / "data", (place / "name").read_text(encoding="utf-8"))


def parts(space: Space, scratch: str) -> Iterator[Record]:
    with space.read() as rows:
        for part in rows.column(uploads, "part", "part", scratch=scratch):
            yield from rows.all(uploads, "part name data", scratch=scratch, part=part)


def waiting(home: Home, space: Space) -> set[str]:
    """The scratch of each."""
    with space.read() as rows:
        return {*rows.column(uploads, "scratch", part=0), *(place.name for place in folder(home, space, "").glob("*"))}


@contextmanager
def used(home: Home, space: Space, id: str) -> Iterator[Upload]:
    upload = claim(home, space, id)
    try:
        yield upload
    finally:
        discard(home, space, upload.scratch)


def release(home: Home, space: Space, scratch: str) -> None:
    """It goes on waiting, but this server is done with it for now."""
    if space.database.is_shared:
        shutil.rmtree(folder(home, space, scratch), ignore_errors=True)


def discard(home: Home, space: Space, scratch: str) -> None:
    shutil.rmtree(folder(home, space, scratch), ignore_errors=True)
    if space.database.is_shared:
        with space.write() as rows:
            rows.delete(uploads, scratch=scratch)


def discard_all(home: Home, space: Space) -> None:
    """Of a space that is erased."""
    shutil.rmtree(folder(home, space, ""), ignore_errors=True)


def expire(database: Database) -> None:
    drop_uploads(database, now() - 1000 * _KEPT_SECONDS)


def sweep(home: Home) -> None:
    for place in home.uploads.glob("*/upload_*"):
        with suppress(FileNotFoundError):
            if time.time() - place.stat().st_mtime > _KEPT_SECONDS:
                shutil.rmtree(place, ignore_errors=True)
