"""The hosts whose histories Kenning can read: finding their sources, and reading them."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path

from kenning.errors import Invalid, KenningError, NotFound, Unavailable
from kenning.home import Home
from kenning.hosts import cursor, grok, opencode, pi, workbuddy, zcode
from kenning.hosts.claude_code import log as claude_code
from kenning.hosts.codex import log as codex
from kenning.hosts.dsh import log as dsh
from kenning.hosts.reading.places import Search, find, recording
from kenning.hosts.reading.reader import Batch, Cursor, Reader, Sample, Source

GROUP = "kenning.readers"
# The first to recognise a file has it, and ZCode's database is also one of OpenCode's.
_BUILT_IN: dict[str, Reader] = {
    module.READER.name: module.READER
    for module in (dsh, claude_code, codex, zcode, opencode, pi, workbuddy, cursor, grok)
}
_HISTORY_SUFFIXES = (".jsonl", ".zst", ".zstd", ".db", ".sqlite", ".vscdb")


@dataclass
class Found:
    sources: list[Source] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    """Sentences for the user."""

    @contextmanager
    def noting(self, subject: object) -> Iterator[None]:
        try:
            with _explained(subject):
                yield
        except KenningError as error:
            self.problems.append(str(error))


@contextmanager
def _explained(subject: object) -> Iterator[None]:
    """A reader may be a third party's, and whatever it raises must stop only its own work."""
    try:
        yield
    except KenningError:
        raise
    except FileNotFoundError as error:
        raise NotFound(f"{error.filename or subject} does not exist.") from None
    except OSError as error:
        raise Unavailable(f"{error.filename or subject} cannot be read: {error.strerror or error}.") from None
    except Exception as error:
        raise KenningError(f"{subject} cannot be read: {type(error).__name__}: {error}.") from error


@cache
def _installed() -> tuple[dict[str, Reader], list[str]]:
    found, problems = dict(_BUILT_IN), []
    for entry in entry_points(group=GROUP):
        try:
            reader = entry.load()
            if not isinstance(reader, Reader) or not (reader.name and reader.label and reader.prefix):
                raise TypeError("it is not an instance of Reader with a name, a label and a prefix")
            if any(reader.name == other.name or reader.prefix == other.prefix for other in found.values()):
                raise ValueError("another reader has its name or its prefix")
            found[reader.name] = reader
        except (Exception, SystemExit) as error:  # noqa: BLE001  (a third party's code)
            problems.append(f"The reader {entry.name} ({entry.value}) is left out: {type(error).__name__}: {error}.")
    return found, problems


def readers() -> dict[str, Reader]:
    return dict(_installed()[0])


def host(name: str) -> Reader:
    if reader := _BUILT_IN.get(name) or readers().get(name):
        return reader
    raise Invalid(f"There is no host called {name!r}. The hosts are {', '.join(readers())}.")


def discover(names: Iterable[str] | None = None) -> Found:
    """The sources in the default places of these hosts, or of all."""
    found = Found(problems=list(_installed()[1]))
    for reader in readers().values() if names is None else map(host, names):
        with found.noting(f"The history of {reader.label}"):
            found.sources += map(reader.source, reader.current(list(reader.places())))
    return found


def searches(name: str) -> list[Search]:
    """Where the host's default places are, for watching them."""
    with recording() as found, suppress(KenningError), _explained(name):  # Discovering them reports the trouble.
        list(host(name).places())
    return found


def identify(*paths: Path) -> Found:
    """The sources that these files are or these folders hold, known by their content."""
    found = Found(problems=list(_installed()[1]))
    by_host: dict[str, dict[Path, None]] = {}
    for path in map(Path.absolute, paths):
        before = len(found.problems)
        with found.noting(path):
            written = list(_written(path, found))
            for reader, file in written:
                by_host.setdefault(reader.name, {})[file] = None
            if not written and len(found.problems) == before:
                raise Invalid(f"{path} holds no history of any host that Kenning knows.")
    for name, files in by_host.items():
        with found.noting(f"The history of {host(name).label}"):
            found.sources += map(host(name).source, host(name).current(list(files)))
    return found


def _written(path: Path, found: Found) -> Iterator[tuple[Reader, Path]]:
    # Closing a file drops every lock that the process has on it, so our own database must not be sampled.
    own = f"{Home().path.resolve()}{os.sep}"
    bystanders = {name for reader in readers().values() for name in reader.bystanders}
    for file in find(path, "**/*") if path.is_dir() else [path]:
        with found.noting(file):
            if str(file.resolve()).startswith(own):
                continue
            if reader := _writer(file, found):
                yield reader, file
            elif file == path or (file.suffix in _HISTORY_SUFFIXES and file.name not in bystanders):
                raise Invalid(_stranger(file))


def _writer(file: Path, found: Found) -> Reader | None:
    if file.exists() and not (file.is_file() or file.is_dir()):
        raise Invalid(f"{file} is not a regular file.")
    sample = Sample(file)
    if sample.is_database and not sample.tables:  # This reports a lock once, rather than for each reader.
        return None
    for reader in readers().values():
        with found.noting(f"For the reader {reader.name}, {file}"):
            if reader.recognises(sample):
                return reader
    return None


def _stranger(file: Path) -> str:
    sample = Sample(file)
    if sample.is_database:
        tables = ", ".join(sorted(sample.tables)[:12]) or "none"
        return f"{file} is a database with a schema that Kenning does not know. Its tables: {tables}."
    cause = "its records are not those of any" if sample.records else "it has no line of UTF-8 JSON from any"
    return f"{file} is no history: {cause} host that Kenning knows ({', '.join(readers())})."


def printable(problem: object) -> str:
    """A file's name need not be UTF-8."""
    return str(problem).encode(errors="replace").decode()


def read(source: Source, cursor: Cursor | None = None) -> Iterator[Batch]:
    """What the source holds after the cursor. Raises only `KenningError`; batches given before that stay good."""
    with _explained(source.path):
        held = None
        for batch in host(source.host).batches(source.path, cursor or {}):
            if held:
                yield held
            # Holding back only those that may be the last keeps one batch in memory, not two.
            if not (held := batch if batch.progress >= 1 else None):
                yield batch
        if held:
            yield replace(held, last=True)
