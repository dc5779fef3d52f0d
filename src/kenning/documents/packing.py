"""Make a file, a folder or a zip fit to leave this machine: without files of keys, and with its text redacted."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO
from zipfile import ZipFile

from kenning.documents import archives, formats, listing, worker
from kenning.documents.outline import suffix
from kenning.documents.records import Skipped
from kenning.errors import Invalid
from kenning.text.redact import redact

PACKED = (".pdf", ".docx")


@dataclass
class Packer:
    keeps_binaries: bool
    """A skill needs its images. A document that has no text to read need not leave."""
    skipped: list[Skipped] = field(default_factory=list)

    def pack(self, source: Path, name: str, into: IO[bytes]) -> str:
        """Returns the name under which to upload it."""
        if source.is_dir():
            self._zip(listing.listed(source), lambda path: _bytes(source / path), f"{name}/", into)
            return f"{name}.zip"
        if suffix(name) in (".zip", ".skill", ".ovpack"):
            with archives.opened(source) as entries:
                paths = entries if suffix(name) == ".ovpack" else listing.listed_entries(entries)
                self._zip(paths, lambda path: entries[path](), "", into)
            return name
        try:
            if listing.is_secret(name):
                raise Invalid(listing.SECRET)
            name, data = self.cleaned(name, _bytes(source))
        except Invalid as error:
            raise Invalid(f"Nothing could be added from {name}: {error}.") from None
        into.write(data)
        return name

    def cleaned(self, name: str, data: bytes) -> tuple[str, bytes]:
        """With no secret in it, a file keeps its bytes. A PDF or a Word document that has one becomes its text."""
        is_packed = suffix(name) in PACKED
        try:
            text = worker.read(name, data).text if is_packed else formats.text_of(data)
        except Invalid:
            if self.keeps_binaries:
                return name, data
            raise
        if (safe := redact(text)) == text:
            return name, data
        if is_packed:
            return f"{name}.md", safe.encode()
        return name, safe.encode("utf-8" if text.encode(errors="replace") == data else "utf-8-sig", "replace")

    def _zip(self, paths: Iterable[str | Skipped], read: Callable[[str], bytes], top: str, into: IO[bytes]) -> None:
        with ZipFile(into, "w") as archive:
            for path in paths:
                if isinstance(path, Skipped):
                    self.skipped.append(path)
                    continue
                try:
                    name, data = self.cleaned(path, read(path))
                    archive.writestr(top + name, data)
                except (Invalid, OSError) as error:
                    self.skipped.append(Skipped(path, getattr(error, "strerror", None) or str(error)))


def _bytes(path: Path) -> bytes:
    formats.check_size(path.stat().st_size)
    return path.read_bytes()
