"""Strike secrets out of what is already stored, and keep the rest."""

from kenning.memory import addresses, places, sessions, tombstones
from kenning.memory.addresses import SCHEME
from kenning.memory.forgetting import forget_text, needles, rewriting, traces
from kenning.memory.forgetting.needles import every
from kenning.memory.forgetting.receipts import Receipt
from kenning.memory.forgetting.rewriting import Piece
from kenning.memory.forgetting.strikers import Patterns
from kenning.records import Kind, ToolCall
from kenning.store import schema
from kenning.store.space import Record, Rows
from kenning.text.redact import MARK
from kenning.text.speech import spoken
from kenning.text.split import split

_FILE = "id path text summary tags origin named"
_CUT_TITLE = 200


def strike(rows: Rows, striker: Patterns, shared: bool) -> Receipt:
    receipt, holding = Receipt(), sorted(set(forget_text.messages_holding(rows, striker.is_in)))
    sources = set(rows.column(schema.passages, "id", message_id=holding))
    # Quotations come first, so that each is found again in its passage's new words.
    for id, passage_id, quote in every(rows, schema.evidence, "id passage_id quote"):
        if (struck := striker.opening(quote) if passage_id in sources else striker.text(quote)) != quote:
            rows.update(schema.evidence, {"quote": struck}, id=id)
    for id in holding:
        _message(rows, receipt, rows.all(schema.messages, id=id)[0], striker)
    for id, name, title in rows.all(schema.sessions, "id name title", title__ne=""):
        if (struck := striker.opening(title) if len(title) >= _CUT_TITLE else striker.text(title)) != title:
            rows.update(schema.sessions, {"title": struck}, id=id)
            tombstones.bury_title(rows, name)
            receipt.traces += 1
    _journal(rows, receipt, striker)
    _versions(rows, receipt, striker)
    for part in rows.both if shared else [rows]:
        for id in part.column(schema.files, "id", "path"):
            _file(part, receipt, part.all(schema.files, id=id)[0], striker)
    if not shared and any(_holds(rows.shared, file, striker) for file in every(rows.shared, schema.files, _FILE, 100)):
        receipt.beyond(forget_text.SHARED_HINT)
    if striker.alters_documents:
        traces.clear_rows(rows, receipt, striker.is_in)
        traces.name_the_rest(rows, receipt, striker.is_in)
    return receipt


def _message(rows: Rows, receipt: Receipt, message: Record, striker: Patterns) -> None:
    text, attachments = striker.text(message.text), striker.data(message.attachments)
    tools = [call | {key: striker.data(call[key]) for key in ("name", "input", "output")} for call in message.tools]
    rows.update(schema.messages, {"text": text, "tools": tools, "attachments": attachments}, id=message.id)
    (name,) = rows.column(schema.sessions, "name", id=message.session_id)
    tombstones.bury_messages(rows, name, [message])
    _repiece(rows, message, split(spoken(text)), [sessions.describe(ToolCall(**call)) for call in tools])
    receipt.messages += 1
    receipt.beyond_log(name)
    _show(receipt, f"{name}, {message.role}", " ".join(needles.strings([text, tools, attachments])), striker)


def _repiece(rows: Rows, message: Record, speech: list[str], calls: list[str]) -> None:
    old = rows.all(schema.passages, "", "id", message_id=message.id)
    said, ran = ([row for row in old if (row.kind == Kind.TOOL) == is_tool] for is_tool in (False, True))
    new = [_piece(said[min(n, len(said) - 1)], text) | {"part": n} for n, text in enumerate(speech) if said]
    new += [_piece(row, text) for row, text in zip(ran, calls, strict=False)]
    if [row.text for row in old] != [piece["text"] for piece in new]:
        # Passages of one moment are ordered by id, so those that follow are renewed too.
        moment = {"session_id": message.session_id, "time": message.time}
        later = rows.all(schema.passages, "", "id", message_id__gt=message.id, **moment)
        rewriting.replace_passages(rows, old + later, new + [row._asdict() for row in later])


