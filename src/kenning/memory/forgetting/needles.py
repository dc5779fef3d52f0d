"""Find a text in what is stored, whatever its letter case, spacing or Unicode form."""

import json
import re
import unicodedata
from collections.abc import Iterator
from typing import Any

from sqlalchemy import Table

from kenning.errors import Invalid, TooLarge
from kenning.store.space import Record, Rows

_SHORTEST, _LONGEST = 4, 10_000
_BATCH = 2000
_INVISIBLE = "\u00ad\u200b\u200c\u200d\u2060\ufeff"
# A word of a spaced script stays whole, or "Anna" would be found in "plan name".
_UNIT = re.compile(r"[a-z0-9\u00c0-\u0dff]+|\S")
_GAP = r"(?:\s|\\[nrt])*"  # Tools often print JSON, escapes and all.
_ESCAPES = re.compile(r"(?:\\u[0-9a-fA-F]{4})+")
ENCODINGS = ("utf-8", "utf-16-le", "utf-16-be", "gb18030", "cp1252")


class Needle:
    def __init__(self, text: str) -> None:
        check_length(text)
        folded = _folded(text)
        self._units = sorted(set(_UNIT.findall(folded)), key=len, reverse=True)[:3]
        self._pattern = re.compile(_GAP.join(map(re.escape, _UNIT.findall(unicodedata.normalize("NFC", folded)))))

    def find(self, text: str) -> int:
        """Roughly where it stands, or -1."""
        folded = _folded(text)
        for unit in self._units:  # Composing is slow, and this spares nearly every text from it.
            if unit not in folded:
                return -1
        match = self._pattern.search(unicodedata.normalize("NFC", folded))
        return match.start() if match else -1

    def is_in(self, value: Any) -> bool:
        """In a text, in bytes, or anywhere in JSON data."""
        return self.find(value) >= 0 if isinstance(value, str) else any(self.find(one) >= 0 for one in strings(value))


def check_length(text: str) -> None:
    if len(text) > _LONGEST:
        raise TooLarge(f"The text may have {_LONGEST:,} characters. Give a distinctive part of it.")
    letters = filter(str.isalnum, unicodedata.normalize("NFKC", text))
    if sum(1 + (unicodedata.east_asian_width(letter) == "W") for letter in letters) < _SHORTEST:
        raise Invalid(
            f"That is so short that it would match nearly everything. Give at least {_SHORTEST} letters or digits, "
            f"or {_SHORTEST // 2} Chinese characters."
        )


def strings(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        value = [*value, *value.values()]
    if isinstance(value, list | tuple):
        for item in value:
            yield from strings(item)
    elif isinstance(value, bytes):
        yield from (value.decode(encoding, "ignore") for encoding in ENCODINGS)
    elif value is not None and not isinstance(value, bool):
        yield str(value)


def every(rows: Rows, table: Table, columns: str, batch: int = _BATCH, **filters: Any) -> Iterator[Record]:
    """Each row, a batch at a time, in the order of the first column, which must be the table's key."""
    key, after = columns.split()[0], 0
    while found := rows.all(table, columns, key, batch, **{f"{key}__gt": after}, **filters):
        yield from found
        after = found[-1][0]


def _folded(text: str) -> str:
    if "\\u" in text:
        text = _ESCAPES.sub(lambda escapes: json.loads(f'"{escapes[0]}"'), text)
    if text.isascii():
        return text.lower()
    for invisible in _INVISIBLE:
        text = text.replace(invisible, "")
    return unicodedata.normalize("NFKD", text).casefold().replace("’", "'")
