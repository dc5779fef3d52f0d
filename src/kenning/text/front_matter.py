"""The YAML at the head of a Markdown file."""

import re
from typing import Any

from kenning.errors import Invalid

MAX_FRONT_MATTER = 64_000
_FENCED = re.compile(r"\s*---[ \t]*\n(.*?)^(?:---|\.\.\.)[ \t]*$\n?", re.DOTALL | re.MULTILINE)
_UNCLOSED = re.compile(r"\s*---[ \t]*\n((?:[\w-]+:.*\n(?:(?:[ \t]+\S|- ).*\n)*)+)")


def split(text: str) -> tuple[str | None, str]:
    """What stands between the fences, valid or not, or None without both; and the rest of the file."""
    text = text.removeprefix("\ufeff").replace("\r\n", "\n")
    found = _FENCED.match(text, endpos=MAX_FRONT_MATTER)
    return (found[1], text[found.end() :]) if found else (None, text)


def body(text: str) -> str:
    """The file without its front matter, even if that lacks its closing fence."""
    head, rest = split(text)
    unclosed = _UNCLOSED.match(rest, endpos=MAX_FRONT_MATTER) if head is None else None
    return rest[unclosed.end() :] if unclosed else rest


def parse(text: str) -> tuple[dict[str, Any], str]:
    """Its fields, with their names in lower case and their values as text, and the rest of the file."""
    import yaml

    class Loader(yaml.BaseLoader):
        def construct_scalar(self, node: Any) -> str:
            """JSON writes an emoji as two escapes, which YAML leaves as halves that cannot be stored."""
            return str(super().construct_scalar(node)).encode("utf-16", "surrogatepass").decode("utf-16", "replace")

    head, rest = split(text)
    try:
        fields = yaml.load(head or "", Loader) or {}
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        problem = getattr(error, "problem", None) or "it is nested too deeply or holds a control code"
        raise Invalid(f"The front matter is not valid YAML: {problem}. A value with a colon needs quotes.") from None
    if not isinstance(fields, dict):
        raise Invalid("The front matter must be lines of `name: value`.")
    return {name.lower(): value for name, value in fields.items()}, rest
