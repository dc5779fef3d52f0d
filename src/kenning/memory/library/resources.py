"""Adding documents from a file, a folder, a zip, a repository or a URL. It is a job, and changes only what changed."""

import hashlib
import re
import shutil
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import asdict, dataclass, field, replace
from fnmatch import fnmatch
from itertools import chain, count, starmap
from pathlib import Path, PurePosixPath
from typing import Any

from kenning.documents import archives, listing, urls, worker
from kenning.documents.limits import MAX_FILE
from kenning.documents.records import Document, Listed, Skipped, Unchanged
from kenning.errors import Disconnected, Invalid, KenningError, NotFound
from kenning.memory import addresses, files, jobs, places, projects, uploads
from kenning.memory.addresses import SCHEME
from kenning.memory.files import Content
from kenning.memory.jobs import Job
from kenning.memory.projects import Place
from kenning.memory.service import Service
from kenning.memory.uploads import Upload
from kenning.memory.user import Memory
from kenning.records import Kind
from kenning.store import schema
from kenning.store.space import Record, Rows

KIND = "add"
_BATCH_CHARACTERS, _BATCH_SECONDS = 300_000, 0.5
_MOST_NAMED = 200
_SAMPLED, _COMPARED, _PHRASE = 20, 100_000, 10


@dataclass(frozen=True)
class Source:
    location: str
    """A URL, or a path on the server's disk."""
    name: str
    """As the user knows it. A zip's ends in .zip."""
    origin: str
    """What identifies it when it is added again. Empty if nothing does."""
    public_only: bool = True
    scratch: str = field(default_factory=uploads.new_scratch)

    @classmethod
    def of_url(cls, url: str, public_only: bool) -> "Source":
        return cls(url, urls.name_of(url), urls.shown(url), public_only)

    @classmethod
    def of_path(cls, path: Path) -> "Source":
        if not path.exists():
            raise NotFound(f"There is no file or folder at {path}.")
        return cls(str(path), path.name, str(path))

    @classmethod
    def of_upload(cls, upload: Upload, name: str | None, origin: str = "") -> "Source":
        """A client zips a folder under a name of its own, and says what the folder was called."""
        name, suffix = re.split(r"[/\\]", (name or upload.name).rstrip("/\\"))[-1], Path(upload.name).suffix.lower()
        whole = name if name.lower().endswith(suffix) or (suffix != ".zip" and Path(name).suffix) else name + suffix
        return cls(str(upload.path), whole, origin, scratch=upload.scratch)

    def fetched(self, folder: Path) -> tuple[Path, str]:
        """Where it is on this disk, and its name. A URL is brought into the folder."""
        if not urls.is_url(self.location):
            return Path(self.location), self.name
        from kenning.documents import fetch

        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        return fetch.fetched(self.location, folder, self.public_only)

    @property
    def is_upload(self) -> bool:
        return Path(self.location).parent.name == self.scratch

    @property
    def stem(self) -> str:
        keeps_dots = urls.is_url(self.location) or Path(self.location).is_dir()
        return re.sub(r"[\s\x00-\x1f]+", "_", self.name if keeps_dots else Path(self.name).stem).strip(".")[:200] or "_"


@dataclass(frozen=True)
class Options:
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    """Patterns for a path, a file's name or a directory's."""
    tags: tuple[str, ...] = ()
    tag_mode: str = "replace"
    skipped: tuple[tuple[str, str], ...] = ()
    """The paths that an upload's sender left out, each with the reason."""

    def admits(self, path: str) -> bool:
        def matches(patterns: tuple[str, ...]) -> bool:
            names = (path, *path.split("/"), *map(str, PurePosixPath(path).parents))
            return any(fnmatch(name, pattern.strip("/")) for pattern in patterns for name in names)

        return (not self.include or matches(self.include)) and not matches(self.exclude)


def home_for(rows: Rows, place: Place, general: bool) -> str:
    return "~/resources" if general else f"~/peers/{projects.ensure(rows, place).peer}/resources"


