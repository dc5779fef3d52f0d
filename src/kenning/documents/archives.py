"""Read a zip without unpacking it, once the whole of it has been found harmless."""

import re
import stat
import unicodedata
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import BinaryIO
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from kenning.documents.decoding import decoded
from kenning.documents.limits import MAX_FILE, MAX_FILES, MAX_INFLATION, MAX_PATH, MAX_UNPACKED, MB
from kenning.errors import Invalid, TooLarge

_DAMAGE = (BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError, OverflowError, OSError)
_ENCRYPTED, _UTF8_NAME = 0x1, 0x800


@contextmanager
def opened(path: Path | BinaryIO) -> Iterator[dict[str, Callable[[], bytes]]]:
    """A reader for each file, by its relative POSIX name in NFC. A reader refuses an entry past `MAX_FILE`."""
    try:
        archive = ZipFile(path)
    except _DAMAGE as error:
        raise Invalid("The archive is corrupt, or not a zip.") from error
    with archive:
        _check_sizes(archive.infolist())
        yield {name: partial(_read, archive, name, entry) for name, entry in _files(archive.infolist()).items()}


def _check_sizes(entries: list[ZipInfo]) -> None:
    if len(entries) > MAX_FILES:
        raise TooLarge(f"An archive may hold {MAX_FILES:,} entries; this one has {len(entries):,}.")
    size, packed = sum(one.file_size for one in entries), sum(one.compress_size for one in entries)
    if size > min(MAX_UNPACKED, max(MAX_FILE, packed * MAX_INFLATION)):
        largest = max(entries, key=lambda one: one.file_size)
        raise TooLarge(
            f"The archive would unpack to {size // MB:,} MB, and its largest entry is {largest.filename[:200]!r}. "
            f"The limit is {MAX_UNPACKED // MB:,} MB, or {MAX_INFLATION} times its own size."
        )


def _files(entries: list[ZipInfo]) -> dict[str, ZipInfo]:
    files: dict[str, ZipInfo] = {}
    for entry in entries:
        spelled = _spelled(entry).replace("\\", "/")
        name = "/".join(part for part in unicodedata.normalize("NFC", spelled).split("/") if part not in ("", "."))
        if fault := _fault(entry, spelled):
            raise _refusal(spelled, fault)
        if spelled.endswith("/"):
            continue
        if not name or name in files:
            raise _refusal(spelled, "appears twice" if name else "has no name")
        files[name] = entry
    for name in files:
        if clash := next(
            (name[: slash.start()] for slash in re.finditer("/", name) if name[: slash.start()] in files), ""
        ):
            raise _refusal(clash, "is both a file and a folder")
    return files


def _spelled(entry: ZipInfo) -> str:
    """macOS writes names in UTF-8 and Windows in its local encoding, and neither says so."""
    name = entry.orig_filename
    return name if name.isascii() or entry.flag_bits & _UTF8_NAME else decoded(name.encode("cp437"))


def _fault(entry: ZipInfo, name: str) -> str:
    if re.match(r"/|(?:\./+)*[A-Za-z]:", name):
        return "has an absolute path"
    # Windows ignores the dots and spaces that end a name.
    if re.search(r"(?:^|/)\.\.[. ]*(?:/|$)", name):
        return "climbs out of its folder with '..'"
    if len(name) > MAX_PATH or re.search(r"[\0\n]", name):
        return "has a name that is too long or holds a control character"
    if stat.S_IFMT(entry.external_attr >> 16) not in (0, stat.S_IFREG, stat.S_IFDIR):
        return "is a link or a special file"
    if entry.flag_bits & _ENCRYPTED:
        return "is encrypted"
    return ""


def _refusal(name: str, fault: str) -> Invalid:
    return Invalid(f"The archive was refused: its entry {name[:200]!r} {fault}.")


def _read(archive: ZipFile, name: str, entry: ZipInfo) -> bytes:
    if entry.file_size > MAX_FILE:
        raise TooLarge(f"the entry {name!r} is larger than {MAX_FILE // MB} MB")
    # zipfile puts no bound on what the other methods produce from one block.
    if entry.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
        raise Invalid(f"the entry {name!r} is packed with a method other than deflate")
    try:
        with archive.open(entry) as file:
            # Asking for a size keeps an entry that understates its own from being inflated whole.
            return file.read(entry.file_size + 1)
    except _DAMAGE as error:
        raise Invalid(f"the entry {name!r} is corrupt") from error
