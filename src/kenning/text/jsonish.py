"""JSON from other programs."""

import json
import re
from typing import Any

from kenning.errors import Invalid

_SURROGATE = re.compile(rb"\\u[dD][89a-fA-F]")


def parse_json(data: bytes) -> Any:
    """Half of an emoji, which JavaScript leaves when it cuts a string, becomes "?": it has no UTF-8 form."""
    try:
        value = json.loads(data.decode("utf-8-sig"), parse_constant=lambda _: None)
        if _SURROGATE.search(data):
            value = json.loads(json.dumps(value, ensure_ascii=False).encode("utf-8", "replace"))
    except RecursionError:
        raise Invalid("The JSON is nested too deeply.") from None
    except ValueError as error:
        raise Invalid(f"This is not valid UTF-8 JSON: {error}.") from None
    return value