def submit(
    service: Service, memory: Memory, source: Source, parent: str, to: str | None = None, options: Options | None = None
) -> tuple[int, str]:
    """Queue the job. Returns its id and the directory that it fills: `to`, or else one in `parent`."""
    try:
        origin = source.origin or f"upload by {memory.space.owner}: {source.name}"
        with memory.space.read() as rows:
            earlier = to or _earlier_root(rows, source, origin, parent)
        with memory.space.write() as rows:
            root = earlier or _new_root(rows, source, parent)
            if places.kind(f"{root}/") != Kind.DOCUMENT:
                raise Invalid(f"Documents go under a resources directory, which {SCHEME}{root} is not.")
            places.scope(rows, f"{root}/_", is_file=True)
            is_new = root not in places.FIXED and not places.holder(rows, root).count(schema.files, path=root)
            if is_new:
                files.make_directory(rows, root, origin=origin)
            files.ensure_directory(rows, root)
            given = asdict(replace(source, origin=origin)) | {"options": asdict(options or Options()), "new": is_new}
            given["replacing"] = bool(to and places.title(root))
            id = jobs.add(rows, KIND, root, given, anywhere=source.is_upload or urls.is_url(source.location))
    except KenningError as error:
        if not isinstance(error, Disconnected):  # The job may have been stored after all.
            uploads.discard(memory.home, memory.space, source.scratch)
        raise
    finally:
        uploads.release(memory.home, memory.space, source.scratch)
    service.jobs.wake(memory, KIND)
    return id, root


def _earlier_root(rows: Rows, source: Source, origin: str, parent: str) -> str | None:
    holder = places.holder(rows, f"{parent}/")
    roots = holder.column(schema.files, "path", "-id", _SAMPLED, parent=parent, origin=origin, is_dir=True)
    return next((str(root) for root in roots if source.origin or _resembles(holder, root, source)), None)


def _new_root(rows: Rows, source: Source, parent: str) -> str:
    """Another source with the same name gets a number, and never replaces the first."""
    names = (addresses.join(parent, source.stem + f"_{number}" * bool(number)) for number in count())
    return next(name for name in names if not places.holder(rows, name).count(schema.files, path=name))


