"""One pass that brings the cards and the memories into step.

The table `cards` is a ledger of the texts that each memory has had. A card with one of those is merely behind, and is
rewritten; a card with any other was edited. File times play no part, since git and sync tools change them freely.
"""

import re
from collections import defaultdict
from dataclasses import asdict, dataclass, replace
from pathlib import PurePosixPath
from typing import Any

from kenning.errors import KenningError
from kenning.memory import block, memories, places, projects
from kenning.memory.addresses import SCHEME
from kenning.memory.markdown import cards, notes
from kenning.memory.markdown.card_folder import CardFolder
from kenning.memory.markdown.cards import Card
from kenning.records import GENERAL, UNASSIGNED, Kind, now
from kenning.store import schema
from kenning.store.space import Record, Rows, Space

_REMARKS = {
    "conflict": "The card and the memory had both changed. The card's words won; `kenning history` has the others.",
    "superseded": "The card was edited while its memory was being superseded. The edit is kept, as history.",
    "older": "An older copy of the card came back, and was brought up to date. To go back to it, edit the card again.",
    "forgotten": "A card of a forgotten memory had been edited. It was removed, with the edit.",
}
_REMARKS_SHOWN_MS = 14 * 86_400_000
_COLUMNS = "id path scope text created_at updated_at replaced_by"


@dataclass(frozen=True)
class _Entry:
    """A row of the ledger."""

    key: str
    place: str
    address: str
    texts: list[str]
    revision: int
    remark: str = ""
    remarked_at: int = 0

    def remarking(self, remark: str) -> "_Entry":
        return replace(self, remark=remark, remarked_at=now())

    def at(self, text: str) -> "_Entry":
        """Once the memory has this text, and the card is to be rewritten."""
        texts = self.texts if self.texts[-1:] == [text] else [*self.texts, text]
        return replace(self, texts=texts, revision=len(texts))


def remarks(rows: Rows) -> list[dict[str, Any]]:
    found = rows.all(schema.cards, "key remark remarked_at", "-remarked_at", remarked_at__gt=now() - _REMARKS_SHOWN_MS)
    uris = {key: SCHEME + file.path for key, file in _memories(rows).items()} if found else {}
    return [{"kind": kind, "uri": uris.get(key), "time": time, "message": _REMARKS[kind]} for key, kind, time in found]


def _memories(rows: Rows) -> dict[str, Record]:
    """By their cards' keys. An id alone would not do: a restored backup gives the same one to another memory."""
    return {
        f"m{rows.space.identify(f'card {row.id} {row.created_at}').hex()[:12]}": row
        for row in memories.everything(rows, _COLUMNS)
        if places.kind(row.path) == Kind.MEMORY and cards.plain(row.text)
    }


