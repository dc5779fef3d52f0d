"""Asking which of several."""

import click

from kenning.cli.terminal import say


def pick(question: str, options: list[str]) -> int | None:
    """The index of the answer, or None if the user wants none of them."""
    say(question)
    for number, option in enumerate(options, 1):
        say(f"  {number}. {option}")
    answer: int = click.prompt("Its number, or 0 for none", type=click.IntRange(0, len(options)), default=0)
    return answer - 1 if answer else None
