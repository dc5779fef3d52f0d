"""Text made ready for a page: Markdown as harmless HTML, and the difference between two texts."""

import re
from difflib import SequenceMatcher
from functools import cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

_UNIT = re.compile(r"[A-Za-z0-9_]+|\s+|.")
_MOST_UNITS = 3000


def html(text: str) -> str:
    """Raw HTML stays text, an image becomes a link, and only web addresses are links."""
    return str(_renderer().render(text))


@cache
def _renderer() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    class Strict(MarkdownIt):
        def validateLink(self, url: str) -> bool:
            return url.lower().startswith(("http://", "https://"))

    def opening(renderer: Any, tokens: Any, at: int, *rest: Any) -> Any:
        """A cell's alignment is an inline style, which the page's policy forbids."""
        token = tokens[at]
        href = token.attrs.get("href")
        token.attrs = {"href": href, "target": "_blank", "rel": "noreferrer"} if href else {}
        return renderer.renderToken(tokens, at, *rest)

    made = Strict("js-default").disable("image")
    for rule in ("link_open", "th_open", "td_open"):
        made.add_render_rule(rule, opening)
    return made


def difference(old: str, new: str) -> list[tuple[str, str]]:
    """Runs that are `same`, `removed` or `added`, by words, or for long texts by lines."""
    before, after = _UNIT.findall(old), _UNIT.findall(new)
    if len(before) + len(after) > _MOST_UNITS:
        before, after = old.splitlines(keepends=True), new.splitlines(keepends=True)
    runs = []
    for change, a, b, c, d in SequenceMatcher(str.isspace, before, after).get_opcodes():
        removed, added = "".join(before[a:b]), "".join(after[c:d])
        runs += [("same", added)] if change == "equal" else [("removed", removed), ("added", added)]
    return [run for run in runs if run[1]]
