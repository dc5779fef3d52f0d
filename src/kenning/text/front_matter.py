"""The YAML at the head of a Markdown file."""

import re
from typing import Any

from kenning.errors import Invalid

MAX_FRONT_MATTER = 64_000
_FENCED = re.compile(r"\s*---[ \t]*\n(.*?)^(?:---|\.\.\.)[ \t]*$\n?", re.DOTALL | re.MULTILINE)


def parse(text: str) -> tuple[dict[str, Any], str]:
    """Its fields, with their names in lower case and their values as text, and the rest of the file."""
    import yaml

    text = text.removeprefix("\ufeff").replace("\r\n", "\n")
    if not (found := _FENCED.match(text, endpos=MAX_FRONT_MATTER)):
        return {}, text
    try:
        fields = yaml.load(found[1], yaml.BaseLoader) or {}
    except (yaml.YAMLError, RecursionError) as error:
        problem = getattr(error, "problem", None) or "it is nested too deeply or holds a control code"
        raise Invalid(f"The front matter is not valid YAML: {problem}. A value with a colon needs quotes.") from None
    if not isinstance(fields, dict):
        raise Invalid("The front matter must be lines of `name: value`.")
    return {name.lower(): value for name, value in fields.items()}, text[found.end() :]
