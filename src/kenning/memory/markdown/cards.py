"""A memory as a Markdown card: its name, its front matter, and reading one back.

The front matter is handled line by line and never as YAML, so the user's own fields stay as they typed them.
"""

import json
import re
import unicodedata
from collections.abc import Mapping
from typing import NamedTuple

from kenning.documents.decoding import decoded
from kenning.memory.markdown import notes
from kenning.text import front_matter

_OURS = re.compile(r"^kenning-(id|revision|address|project|kind|date|superseded-by) ?:(.*)\n(?:[ \t]+\S.*\n)*", re.M)
_CLASH = re.compile(r"^<{7} .*^>{7} ", re.MULTILINE | re.DOTALL)
_DEVICE = re.compile(r"con|prn|aux|nul|(?:com|lpt)[\d¹²³]")


class Card(NamedTuple):
    key: str = ""
    """Empty for a file that is no card."""
    revision: int = 0
    superseded_by: str = ""
    theirs: str = ""
    """The user's own lines of front matter."""
    text: str = ""
    ends_line: bool = True
    newline: str = "\n"
    problem: str = ""


def plain(text: str) -> str:
    """Without the differences that an editor makes on its own."""
    return notes.with_line_feeds(text).removeprefix("\ufeff").strip()


def parse(data: bytes) -> Card:
    if b"kenning-id" not in data.replace(b"\0", b""):
        return Card()
    whole = notes.with_line_feeds(decoded(data))
    head, rest = front_matter.split(whole)
    if head is None and not rest.lstrip().startswith("---"):
        return Card()
    fields = {name: value.strip(" \t'\"") for name, value in _OURS.findall(rest if head is None else head)}
    revision, text = fields.get("revision", ""), plain(rest)
    faults = {
        "its front matter has no closing ---": head is None,
        "it is not text": notes.is_binary(data),
        "it holds the marks of a merge conflict": _CLASH.search(whole),
        "it has no text": not text,
    }
    return Card(
        fields.get("id", ""),
        int(revision) if re.fullmatch(r"[0-9]{1,9}", revision) else 0,
        fields.get("superseded-by", ""),
        _OURS.sub("", head or ""),
        text,
        whole.endswith("\n"),
        "\r\n" if b"\r\n" in data else "\n",
        next((fault for fault, holds in faults.items() if holds), ""),
    )


def render(fields: Mapping[str, str | int], text: str, old: Card) -> bytes:
    ours = "".join(f"kenning-{name}: {_scalar(value)}\n" for name, value in fields.items() if value)
    return f"---\n{ours}{old.theirs}---\n{text}\n".replace("\n", old.newline).encode()


def is_cut_short(card: Card, text: str) -> bool:
    """Whether it looks like a save or a copy of `text` that stopped midway."""
    start = card.text[:-1] if not card.text[-1:].isascii() else card.text  # The last character may be half of one.
    return not card.ends_line and len(card.text) < len(text) and text.startswith(start) and card.text[-1] not in ".!?。"


def safe_name(name: str) -> str:
    """One that every system allows and that no system confuses with another, whether it folds case or not."""
    words = re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", name).casefold())
    name = "-".join(words)[:40].rstrip("-") or "note"
    return f"{name}_" if _DEVICE.fullmatch(name) else name


def _scalar(value: str | int) -> str:
    is_plain = re.fullmatch(r"\d{4}-\d\d-\d\d|m[0-9a-f]{12}", str(value))
    return str(value) if is_plain else json.dumps(value, ensure_ascii=False)
