"""A host's JSON or TOML settings, as tables that can be changed and saved with the user's layout."""

import json
import re
import tomllib
from collections.abc import MutableMapping
from pathlib import Path
from typing import Any

import tomlkit

from kenning.errors import Invalid
from kenning.hosts.edits import read_settings, refusal, rewrite, was_rewritten

Table = MutableMapping[str, Any]
_KEYS = r"(?:(?:[ \t]*(?:#.*)?\n)*[ \t]*[^\s#\[].*\n)*"  # A table's lines, as far as its last key.


class Configuration:
    def __init__(self, path: Path) -> None:
        self.path, self._is_toml = path, path.suffix == ".toml"
        self.root: Table
        self._text, self.root = read_settings(path, tomlkit.parse)
        self._unchanged = self._dump()

    def refusal(self, reason: str) -> Invalid:
        return refusal(self.path, reason)

    def table(self, *names: str) -> Table:
        """The table under these names. One that is missing reads as empty, and is not made."""
        found = self.root
        for name in names:
            if (found := found.get(name)) is None:  # type: ignore[assignment]
                return {}
            if not isinstance(found, dict):
                raise self.refusal(f"has something other than a table of settings at {name}")
        return found

    def put(self, section: str, name: str, value: Any) -> None:
        if self.table(section).get(name) == value:
            return
        text = self._dump()
        if self.root.get(section) is None:
            self.root[section] = {name: value}
        else:
            self.root[section][name] = value
        if self._is_toml:  # tomlkit would put it between a comment and its table, or above keys that it then swallows.
            self._prefer(f"{text.rstrip()}\n\n{tomlkit.dumps({section: {name: value}})}".lstrip("\n"))

    def remove(self, section: str, name: str) -> None:
        """A section that this empties goes too."""
        text = self._dump()
        del self.root[section][name]
        if not self.root.get(section):
            self.root.pop(section, None)
        if self._is_toml:  # tomlkit would take the comments that follow it too.
            self._prefer(re.sub(rf"(?m)\n?^\[{re.escape(f'{section}.{name}')}[.\]].*\n{_KEYS}", "", f"{text}\n"))

    def _prefer(self, text: str) -> None:
        """Take this layout, if it says the same."""
        if _says(text, self.root):
            self.root = tomlkit.parse(text)

    def save(self) -> Path | None:
        """Return the backup's path, if there was a file and it changed."""
        if (text := self._dump()) == self._unchanged:
            return None
        if self._is_toml and not _says(text, self.root):
            raise self.refusal("is laid out in a way that Kenning cannot safely change")
        if not self.root and text.strip() in ("", "{}") and not was_rewritten(self.path):
            self.path.unlink()  # Setup made it.
            return None
        return rewrite(self.path, text)

    def _dump(self) -> str:
        if self._is_toml:
            text = tomlkit.dumps(self.root)
        else:
            indent = re.search(r"\n([ \t]+)", self._text)
            text = json.dumps(self.root, indent=indent[1] if indent else 2, ensure_ascii=False)
            text = text.encode(errors="backslashreplace").decode()  # JavaScript leaves halves of emoji.
        return text.rstrip("\n") + (self._text[len(self._text.rstrip("\n")) :] if self._text.strip() else "\n")


def _says(text: str, settings: Any) -> bool:
    """Whether a stricter parser than tomlkit reads these settings in the text. An empty table is as good as none."""
    try:
        read, meant = tomllib.loads(text), settings.unwrap()
    except (ValueError, RecursionError):
        return False
    return all(read.get(name, {}) == meant.get(name, {}) for name in read | meant)
