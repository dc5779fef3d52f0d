"""Delete everything that holds a text, in every project."""

from collections import defaultdict
from collections.abc import Iterator

from kenning.memory import places, tombstones
from kenning.memory.forgetting import cascade, traces
from kenning.memory.forgetting.needles import Needle, every
from kenning.memory.forgetting.receipts import Receipt
from kenning.records import Kind
from kenning.store import schema
from kenning.store.space import Record, Rows

SHARED_HINT = "What the account shares holds it too. Add --shared to reach that, for all of its users."


def delete(rows: Rows, needle: Needle, shared: bool) -> Receipt:
    receipt, by_session = Receipt(), defaultdict(list)
    for id, session_id in rows.all(
        schema.messages, "id session_id", id=list(set(messages_holding(rows, needle.is_in)))
    ):
        by_session[session_id].append(id)
    for session_id, ids in by_session.items():
        cascade.drop_messages(rows, receipt, session_id, needle, id=ids)
    for name, title in rows.all(schema.sessions, "name title", title__ne=""):
        if needle.is_in(title):
            cascade.drop_title(rows, name)
            receipt.traces += 1
    cascade.drop_from_journal(rows, receipt, [row for row in rows.all(schema.journal) if needle.is_in(row.text)])
    doomed = [id for id, text in every(rows, schema.versions, "id text") if needle.is_in(text)]
    doomed += [row.version_id for row in every(rows, schema.evidence, "id version_id quote") if needle.is_in(row.quote)]
    cascade.drop_versions(rows, receipt, doomed)
    for part in rows.both if shared else [rows]:
        _drop_files(part, receipt, needle)
    if not shared and (
        any(_files_holding(rows.shared, needle)) or needle.is_in(rows.shared.all(schema.files, "summary tags origin"))
    ):
        receipt.beyond(SHARED_HINT)
    traces.clear_rows(rows, receipt, needle.is_in)
    traces.name_the_rest(rows, receipt, needle.is_in)
    return receipt


def messages_holding(rows: Rows, holds: traces.Holds) -> Iterator[int]:
    """Their ids, some more than once. Most have no JSON, and decoding it would take longer than all the rest."""
    yield from (id for id, text in every(rows, schema.messages, "id text") if holds(text))
    for id, tools in every(rows, schema.messages, "id tools", tools__ne="[]"):
        if holds([[call["name"], call["input"], call["output"]] for call in tools]):
            yield id
    yield from (id for id, data in every(rows, schema.messages, "id attachments", attachments__ne="[]") if holds(data))


def _drop_files(rows: Rows, receipt: Receipt, needle: Needle) -> None:
    for path in rows.column(schema.files, "path", "path", id=list(set(_files_holding(rows, needle)))):
        if places.kind(path) != Kind.MEMORY:
            receipt.note("A document that holds the text, or whose name or folder does, goes whole.")
        cascade.drop_tree(rows, receipt, path)
    for row in every(rows, schema.files, "id path summary tags origin named text", 100):
        if blanks := _blanks(row, needle):
            rows.update(schema.files, blanks, id=row.id)
            tombstones.bury_files(rows, [row])
            receipt.traces += len(blanks)


def _files_holding(rows: Rows, needle: Needle) -> Iterator[int]:
    for id, path, text in every(rows, schema.files, "id path text", 100):
        # What comes before the title is Kenning's own layout, and the project's name.
        name = title if (title := places.title(path)) != path else ""
        if needle.is_in([text, name, name.replace("-", " ").replace("_", " ")]):
            yield id
    labelled = every(rows, schema.passages, "id file_id label text", label__ne="")
    yield from (row.file_id for row in labelled if needle.is_in(row.label) or needle.is_in(row.text))
    yield from (id for id, data in every(rows, schema.originals, "file_id data", 4) if needle.is_in(data))


def _blanks(file: Record, needle: Needle) -> dict[str, object]:
    empty = {"summary": "", "origin": None, "named": None, "tags": [tag for tag in file.tags if not needle.is_in(tag)]}
    return {name: blank for name, blank in empty.items() if needle.is_in(getattr(file, name))}
