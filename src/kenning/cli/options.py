"""Options and arguments that several commands share."""

import sys

import click

from kenning.errors import Invalid

json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")


def text_of(words: tuple[str, ...]) -> str:
    try:
        return sys.stdin.buffer.read().decode("utf-8-sig") if words == ("-",) else " ".join(words).encode().decode()
    except UnicodeError:
        raise Invalid("The text is not UTF-8. Convert it, and try again.") from None
