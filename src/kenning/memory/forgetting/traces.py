"""Words outside messages and files: in jobs, uploads and logs, and in what the user has to remove."""

import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from kenning.memory import jobs, uploads
from kenning.memory.forgetting.receipts import Receipt
from kenning.memory.user import Memory
from kenning.store import schema
from kenning.store.space import Rows

Holds = Callable[[Any], bool]
"""Whether a text, some bytes or JSON data hold the words."""
_JOB = "id subject input progress result error"
_CHUNK, _OVERLAP = 1 << 22, 1 << 16


def drop_ended_jobs(rows: Rows, holds: Holds) -> int:
    ended = rows.all(schema.jobs, _JOB, status=jobs.ENDED)
    rows.delete(schema.jobs, id=(ids := [job.id for job in ended if holds(job[1:])]))
    return len(ids)


def clear_rows(rows: Rows, receipt: Receipt, holds: Holds) -> None:
    """A job that is under way is cancelled."""
    receipt.traces += drop_ended_jobs(rows, holds)
    running = [job.id for job in rows.all(schema.jobs, _JOB, status=jobs.OPEN) if holds(job[1:])]
    blank = {"status": "cancelled", "subject": "", "input": {}, "progress": {}, "result": {}, "error": ""}
    rows.update(schema.jobs, blank, id=running)
    failed = [id for id, error in rows.all(schema.commits, "id error", error__ne="") if holds(error)]
    rows.update(schema.commits, {"error": "The reason was forgotten."}, id=failed)
    rows.delete(schema.gaps, id=(gaps := [gap.id for gap in rows.all(schema.gaps, "id session") if holds(gap.session)]))
    receipt.traces += len(running) + len(failed) + len(gaps)


def clear_files(memory: Memory, receipt: Receipt, holds: Holds, with_logs: bool, dry_run: bool) -> None:
    for scratch in uploads.waiting(memory.home, memory.space):
        if any(map(holds, _uploaded(memory, scratch))):
            receipt.traces += 1
            if not dry_run:
                uploads.discard(memory.home, memory.space, scratch)
    for log in memory.home.path.glob("*.log*") if with_logs else ():
        lines = log.read_bytes().splitlines(keepends=True)
        kept = [line for line in lines if not holds(line.decode(errors="replace"))]
        receipt.traces += len(lines) - len(kept)
        if kept != lines and not dry_run:
            log.write_bytes(b"".join(kept))  # In place: the server holds it open.


def name_the_rest(rows: Rows, receipt: Receipt, holds: Holds) -> None:
    """What holds the words and is not changed. They are not repeated, since they may be a secret."""
    if holds(rows.all(schema.projects, "name peer")) or holds(rows.all(schema.checkouts, "root origin")):
        receipt.beyond("A project's name, path or remote. `kenning forget --project` removes the project.")
    if holds(rows.all(schema.sessions, "name parent")):
        receipt.beyond("A session's id. `kenning forget --session` removes the session.")
    name_bookmarks(rows, receipt, lambda cursor: holds(list(_places(cursor))))
    for pin in map(Path, rows.column(schema.pins, "path")):
        if holds(str(pin)):
            receipt.beyond("The path of a pinned file.")
        for path in pin.rglob("*.md") if pin.is_dir() else [pin]:
            if not holds(str(path)) and any(map(holds, _chunks(path))):
                receipt.beyond(f"The pinned file {path}, which is yours to edit.")


def name_bookmarks(rows: Rows, receipt: Receipt, holds: Holds) -> None:
    """Deleting one would not help: the log would be read again, and the bookmark written again."""
    if any(holds(json.loads(cursor)) for cursor in rows.column(schema.bookmarks, "cursor")):
        receipt.beyond("The folder and remote that an agent's log names, which stay in the bookmark for that log.")


def _places(cursor: dict[str, Any]) -> Iterator[Any]:
    if isinstance(session := cursor.get("session"), dict):
        yield from (session.get("cwd"), session.get("origin"))


def _uploaded(memory: Memory, scratch: str) -> Iterator[bytes | str]:
    for path in uploads.folder(memory.home, memory.space, scratch).rglob("*"):
        yield from _chunks(path)
    chunk = b""
    for row in uploads.parts(memory.space, scratch):
        yield from (row.name, chunk := chunk[-_OVERLAP:] + row.data)


def _chunks(path: Path) -> Iterator[bytes]:
    with suppress(OSError), path.open("rb") as file:
        chunk = b""
        while more := file.read(_CHUNK):
            yield (chunk := chunk[-_OVERLAP:] + more)
