"""Reading a host's settings file, and changing it: backed up first, replaced whole, and kept as the user had it."""

import json
import tomllib
from collections.abc import Callable
from itertools import count
from pathlib import Path
from typing import Any

from tomlkit.exceptions import TOMLKitError

from kenning.errors import Invalid
from kenning.home import write_private


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise Invalid(f"{path} is not UTF-8 text. Save it as UTF-8; it was left as it is.") from None


def read_table(path: Path) -> dict[str, Any]:
    return read_settings(path)[1]


def read_settings(path: Path, toml: Callable[[str], Any] = tomllib.loads) -> tuple[str, dict[str, Any]]:
    """Its text and what that says, which is nothing if it is missing. A complaint quotes no value: it may be secret."""
    is_toml = path.suffix == ".toml"
    try:
        text = read_text(path) if path.exists() else ""
        table = toml(text) if is_toml else json.loads(text.strip() or "{}")
    except OSError as error:
        raise refusal(path, f"cannot be read: {error.strerror}") from None
    except (ValueError, TOMLKitError, RecursionError) as error:
        raise refusal(path, f"is not valid {'TOML' if is_toml else 'JSON'}: {error}") from None
    if not isinstance(table, dict):
        raise refusal(path, "does not hold a JSON object")
    return text, table


def refusal(path: Path, reason: str) -> Invalid:
    return Invalid(f"{path} {reason}. It was left as it is.")


def was_rewritten(path: Path) -> bool:
    return _backup(path, 1).exists()


def _backup(path: Path, number: int) -> Path:
    return path.with_name(f"{path.name}.kenning-backup{f'-{number}' if number > 1 else ''}")


def rewrite(path: Path, text: str) -> Path | None:
    """Return where the old content went. A link stays a link, and line endings and permissions stay as they were."""
    if not path.exists():
        write_private(path, text.encode())
        return None
    old = path.read_bytes()
    names = (_backup(path, number) for number in count(1))
    backup = next(name for name in names if not name.exists() or name.read_bytes() == old)
    write_private(backup, old)
    mode = path.stat().st_mode
    write_private(path.resolve(), (text.replace("\n", "\r\n") if b"\r\n" in old else text).encode())
    path.chmod(mode)
    return backup
