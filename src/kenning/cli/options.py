"""Options and arguments that several commands share."""

import os
import sys
from datetime import datetime, timedelta

import click

from kenning.errors import Invalid
from kenning.home import expanded

json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")


def text_of(words: tuple[str, ...]) -> str:
    try:
        return sys.stdin.buffer.read().decode("utf-8-sig") if words == ("-",) else " ".join(words).encode().decode()
    except UnicodeError:
        raise Invalid("The text is not UTF-8. Convert it, and try again.") from None


def whole_path(name: str) -> str:
    """A link stays a link, so that a pin follows it when it is pointed elsewhere."""
    if not name:
        raise Invalid("A path may not be empty.")
    return text_of((os.path.normpath(expanded(name).absolute()),))


def moment_of(text: str | None, option: str, end: bool = False) -> int | None:
    """In local time, unless it names a zone. A whole day is included at either end."""
    if text is None:
        return None
    try:
        when = datetime.fromisoformat(text := text.strip())
        when += timedelta(days=end and len(text) <= len("2026-02-10"))
        return max(int(when.timestamp() * 1000), 0)
    except (ValueError, OverflowError, OSError):
        raise Invalid(f"{option} takes a date such as 2026-02-10 or 2026-02-10T14:30, not {text!r}.") from None
