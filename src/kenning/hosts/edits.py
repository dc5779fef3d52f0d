"""Changing a host's settings file: backed up first, replaced whole, and kept as the user had it."""

from itertools import count
from pathlib import Path

from kenning.errors import Invalid
from kenning.home import write_private


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise Invalid(f"{path} is not UTF-8 text. Save it as UTF-8; it was left as it is.") from None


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
