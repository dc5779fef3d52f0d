"""The small files in which Kenning notes what it did."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import TypeVar

from kenning.errors import Invalid
from kenning.home import write_private
from kenning.hosts.edits import read_table

Entry = TypeVar("Entry")


def load(path: Path, kind: type[Entry]) -> list[Entry]:
    try:
        entries = read_table(path).get("entries", [])
        if all(isinstance(value, str | bool) for entry in entries for value in entry.values()):
            return [kind(**entry) for entry in entries]
    except (Invalid, TypeError, AttributeError):
        pass
    raise Invalid(f"{path} is damaged. Delete it, and choose again.")


def save(path: Path, entries: Iterable[object]) -> None:
    if rows := [vars(entry) for entry in entries]:
        write_private(path, json.dumps({"entries": rows}, indent=2).encode())
    else:
        path.unlink(missing_ok=True)
