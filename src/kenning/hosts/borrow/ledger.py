"""Settings files read as tables, and the small files in which Kenning notes what it did."""

import json
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeVar

from kenning.errors import Invalid
from kenning.home import write_private
from kenning.hosts.edits import read_text

Entry = TypeVar("Entry")


def read_table(path: Path) -> dict[str, Any]:
    """Empty if the file is missing. A complaint gives a position, and never a value, which may be a secret."""
    kind, parse = ("TOML", tomllib.loads) if path.suffix == ".toml" else ("JSON", json.loads)
    try:
        text = read_text(path) if path.is_file() else ""
        table = parse(text) if text.strip() else {}
    except OSError as error:
        raise Invalid(f"{path} cannot be read: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise Invalid(f"{path} is not valid {kind}: {error}.") from None
    if not isinstance(table, dict):
        raise Invalid(f"{path} is not a JSON object.")
    return table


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