def _piece(row: Record, text: str, label: str | None = None) -> Piece:
    is_same = (row.text, row.label) == (text, label)
    return dict(row._asdict(), text=text, label=label, id=row.id if is_same else None)


def _journal(rows: Rows, receipt: Receipt, striker: Patterns) -> None:
    """A summary that is being written may have been shown the secret, so its answer is not kept."""
    for id, name, text in every(rows, schema.journal, "id name text"):
        if (struck := striker.text(text)) != text:
            rows.update(schema.journal, {"text": struck}, id=id)
            receipt.files += 1
            _show(receipt, f"the journal, {name}", struck, striker)
    if receipt.counts():
        rows.update(
            schema.journal, {"state": "failed", "task": {"error": "a secret was struck out meanwhile"}}, state="running"
        )


def _versions(rows: Rows, receipt: Receipt, striker: Patterns) -> None:
    for id, file_id, text in every(rows, schema.versions, "id file_id text"):
        if (struck := striker.text(text)) != text:
            rows.update(schema.versions, {"text": struck}, id=id)
            receipt.versions += 1
            if not rows.count(schema.versions, file_id=file_id, id__lt=id):
                tombstones.bury_files(rows, [file := rows.all(schema.files, id=file_id)[0]])
                rewriting.rename(rows, file, striker.text(file.text))


def _holds(rows: Rows, file: Record, striker: Patterns) -> bool:
    words = [file.summary, rows.all(schema.passages, "label text", file_id=file.id)]
    if striker.alters_documents:
        words += [places.title(file.path), file.tags, file.origin, file.named]
        words += rows.column(schema.originals, "data", file_id=file.id)
    return striker.is_in([words, file.text * (striker.alters_documents or places.kind(file.path) == Kind.MEMORY)])


def _file(rows: Rows, receipt: Receipt, file: Record, striker: Patterns) -> None:
    if not _holds(rows, file, striker):
        return
    tombstones.bury_files(rows, [file])
    text, path = striker.text(file.text), file.path
    if striker.alters_documents:
        about = {name: striker.data(getattr(file, name)) for name in ("tags", "origin", "named")}
        rows.update(schema.files, about, id=file.id)
        if (title := places.title(path)) != path and striker.is_in(title):
            path = rewriting.move(rows, file, path.removesuffix(title) + striker.text(title))
    if places.kind(path) != Kind.MEMORY or file.is_dir:
        _document(rows, receipt, file, striker)
    elif text != file.text:
        rewriting.reword(rows, file, text, file.updated_at)
        path = rewriting.rename(rows, file._replace(path=path, parent=addresses.parent(path)), text)
    receipt.directories += file.is_dir
    receipt.files += not file.is_dir
    _show(receipt, SCHEME + path, text, striker)
    if file.origin:
        receipt.beyond(f"The source that it was added from: {striker.text(file.origin)}")


def _document(rows: Rows, receipt: Receipt, file: Record, striker: Patterns) -> None:
    old = rows.all(schema.passages, "", "id", file_id=file.id)
    texts = striker.run([row.text for row in old])
    new = [_piece(row, text, row.label and striker.text(row.label)) for row, text in zip(old, texts, strict=True)]
    if not all(piece["id"] for piece in new):
        rewriting.replace_passages(rows, old, new)
    rows.update(schema.files, {"summary": striker.opening(file.summary)}, id=file.id)
    original = next(iter(rows.column(schema.originals, "data", file_id=file.id)), None)
    if not (striker.alters_documents and striker.is_in([file.text, original])):
        return
    text, data = striker.text(file.text), original and striker.original(original)
    rows.update(schema.files, {"text": text, "size": len(data or text.encode())}, id=file.id)
    if data:
        rows.update(schema.originals, {"data": data}, file_id=file.id)
    elif original:
        rows.delete(schema.originals, file_id=file.id)
        receipt.note(f"{SCHEME}{striker.text(file.path)} keeps only its text: its bytes cannot be edited.")


def _show(receipt: Receipt, what: str, text: str, striker: Patterns) -> None:
    receipt.show(striker.text(what), text := striker.text(text), text.find(MARK))
