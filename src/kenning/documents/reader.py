"""The child process of `worker`: it takes a job, and sends the sorted paths and then a record for each."""

import faulthandler
import hashlib
import os
import pickle
import re
import sys
import threading
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

from kenning.documents import archives, formats, listing
from kenning.documents.decoding import decoded
from kenning.documents.limits import MAX_FILE, MAX_READER_MEMORY
from kenning.documents.outline import suffix
from kenning.documents.records import Document, Job, Skipped, Unchanged
from kenning.errors import Invalid, KenningError, NotFound

# Low enough to give way to recall, and not so low that a busy machine starves the reader.
_NICENESS = 2
_KEY_FILE = re.compile(rb'(?:\A\s*|"private_key": ?")-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY')

# For each path, what loads its bytes, or the reason to skip it.
_Plan = dict[str, Callable[[], bytes] | str]


def main() -> None:
    job: Job = pickle.load(sys.stdin.buffer)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    _restrain()
    with os.fdopen(os.dup(1), "wb") as parent:
        os.dup2(2, 1)  # Whatever a parser prints must stay out of the answers.
        # This watchdog needs no interpreter lock, so it also ends a parser that is stuck in C.
        faulthandler.dump_traceback_later(job.seconds, exit=True)
        for answer in _answers(job):
            faulthandler.cancel_dump_traceback_later()
            pickle.dump(answer, parent)
            parent.flush()
            faulthandler.dump_traceback_later(job.seconds, exit=True)


def _end_with_parent() -> None:
    os.read(0, 1)
    os._exit(0)


def _restrain() -> None:
    if sys.platform != "win32":
        import resource

        with suppress(OSError, ValueError):  # macOS refuses the second, and so does a lower limit already in force.
            os.nice(_NICENESS)
            resource.setrlimit(resource.RLIMIT_DATA, (MAX_READER_MEMORY, MAX_READER_MEMORY))


def _answers(job: Job) -> Iterator[object]:
    with ExitStack() as stack:
        try:
            plan = _plan(job, stack)
        except KenningError as error:
            yield error
            return
        paths = sorted(path for path in plan if path > job.after)
        yield paths
        for path in paths:
            step = plan[path]
            yield Skipped(path, step) if isinstance(step, str) else _record(path, step, job.known.get(path))


def _plan(job: Job, stack: ExitStack) -> _Plan:
    try:
        is_folder, is_file = job.source.is_dir(), job.source.is_file()
    except OSError as error:
        raise Invalid(f"{job.name} cannot be read ({error.strerror}).") from error
    if is_folder:
        return _planned(listing.listed(job.source), lambda path: _load(job.source / path))
    if not is_file:
        raise NotFound(f"There is no file or folder {job.name}.")
    if suffix(job.name) != ".zip":
        return {_normal(job.name): partial(_load, job.source)}
    entries = stack.enter_context(archives.opened(job.source))
    top = listing.top_folder(entries)
    return _planned(listing.listed_entries(entries), lambda path: entries[path](), top)


def _planned(found: Iterable[str | Skipped], load: Callable[[str], bytes], top: str = "") -> _Plan:
    plan: _Plan = {}
    for one in found:
        path = _normal(one.path if isinstance(one, Skipped) else one).removeprefix(top)
        if path in plan:
            plan[path] = "several files have this name, in different Unicode spellings"
        else:
            plan[path] = one.reason if isinstance(one, Skipped) else partial(_unless_key, load, one)
    return plan


def _normal(path: str) -> str:
    """A name that is not valid on this system, as from an old Windows zip, is read as any other bytes are."""
    return unicodedata.normalize(
        "NFC", re.sub("[^/]*[\udc80-\udcff][^/]*", lambda name: decoded(os.fsencode(name[0])), path)
    )


def _load(path: Path) -> bytes:
    formats.check_size(path.stat().st_size)
    with path.open("rb") as file:
        return file.read(MAX_FILE + 1)


def _unless_key(load: Callable[[str], bytes], path: str) -> bytes:
    """A key file can have any name."""
    if _KEY_FILE.search((data := load(path))[:1000]):
        raise Invalid(listing.SECRET)
    return data


def _record(path: str, load: Callable[[], bytes], digest: bytes | None) -> Document | Unchanged | Skipped:
    try:
        data = load()
        return Unchanged(path) if digest and digest == hashlib.sha256(data).digest() else formats.read(path, data)
    except KenningError as error:
        return Skipped(path, str(error))
    except OSError as error:
        return Skipped(path, f"it cannot be read ({error.strerror})")


if __name__ == "__main__":
    main()
