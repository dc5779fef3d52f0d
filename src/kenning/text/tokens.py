"""The token estimate that budgets are stated in: a quarter of a character, 1.5 for CJK, 2 beyond the basic plane."""

import math
import re

_WIDE = re.compile("[\u3000-\U0010ffff]+")


def count_wide(text: str) -> int:
    return 0 if text.isascii() else sum(map(len, _WIDE.findall(text)))


def count_tokens(text: str) -> int:
    wide = count_wide(text)
    astral = len(text.encode("utf-16-le", "replace")) // 2 - len(text) if wide else 0
    return math.ceil((len(text) - wide) / 4 + 1.5 * wide + 0.5 * astral)


def clip(text: str, tokens: int) -> str:
    """The text, or as much of its start as fits with an ellipsis. Empty if nothing fits."""
    if len(text) <= 4 * tokens and count_tokens(text) <= tokens:
        return text
    length = 4 * tokens
    while length > 0 and (excess := count_tokens(text[:length] + "…") - tokens) > 0:
        length -= max(1, excess // 2)
    return text[:length] + "…" if length > 0 else ""
