"""Storing claims: each adds a memory, merges into one, or replaces one. It works on what is stored now."""

from dataclasses import replace

from kenning.distil import support
from kenning.distil.claims import Claim
from kenning.memory import memories, projects
from kenning.memory.files import Content
from kenning.records import GENERAL, Kind
from kenning.store import schema
from kenning.store.space import Record, Rows


class Keeper:
    def __init__(self, rows: Rows, commit_id: int, scope: int, shown: list[int]) -> None:
        """`shown` are the memories that the model saw, and the only ones that it may name."""
        self._rows, self._commit_id, self._known = rows, commit_id, list(shown)
        self._folder = f"~/peers/{projects.of_scope(rows, scope).peer}/memories"

    def keep(self, claim: Claim) -> None:
        known = {row.id: row for row in self._rows.all(schema.files, id=self._known)}
        twin = next((row for row in known.values() if not row.replaced_by and _says_the_same(claim, row)), None)
        alike = (row for row in known.values() if support.units(row.text) == support.units(claim.item.text))
        named = known.get(claim.item.same_as or 0) or next(alike, None)
        if twin or (named and self._only_repeats(claim, named)):
            file = self._confirm(claim, twin or named)
        elif named and self._merges(claim, named):
            file = self._write(claim, named.path, " ".join(claim.item.text.split()), "merge", named.updated_at)
        else:
            file = self._add(claim)
        if (old := known.get(claim.item.replaces or 0)) and old.id != file.id:
            self._settle(claim, file, old)

    def _only_repeats(self, claim: Claim, old: Record) -> bool:
        said_again = (
            support.share_in(claim.item.text, old.text) == 1 and support.share_in(old.text, claim.source) >= 0.3
        )
        return said_again and support.agree(claim.source, old.text) and not old.replaced_by

    def _merges(self, claim: Claim, old: Record) -> bool:
        """Nothing of the old text may go, and the user's own words are never rewritten."""
        text = claim.item.text
        if old.replaced_by or memories.is_the_users(self._rows, old) or (old.scope == GENERAL) > claim.general:
            return False
        return support.share_in(old.text, text) == 1 and support.is_faithful(text, f"{old.text} {claim.source}")

    def _add(self, claim: Claim) -> Record:
        folder = "~/memories/preferences" if claim.general else f"{self._folder}/{claim.kind}s"
        path = memories.path_for(self._rows, folder, claim.text)
        if taken := self._rows.first(schema.files, path=path):
            if not taken.replaced_by:
                return self._confirm(claim, taken)
            path = f"{path.removesuffix('.md')}-{claim.cited[0].passage.id}.md"  # It was true once, and is said again.
        return self._write(claim, path, claim.text, "add")

    def _confirm(self, claim: Claim, file: Record) -> Record:
        """More evidence, and the same words. An assistant that repeats a memory is no evidence for it."""
        cited = set(self._rows.column(schema.evidence, "passage_id", file_id=file.id))
        if not claim.by_user or cited.issuperset(one.passage.id for one in claim.cited):
            return file
        return self._write(claim, file.path, file.text, "merge", file.updated_at)

    def _write(self, claim: Claim, path: str, text: str, action: str, not_before: int = 0) -> Record:
        content = replace(Content.of(path, text, max(claim.time, not_before)), change=(action, self._commit_id))
        file = memories.write(self._rows, content)
        if file.scope != GENERAL and not memories.is_the_users(self._rows, file):
            self._rows.update(schema.passages, {"restates": True}, file_id=file.id)
        (version,) = self._rows.column(schema.versions, "id", "-id", 1, file_id=file.id)
        cited = [{"passage_id": one.passage.id, "quote": one.sentence} for one in claim.cited]
        self._rows.add_all(schema.evidence, [one | {"file_id": file.id, "version_id": version} for one in cited])
        self._known.append(file.id)
        return file

    def _settle(self, claim: Claim, new: Record, old: Record) -> None:
        """Of two that conflict, the later event wins, whichever was stored first."""
        related = support.share_in(old.text, claim.text, claim.source) >= 0.25
        if not related or old.replaced_by or new.replaced_by or support.only_adds(claim.source):
            return
        if new.updated_at < old.updated_at:
            memories.supersede(self._rows, new, old, self._commit_id)
        elif (old.scope == GENERAL) <= claim.general and (claim.by_user or not self._rests_on_the_user(old)):
            memories.supersede(self._rows, old, new, self._commit_id)

    def _rests_on_the_user(self, file: Record) -> bool:
        cited = self._rows.column(schema.evidence, "passage_id", file_id=file.id)
        return memories.is_the_users(self._rows, file) or bool(
            self._rows.count(schema.passages, id=cited, kind=Kind.USER)
        )


def _says_the_same(claim: Claim, file: Record) -> bool:
    return support.units(claim.text) == support.units(file.text) and support.marks(claim.text) == support.marks(
        file.text
    )
