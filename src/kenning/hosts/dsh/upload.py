"""DSH sends its session log to DeepSeek with each request unless a patch says otherwise. Read and write that patch."""

from pathlib import Path
from typing import Any

import yaml

from kenning.errors import Invalid
from kenning.hosts.dsh.install import Dsh, Profile
from kenning.hosts.edits import read_text, rewrite

_ROW = "session-log-deepseek"
_OFF = f"{{id: {_ROW}, disabled: true}}"
_PATCH = "cordis.patch.yml"


def is_on(profile: Profile) -> bool:
    disabled, enabled = False, True
    for row in _rows(profile.path / _PATCH) + _rows(profile.dsh.home / _PATCH):
        if isinstance(row, dict) and row.get("id") == _ROW:
            disabled = str(row.get("disabled", disabled)).lower() == "true"
            if isinstance(config := row.get("config"), dict):
                enabled = str(config.get("enabled")).lower() != "false"
    return enabled and not disabled


def turn_off(dsh: Dsh) -> Path:
    """Add one row at the end of the patch that all profiles share. The user's own lines stay as they are."""
    path = dsh.home / _PATCH
    rows, text = _rows(path), _text(path)
    root = yaml.compose(text, yaml.BaseLoader)
    if isinstance(root, yaml.SequenceNode) and root.flow_style:
        if rows:
            at = root.value[-1].end_mark.index
            text = f"{text[:at]}, {_OFF}{text[at:]}"
        else:
            text = f"{text[: root.start_mark.index]}- {_OFF}{text[root.end_mark.index :]}"
    else:
        at, indent = (root.end_mark.index, root.start_mark.column) if root and rows else (len(text), 0)
        head = text[:at] if text[:at].endswith("\n") or not at else f"{text[:at]}\n"
        text = f"{head}{' ' * indent}- {_OFF}\n{text[at:]}"
    rewrite(path, text)
    return path


def _text(path: Path) -> str:
    return read_text(path) if path.exists() else ""


def _rows(path: Path) -> list[Any]:
    try:
        rows = yaml.load(_text(path), yaml.BaseLoader) or []  # It builds only strings, and passes over `!!js`.
    except yaml.YAMLError as error:
        raise Invalid(f"{path} is not valid YAML: {' '.join(str(error).split())}. It was left as it is.") from None
    if not isinstance(rows, list):
        raise Invalid(f"{path} is not a list of patch rows. It was left as it is.")
    return rows
