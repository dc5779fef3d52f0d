"""Printing and asking."""

import json
import re
import sys
from datetime import datetime
from pathlib import Path
from typing import Any

import click

from kenning import folders

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def say(text: str = "") -> None:
    """Stored text must not drive the terminal."""
    print(_CONTROL.sub("\ufffd", text.replace("\r\n", "\n")), flush=True)


def show(result: Any, as_json: bool, text: str) -> None:
    if as_json:
        print(json.dumps(result, indent=2))
    else:
        say(text)


def when(time: int | None, form: str = "%Y-%m-%d %H:%M") -> str:
    return datetime.fromtimestamp(time / 1000).strftime(form) if time else "undated"


def day(time: int | None) -> str:
    return when(time, "%Y-%m-%d")


def has_terminal() -> bool:
    return sys.stdin is not None and sys.stdin.isatty() and sys.stdout.isatty()


def agrees(question: str, flag: bool | None, default: bool) -> bool:
    """A flag answers; otherwise the user, if there is a terminal; otherwise no."""
    if flag is not None:
        return flag
    return has_terminal() and click.confirm(question, default=default)


def here() -> dict[str, Any]:
    return vars(folders.inspect(Path.cwd()))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
