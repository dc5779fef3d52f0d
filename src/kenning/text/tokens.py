"""The token estimate that budgets are stated in: a quarter of a character, 1.5 for CJK, 2 beyond the basic plane."""

import re

_WIDE = re.compile("[\u3000-\U0010ffff]+")


def count_wide(text: str) -> int:
    return 0 if text.isascii() else sum(map(len, _WIDE.findall(text)))


def count_quarters(text: str) -> int:
    """Quarters of a token, which add up with no rounding."""
    if text.isascii():
        return len(text)
    astral = len(text.encode("utf-16-le", "replace")) // 2 - len(text)
    return len(text) + 5 * count_wide(text) + 2 * astral


def count_tokens(text: str) -> int:
    return (count_quarters(text) + 3) // 4


def clip(text: str, tokens: int) -> str:
    """The text, or as much of its start as fits with an ellipsis. Empty if nothing fits."""
    if len(text) <= 4 * tokens and count_tokens(text) <= tokens:
        return text
    length = 4 * tokens
    while length > 0 and (excess := count_tokens(text[:length] + "…") - tokens) > 0:
        length -= max(1, excess // 2)
    return text[:length] + "…" if length > 0 else ""
