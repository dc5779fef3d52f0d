"""The settings that a form may show and change. None of them decides who reaches the server."""

import os
import threading
import tomllib
from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import tomlkit

from kenning import settings
from kenning.errors import Invalid
from kenning.home import write_private
from kenning.settings import Settings

_SHOWN = """recall capture recall_tokens profile_tokens distil borrow_model daily_tokens commit_tokens idle_seconds
    llm_url llm_model llm_key embedder embedding_url embedding_model embedding_key compaction compact_at index_tokens
    turn_receipts welcome_minutes continue_command titles handoff receipts journal"""
_FIELDS = {one.name: one for one in fields(Settings) if one.name in _SHOWN.split()}
_saving = threading.Lock()


def described(chosen: Settings) -> dict[str, dict[str, Any]]:
    """Of a key, only whether there is one."""
    return {
        name: {
            "type": "key" if not one.repr else one.type.__name__ if isinstance(one.type, type) else "str",
            "value": getattr(chosen, name) if one.repr else bool(getattr(chosen, name)),
            "default": one.default if one.repr else False,
            "variable": variable if os.environ.get(variable := f"KENNING_{name.upper()}") else None,
            **one.metadata,
        }
        for name, one in _FIELDS.items()
    }


def save(path: Path, values: Mapping[str, str | int | None]) -> None:
    """All or none, with the user's comments kept. A key does not follow its address to another host."""
    if unknown := values.keys() - _FIELDS.keys():
        raise Invalid(f"{min(unknown)!r} is no setting that can be changed here. The others are in {path}.")
    with _saving:
        before, values = settings.load(path), dict(values)
        for model in ("llm", "embedding"):
            old, new = getattr(before, f"{model}_url"), values.get(f"{model}_url")
            if old and f"{model}_url" in values and _origin(old) != _origin(str(new or "")):
                values.setdefault(f"{model}_key", None)
        typed = {
            name: value if value is None else settings.convert(name, value, name) for name, value in values.items()
        }
        text = changed(path.read_text(encoding="utf-8-sig") if path.exists() else settings.TEMPLATE, typed)
        settings.checked(tomllib.loads(text), path)
        newline = "\r\n" if path.exists() and b"\r\n" in path.read_bytes() else "\n"
        write_private(path.resolve(), text.replace("\n", newline).encode())


def changed(text: str, values: Mapping[str, str | int | None]) -> str:
    """The file's text with these settings in it, or for None out of it, and all else as it was."""
    document = tomlkit.parse(text)
    for name, value in values.items():
        written = next((key for key in document if key.lower() == name), name)
        if value is None:
            document.pop(written, None)
        else:
            document[written] = value
    return tomlkit.dumps(document)


def _origin(url: str) -> tuple[str, str]:
    try:
        return urlsplit(url.strip().lower())[:2]
    except ValueError:
        raise Invalid(f"{url!r} is not an address.") from None