class Pass:
    def __init__(self, space: Space, folder: CardFolder) -> None:
        self._space, self._folder = space, folder
        self._found = folder.scan()
        with space.read() as rows:
            self._memories = _memories(rows)
            columns = "key place address texts revision remark remarked_at"
            self._ledger = {row.key: _Entry(*row) for row in rows.all(schema.cards, columns)}
            self._projects = projects.names(rows)
        self._keys = {file.id: key for key, file in self._memories.items()}
        self._folders = self._name_folders()
        self._writes: dict[str, bytes] = {}
        self._removals: list[str] = []
        self.problems: dict[str, str] = {}
        """By the name of the file."""
        self.count = len(self._memories)

    def run(self) -> None:
        changed = []
        copies = self._copies()
        for key in {**self._ledger, **self._memories}:
            entry, names = self._ledger.get(key), copies.get(key, [])
            after = self._keep(key, entry, names) if key in self._memories else entry and self._forget(entry, names)
            if after and after != entry:
                changed.append(after)
        if changed:  # Before the cards, so that a crash leaves none that the ledger does not know.
            with self._space.write() as rows:
                rows.delete(schema.cards, key=[entry.key for entry in changed])
                rows.put(schema.cards, list(map(asdict, changed)))
        for name in (*self._writes, *self._removals):
            try:
                self._folder.write(name, self._writes[name]) if name in self._writes else self._folder.remove(name)
            except OSError as error:
                self.problems[name] = (
                    f"it cannot be {'written' if name in self._writes else 'removed'} ({error.strerror})"
                )

    def _hash(self, text: str) -> str:
        return self._space.identify(f"card {text}").hex()[:16]

    def _place(self, name: str) -> str:
        return self._hash(name if name.isprintable() else notes.printable(name))

    def _copies(self) -> dict[str, list[str]]:
        """The files of each card. One that has lost its key, as an emptied one has, is known by where it is."""
        copies, by_place = defaultdict(list), {entry.place: key for key, entry in self._ledger.items()}
        for name, card in sorted(self._found.items()):
            if card.key in self._ledger or card.key in self._memories:
                copies[card.key].append(name)
        for name, card in self._found.items():
            is_stray = card.key not in self._ledger and card.key not in self._memories
            if is_stray and (key := by_place.get(self._place(name))) and key not in copies:
                copies[key].append(name)
            elif is_stray and card.key:
                self.problems[name] = (
                    "no stored memory has this card, as after a restore. Remember its text, or delete it"
                )
        return copies

    def _forget(self, entry: _Entry, names: list[str]) -> _Entry:
        self._removals += names
        was_edited = any(self._hash(self._found[name].text) not in entry.texts for name in names)
        entry = replace(entry, place="", remark="", remarked_at=0) if entry.place else entry
        return entry.remarking("forgotten") if was_edited else entry

    def _keep(self, key: str, entry: _Entry | None, names: list[str]) -> _Entry:
        file = self._memories[key]
        text = cards.plain(file.text)
        entry = entry or _Entry(key, "", self._hash(file.path), [self._hash(text)], 1)
        if not names:
            return self._write(entry, file, self._new_name(key, file), Card())
        name = next((one for one in names if self._place(one) == entry.place), names[0]) if names[1:] else names[0]
        self.problems |= {other: f"it is a second copy of {name}, and is not read" for other in names if other != name}
        card, place = self._found[name], self._place(name)
        entry = entry if entry.place == place else replace(entry, place=place)
        # A memory about git may itself quote a merge conflict.
        is_damaged = card.problem and self._hash(card.text) not in entry.texts
        if problem := card.problem if is_damaged else "" if card.key == key else "it has lost its kenning-id":
            self.problems[name] = f"{problem}. Mend it, or delete it to get a fresh card"
            return entry
        if card.text == text:
            is_behind = card.revision < entry.revision or entry.address != self._hash(file.path)
            if is_behind or card.superseded_by != self._successor(file):
                return self._write(entry, file, name, card)
            return (
                entry if entry.texts[-1] == (held := self._hash(text)) else replace(entry, texts=[*entry.texts, held])
            )
        return self._differing(entry, file, name, card)

    def _differing(self, entry: _Entry, file: Record, name: str, card: Card) -> _Entry:
        held, text = self._hash(card.text), cards.plain(file.text)
        # Whoever types an earlier text into the very latest card means to go back to it.
        is_latest = card.revision == len(entry.texts) and entry.texts[-1] == self._hash(text)
        if held in entry.texts and not is_latest:
            return self._write(entry if held == entry.texts[-1] else entry.remarking("older"), file, name, card)
        if cards.is_cut_short(card, text):
            self.problems[name] = "it seems half-written. If you shortened it, end it with a line break"
            return entry
        try:
            before, after = self._edit(file, card.text)
        except KenningError as error:
            self.problems[name] = f"its edit was not taken. {str(error).rstrip('.')}"
            return entry
        replaced = self._hash(cards.plain(before.text))
        if replaced != entry.texts[-1] or 0 < card.revision < entry.revision:
            entry = replace(entry.remarking("conflict"), texts=entry.at(replaced).texts)
        elif after.replaced_by and not card.superseded_by:
            entry = entry.remarking("superseded")
        entry = replace(entry, texts=[*entry.texts, held])
        # The card may be open in an editor, so it is left alone unless it has something new to say.
        is_right = (card.text, card.superseded_by) == (cards.plain(after.text), self._successor(after))
        return entry if is_right and card.revision >= entry.revision else self._write(entry, after, name, card)

    def _edit(self, file: Record, text: str) -> tuple[Record, Record]:
        with self._space.write() as rows:
            before = memories.get(rows, file.path)  # It may have changed, or gone, since the pass began.
            return before, memories.edit(rows, before, text)

    def _write(self, entry: _Entry, file: Record, name: str, old: Card) -> _Entry:
        text, address, before = cards.plain(file.text), self._hash(file.path), name
        # A memory's address changes when words are struck from it, and a name that we gave would still show them.
        if entry.address != address and old.key and name.endswith(f"-{entry.key[1:7]}.md"):
            name = str(PurePosixPath(name).with_name(PurePosixPath(self._new_name(entry.key, file)).name))
        entry = replace(entry.at(self._hash(text)), place=self._place(name), address=address)
        fields: dict[str, str | int] = {
            "id": entry.key,
            "revision": entry.revision,
            "address": SCHEME + file.path,
            "project": self._projects.get(file.scope, ""),
            "kind": _kind(file),
            "date": block.day(file.updated_at),
            "superseded-by": self._successor(file),
        }
        if name in self._found and not (old.key and name == before):
            self.problems[name] = "it has the name that a card needs. Move it away"
            return replace(entry, place="")
        self._writes[name] = cards.render(fields, text, old)
        self._removals += [before] * (name != before)
        return entry

    def _successor(self, file: Record) -> str:
        """By its key, since its name would tell of it after it is forgotten."""
        return self._keys.get(file.replaced_by, "a forgotten memory") if file.replaced_by else ""

    def _new_name(self, key: str, file: Record) -> str:
        title = re.sub(r"(?:-[0-9a-f]{8})?\.md$", "", file.path.rpartition("/")[2])
        folder = self._folders.get(file.scope, self._folders[UNASSIGNED])
        return f"{folder}/{cards.safe_name(_kind(file))}/{cards.safe_name(title)}-{key[1:7]}.md"

    def _name_folders(self) -> dict[int, str]:
        """Of two projects with one name, the older has it plain."""
        folders = {GENERAL: "general", UNASSIGNED: "no-project"}
        for id, name in self._projects.items():
            name = cards.safe_name(name)
            folders[id] = f"{name}_{id}" if name in folders.values() else name
        return folders


def _kind(file: Record) -> str:
    folder, is_nested, _ = places.title(file.path).partition("/")
    return folder if is_nested else "notes"
