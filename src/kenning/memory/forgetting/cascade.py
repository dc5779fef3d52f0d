"""Delete messages, files and versions together with what was distilled from them."""

from collections import defaultdict
from typing import Any

from kenning.memory import addresses, files, places, sessions, tombstones
from kenning.memory.addresses import SCHEME
from kenning.memory.forgetting import needles, rewriting, traces
from kenning.memory.forgetting.needles import Needle
from kenning.memory.forgetting.receipts import Receipt
from kenning.memory.journal import notes
from kenning.records import Kind
from kenning.store import schema
from kenning.store.space import SHARED, Record, Rows

_BATCH = 2000
_COPIES = ("replaced", "undo")  # These versions repeat the text of an earlier one.


def drop_messages(rows: Rows, receipt: Receipt, session_id: int, needle: Needle | None = None, **filters: Any) -> None:
    (name,) = rows.column(schema.sessions, "name", id=session_id)
    while found := rows.all(schema.messages, "", "", _BATCH, session_id=session_id, **filters):
        for row in found:
            said = " ".join(needles.strings([row.text, [[*call.values()][1:] for call in row.tools], row.attachments]))
            receipt.show(f"{name}, {row.role}", said, needle.find(said) if needle else 0)
        ids = [row.id for row in found]
        pieces = rows.column(schema.passages, "id", message_id=ids)
        drop_versions(rows, receipt, rows.column(schema.evidence, "version_id", passage_id=pieces))
        files.drop_passages(rows, pieces)
        rows.delete(schema.messages, id=ids)
        tombstones.bury_messages(rows, name, found)
        notes.drop_summaries(rows, min(row.time for row in found), max(row.time for row in found))
        drop_title(rows, name)  # It may sum up what was forgotten.
        receipt.messages += len(ids)
        receipt.beyond_log(name)
    sessions.recount(rows, session_id)


def drop_title(rows: Rows, session: str) -> None:
    rows.update(schema.sessions, {"title": "", "titled_by": None}, name=session)
    tombstones.bury_title(rows, session)


def drop_from_journal(rows: Rows, receipt: Receipt, doomed: list[Record]) -> None:
    for row in doomed:
        receipt.show(f"the journal, {row.name}", row.text)
    notes.drop(rows, doomed)
    receipt.files += len(doomed)


def drop_session(rows: Rows, receipt: Receipt, session: Record) -> None:
    drop_messages(rows, receipt, session.id)
    rows.delete(schema.commits, session_id=session.id)
    rows.delete(schema.marks, session_id=session.id)
    rows.delete(schema.injections, session=rows.space.identify(session.name))
    rows.delete(schema.sessions, id=session.id)
    rows.delete(schema.gaps, session=session.name)
    receipt.sessions += 1


def drop_files(rows: Rows, receipt: Receipt, ids: list[int]) -> None:
    """Files and directories of one space."""
    names: set[str] = set()
    for start in range(0, len(ids), 100):
        found = rows.all(schema.files, "id path is_dir origin text", id=(some := ids[start : start + 100]))
        for row in found:
            receipt.directories += row.is_dir
            receipt.files += not row.is_dir
            receipt.show(SCHEME + row.path, "a folder" if row.is_dir else row.text)
            names |= {row.origin, SCHEME + row.path, addresses.expand(row.path, rows.space.owner)}
            if row.origin and not rows.count(schema.files, path=addresses.parent(row.path), origin__ne=""):
                receipt.beyond(f"The source that it was added from: {row.origin}")
        if found and rows.space.owner == SHARED:
            receipt.note("What the account shared goes for all of its users.")
        tombstones.bury_files(rows, found)
        pieces = rows.column(schema.passages, "id", file_id=some)
        cited = rows.all(schema.evidence, "version_id file_id", passage_id=pieces)
        files.drop(rows, id=some)
        drop_versions(rows, receipt, [version for version, file in cited if file not in some])
    if names:
        traces.drop_ended_jobs(rows, lambda job: not names.isdisjoint(needles.strings(job)))


def drop_tree(rows: Rows, receipt: Receipt, path: str) -> None:
    holder = places.holder(rows, path)
    below = holder.column(schema.files, "id", "-path", **places.below(path))
    drop_files(holder, receipt, below + holder.column(schema.files, "id", path=path))


def drop_versions(rows: Rows, receipt: Receipt, ids: list[int]) -> None:
    """Each memory falls back to the latest version that is left, or goes if none is."""
    by_file: dict[int, set[int]] = defaultdict(set)
    for id, file_id in rows.all(schema.versions, "id file_id", id=ids):
        by_file[file_id].add(id)
    for file_id, doomed in by_file.items():
        if file := rows.first(schema.files, id=file_id):
            _fall_back(rows, receipt, file, doomed)


def _fall_back(rows: Rows, receipt: Receipt, file: Record, doomed: set[int]) -> None:
    every = rows.all(schema.versions, "", "id", file_id=file.id)
    left = [one for one in every if one.id not in doomed and one.action not in _COPIES]
    if not (standing := [one for one in left if not one.undone]):
        drop_files(rows, receipt, [file.id])
        return
    texts, latest = {one.text for one in left}, standing[-1]
    stale = [one for one in every if one.id in doomed or one.text not in texts]
    gone = [one.id for one in stale if one.action != "replaced"]
    rows.delete(schema.evidence, version_id=gone)
    rows.delete(schema.versions, id=gone)
    rows.update(schema.versions, {"text": latest.text}, id=[one.id for one in stale])
    rows.update(schema.versions, {"action": "add"}, id=standing[0].id)
    tombstones.bury_files(rows, [file])
    if file.text != latest.text:
        rewriting.reword(rows, file, latest.text, latest.time)
    path = rewriting.rename(rows, file, latest.text) if every[0].id in gone else file.path
    receipt.versions += len(gone)
    for one in stale[:1]:
        receipt.show(f"a version of {SCHEME}{file.path}", one.text)
    if file.text != latest.text:
        receipt.note(f"{SCHEME}{path} falls back to an earlier version.")
    else:
        receipt.note(f"{SCHEME}{path} keeps its latest words, which have another source. Check what they repeat.")


def note_sources(rows: Rows, receipt: Receipt, file: Record) -> None:
    """Say which conversations a memory was distilled from."""
    if places.kind(file.path) == Kind.MEMORY:
        cited = rows.column(schema.evidence, "passage_id", file_id=file.id)
        for name in rows.column(schema.sessions, "name", id=rows.column(schema.passages, "session_id", id=cited)):
            receipt.note(f"The conversation that it came from remains: `kenning forget --session {name}` removes it.")
