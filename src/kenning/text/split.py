"""Cut a long text into passages."""

from kenning.text.tokens import count_wide

# Sizes are in Latin characters. A CJK character says about three times as much.
WHOLE = 1400
PIECE = 1150
_WIDE_EXTRA = 2
_BREAKS = (("\n\n",), ("\n",), (". ", "? ", "! ", "。", "？", "！"), (" ", "，", "、"))


def split(text: str) -> list[str]:
    """Pieces that join to give the text again, cut at the strongest break near each limit."""
    pieces, start = [], 0
    while start < len(text):
        window = text[start : start + WHOLE + 1]
        size = len(window) + _WIDE_EXTRA * count_wide(window)
        end = len(window) if size <= WHOLE else _cut(window[: PIECE * len(window) // size])
        pieces.append(window[:end])
        start += end
    return pieces


def _cut(window: str) -> int:
    earliest = len(window) * 3 // 4
    for marks in _BREAKS:
        if ends := [at + len(mark) for mark in marks if (at := window.rfind(mark, earliest)) >= 0]:
            return max(ends)
    return len(window)
