"""Read a source in a child process, which keeps parsers' work, memory and crashes out of the server."""

import pickle
import subprocess
import tempfile
from collections import deque
from collections.abc import Generator, Iterator, Mapping
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from kenning.documents import formats
from kenning.documents.limits import READ_SECONDS
from kenning.documents.outline import HTML, suffix
from kenning.documents.records import Document, Job, Listed, Skipped, Unchanged
from kenning.errors import Invalid, KenningError, Unavailable
from kenning.home import PYTHON


def contents(
    source: Path, name: str, known: Mapping[str, bytes]
) -> Generator[Listed | Document | Unchanged | Skipped, None, None]:
    """`Listed`, and then one record for each file of a folder, a zip or a single file called `name`.

    A file whose digest is in `known` is not parsed. The child waits while the caller is busy, and ends when
    the generator is closed. A missing source or a refused archive raises before anything is yielded.
    """
    job = Job(source.absolute(), name, dict(known), READ_SECONDS)
    while True:
        with closing(_answers(job)) as answers:
            ahead = deque(_listing(answers, name))
            if not job.after:
                yield Listed(len(ahead))
            for record in answers:
                ahead.popleft()
                yield record
        if ahead:
            job = replace(job, after=ahead.popleft())
            yield Skipped(job.after, f"reading it crashed, or took more than {job.seconds} seconds")
        if not ahead:
            return


def read(name: str, data: bytes) -> Document:
    """Like `formats.read`, but a file that needs a parser is read in a child."""
    if suffix(name) not in (".pdf", ".docx", *HTML):
        return formats.read(name, data)
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, "file")).write_bytes(data)
        *_, found = contents(file, name, {})
    if isinstance(found, Document):
        return found
    raise Invalid(getattr(found, "reason", "it is empty"))


def _listing(answers: Iterator[Any], name: str) -> list[str]:
    first = next(answers, Unavailable(f"The reader stopped before it had listed the files of {name}."))
    if isinstance(first, KenningError):
        raise first
    return list(first)


def _answers(job: Job) -> Generator[Any, None, None]:
    """What one child sends until it finishes or dies. Its input stays open, and closing it ends the child."""
    command = [*PYTHON, "kenning.documents.reader"]
    child = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert child.stdin and child.stdout
    with suppress(EOFError, pickle.UnpicklingError, BrokenPipeError), child:
        try:
            pickle.dump(job, child.stdin)
            child.stdin.flush()
            while True:
                yield pickle.load(child.stdout)
        finally:
            child.kill()
