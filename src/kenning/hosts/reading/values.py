"""Values out of another program's JSON, where any field may be missing or have any type."""

import hashlib
import json
from datetime import datetime
from typing import Any

from pydantic_core import from_json

from kenning.errors import Invalid
from kenning.records import LAST_TIME, milliseconds
from kenning.text.jsonish import parse_json

Record = dict[str, Any]
_TEXT_BLOCKS = ("text", "input_text", "output_text", None)


def decode(data: object) -> Record | None:
    """The JSON object that the text or bytes hold, if they hold one."""
    if not isinstance(data, (str, bytes)):
        return None
    try:
        value = from_json(data, allow_inf_nan=False)
    except ValueError:
        # The lenient parser is several times slower. A crash can leave NULs where a file had grown.
        try:
            mended = parse_json((data.encode() if isinstance(data, str) else data).strip(b"\0"))
            value = from_json(json.dumps(mended), allow_inf_nan=False)  # This one limits the depth.
        except (Invalid, ValueError, RecursionError):
            return None
    return value if isinstance(value, dict) else None


def obj(value: object, *path: str) -> Record:
    """The object at the end of the path of field names, or an empty one."""
    for name in path:
        value = value.get(name) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def objects(value: object) -> list[Record]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def string(value: object) -> str:
    return value if isinstance(value, str) else ""


def texts(content: object) -> list[str]:
    """Content is a string, a block or a list of blocks. Reasoning, images and calls are not text."""
    if isinstance(content, str):
        return [content]
    return [
        block["text"]
        for block in (content if isinstance(content, list) else [content])
        if isinstance(block, dict) and block.get("type") in _TEXT_BLOCKS and isinstance(block.get("text"), str)
    ]


def lacks_text(content: object) -> bool:
    """Whether text should be there and is not, as when a format has moved it."""
    blocks = objects(content if isinstance(content, list) else [content])
    return not isinstance(content, str | list | dict) or any(
        block.get("type") in _TEXT_BLOCKS and not isinstance(block.get("text"), str) for block in blocks
    )


def instant(value: object) -> int | None:
    """Milliseconds since 1970, from those, from seconds or from an ISO date."""
    if value is None:
        return None
    if isinstance(value, str):
        try:
            value = float(value) if value.isdigit() else milliseconds(datetime.fromisoformat(value))
        except ValueError:
            return None
    if not isinstance(value, (int, float)) or isinstance(value, bool) or not 0 < value <= LAST_TIME:
        return None
    # As milliseconds, these would be before 1974.
    return round(value * 1000 if 1e9 <= value < 1e11 else value)


def digest(*parts: object) -> str:
    return hashlib.sha256("\0".join(map(str, parts)).encode("utf-8", "replace")).hexdigest()[:32]