def _resembles(rows: Rows, root: str, upload: Source) -> bool:
    """An upload has only a name. It is a new version if it holds half of the stored files, or of their wording."""
    stored = rows.all(schema.files, "id path digest", "path", is_dir=False, **places.below(root))
    sample = stored[:: 1 + len(stored) // _SAMPLED]
    if not upload.name.lower().endswith(".zip"):
        is_small = (file := Path(upload.location)).stat().st_size <= MAX_FILE
        return len(stored) == 1 and is_small and _is_version(rows, stored[0], file.read_bytes)
    with archives.opened(Path(upload.location)) as entries:
        top = listing.top_folder(entries)
        alike = sum(_is_version(rows, row, entries.get(top + row.path[len(root) + 1 :])) for row in sample)
    return bool(sample) and 2 * alike >= len(sample)


def _is_version(rows: Rows, stored: Record, read: Callable[[], bytes] | None) -> bool:
    def phrases(text: str) -> set[str]:
        plain = " ".join(text[:_COMPARED].split())
        return {plain[at : at + _PHRASE] for at in range(len(plain) - _PHRASE + 1)}

    try:
        if read is None or hashlib.sha256(data := read()).digest() == stored.digest:
            return read is not None
        new = phrases(worker.read(addresses.name(stored.path), data).text)
    except Invalid:
        return False
    old = phrases(rows.column(schema.files, "text", id=stored.id)[0])
    return bool(old) and 2 * len(old & new) >= len(old)


def run(job: Job) -> dict[str, Any]:
    if "asked" in job.input:
        raise Invalid("This home left its team server before that was done. Add it again.")
    try:
        return _Adding(job).run()
    except Disconnected:
        raise
    except (KenningError, OSError):
        with job.memory.space.write() as rows:
            if job.input["new"] and not places.holder(rows, job.subject).count(schema.files, parent=job.subject):
                files.drop_tree(rows, job.subject)
        raise


class _Adding:
    def __init__(self, job: Job) -> None:
        self._job, self._root, self._space = job, job.subject, job.memory.space
        self._source = Source(**{name: job.input[name] for name in Source.__annotations__})
        self._options = Options(**job.input["options"])
        self._counts: Counter[str] = Counter()
        self._skipped: list[Skipped] = []
        self._total = self._removed = 0

    def run(self) -> dict[str, Any]:
        source, name = self._fetch()
        with self._space.read() as rows:
            stored = self._added_before(places.holder(rows, self._root))
        known = {row.path[len(self._root) + 1 :]: row.digest for row in stored}
        absent = set(known)
        with closing(worker.contents(source, name, known)) as found, self._job.memory.embedding.postponed():
            for batch in self._batches(chain(found, starmap(Skipped, self._options.skipped)), absent):
                with self._space.write() as rows:
                    absent -= (obstacles := _in_the_way(absent, [one.path[len(self._root) + 1 :] for one in batch]))
                    self._remove(rows, obstacles)
                    self._counts.update(files.put(rows, batch).values())
                self._job.report(done=self._counts.total() + len(self._skipped), total=self._total)
        if not self._counts:
            reasons = "; ".join(f"{one.path}: {one.reason}".rstrip(".") for one in self._skipped[:3])
            kept = f" What was added before is kept; `kenning forget -r {SCHEME}{self._root}` removes it." * bool(known)
            raise Invalid(f"Nothing could be added from {self._source.name}. {reasons or 'It holds no files'}.{kept}")
        with self._space.write() as rows:
            self._remove(rows, absent)
            if self._options.tags or self._options.tag_mode == "clear":
                files.set_tags(rows, self._root, self._options.tags, self._options.tag_mode, recursive=True)
        counts = {outcome: self._counts[outcome] for outcome in ("created", "updated", "unchanged")}
        skips = {"skipped": len(self._skipped), "skips": [vars(one) for one in self._skipped[:_MOST_NAMED]]}
        return {"source": self._source.name, **counts, "removed": self._removed, **skips}

    def _added_before(self, rows: Rows) -> list[Record]:
        """This source's files; or, where the target was named, any that are not written by hand or a source apart."""
        found = rows.all(schema.files, "path digest origin is_dir", origin__gt="", **places.below(self._root))
        apart = tuple(f"{row.path}/" for row in found if row.is_dir)
        replacing = self._job.input["replacing"]
        return [
            row
            for row in found
            if not row.is_dir and (row.origin == self._source.origin or (replacing and not row.path.startswith(apart)))
        ]

    def _fetch(self) -> tuple[Path, str]:
        if self._source.is_upload:
            return uploads.held(self._job.memory.home, self._space, self._source.scratch).path, self._source.name
        return self._source.fetched(uploads.folder(self._job.memory.home, self._space, self._source.scratch))

    def _batches(
        self, found: Iterator[Listed | Document | Unchanged | Skipped], absent: set[str]
    ) -> Iterator[list[Content]]:
        """What was stored earlier and cannot be read now is kept."""
        batch: list[Content] = []
        size, due = 0, time.monotonic() + _BATCH_SECONDS
        for one in found:
            if isinstance(one, Listed):
                self._total = one.total
            elif not self._options.admits(one.path):
                self._total -= 1
            else:
                absent.discard(one.path)
                if isinstance(one, Skipped) and absent:  # It may be a folder that cannot be read.
                    absent -= {path for path in absent if path.startswith(f"{one.path}/")}
                batch += self._contents(one)
                size += len(one.text) + len(one.original or b"") if isinstance(one, Document) else 0
            if size > _BATCH_CHARACTERS or time.monotonic() > due:
                yield batch
                batch, size, due = [], 0, time.monotonic() + _BATCH_SECONDS
        yield batch

    def _contents(self, one: Document | Unchanged | Skipped) -> list[Content]:
        if isinstance(one, Document):
            try:
                path, source = addresses.join(self._root, one.path), (self._source.origin, one.digest)
                return [Content.of_document(path, one, source=source)]
            except KenningError as error:
                one = Skipped(one.path, str(error))
        if isinstance(one, Skipped):
            self._skipped.append(one)
        else:
            self._counts["unchanged"] += 1
        return []

    def _remove(self, rows: Rows, absent: set[str]) -> None:
        """Files that have left the source, and the directories that this empties."""
        holder, paths = places.holder(rows, self._root), {f"{self._root}/{path}" for path in absent}
        self._removed += len(paths)
        while paths:
            files.drop(holder, path=list(paths))
            parents = {addresses.parent(path) for path in paths} - {self._root}
            paths = {parent for parent in parents if not holder.count(schema.files, parent=parent)}


def _in_the_way(stored: set[str], new: list[str]) -> set[str]:
    """The stored files that have become folders, and those in a folder that has become a file."""
    folders, names = (
        {str(parent) for path in new for parent in PurePosixPath(path).parents},
        tuple(f"{p}/" for p in new),
    )
    return {path for path in stored if path in folders or path.startswith(names)} if new else set()


def summary(root: str, result: dict[str, Any]) -> str:
    words = {"created": "added", "updated": "updated", "unchanged": "unchanged", "removed": "removed"}
    counts = [f"{result[key]:,} {word}" for key, word in (words | {"skipped": "skipped"}).items() if result[key]]
    lines = [f"Skipped {one['path']}: {one['reason']}" for one in result["skips"]]
    lines += [f"…and {result['skipped'] - len(lines):,} more."] * (result["skipped"] > len(lines))
    return "\n".join([*lines, f"Files in {SCHEME}{root}: {', '.join(counts)}."])
