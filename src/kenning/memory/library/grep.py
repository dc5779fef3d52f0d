"""Search files by line or by name. RE2 takes time linear in the text, so no pattern can stall the server."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import re2

from kenning.errors import Invalid
from kenning.memory import addresses, places, tree
from kenning.memory.passages import Scopes, within
from kenning.records import Kind
from kenning.store import schema
from kenning.store.space import Record, Rows
from kenning.text.redact import redact

MAX_PATTERN = 2000
_PAGE, _PAGE_OF_DOCUMENTS = 2000, 50
_WILDCARD = re.compile(r"(?:^|(?<=/))\*\*(?:/|$)|\*+|\?|\[[!^]?[^\]/]+\]|\{[^{}]*\}|.", re.DOTALL)


class Match(NamedTuple):
    path: str
    lines: list[str]
    """All of the file's."""
    at: int


class Grep:
    def __init__(self, pattern: str, ignore_case: bool, redacted: bool = False) -> None:
        """What is found for a model must be `redacted`."""
        self._pattern, self._redacted = _compile(_limited(pattern), ignore_case), redacted
        self._anchored = any(mark in pattern for mark in ("^", "$", "\\A", "\\z"))
        self.scanned = 0

    def search(self, rows: Rows, path: str, depth: int, excluded: str | None, scopes: Scopes) -> Iterator[Match]:
        is_dir, deepest = tree.stat(rows, path, scopes).is_dir, path.count("/") + depth + 1
        for part, place in places.parts(rows, path):
            where = places.below(place) if is_dir else {"path__ge": path, "path__le": path}
            for page in _pages(part, where | within(scopes)):
                self.scanned += len(page)
                # One pass over the page is far quicker than one for each file, and most pages hold no match.
                for name, text in page if self._may_match(*(row[1] for row in page)) else ():
                    skipped = name.count("/") > deepest or (excluded and addresses.is_within(name, excluded))
                    if not skipped and self._may_match(text):
                        yield from self._lines(name, redact(text) if self._redacted else text)

    def _lines(self, name: str, text: str) -> Iterator[Match]:
        lines = text.removeprefix("\ufeff").replace("\r\n", "\n").removesuffix("\n").split("\n")
        return (Match(name, lines, at) for at, line in enumerate(lines) if self._pattern.search(line.encode()))

    def _may_match(self, *texts: str) -> bool:
        """What matches within a line matches within the whole, unless it is tied to the line's ends."""
        return self._anchored or bool(self._pattern.search(b"\n".join(map(str.encode, texts))))


def glob(rows: Rows, path: str, pattern: str, scopes: Scopes) -> Iterator[str]:
    """The paths below a directory that match. `*` stays within a name, `**` crosses directories, `{a,b}` is either."""
    matcher = _compile(_translated(_limited(pattern).removeprefix("./")), ignore_case=False)
    tree.stat(rows, path, scopes)
    for part, place in places.parts(rows, path):
        for found in part.column(schema.files, "path", "path", **places.below(place), **within(scopes)):
            whole = addresses.expand(found, rows.space.owner).removeprefix(addresses.SCHEME)
            if matcher.fullmatch((found if place == path else whole)[len(path) :].lstrip("/").encode()):
                yield found


def _translated(pattern: str) -> str:
    def translate(token: str) -> str:
        if token.startswith("**") and len(token.rstrip("/")) == 2:
            return "(?:.*/)?" if token.endswith("/") else ".*"
        if token[0] in "*?":
            return "[^/]" + "*" * (token[0] == "*")
        if len(token) > 1 and token[0] == "[":
            return re.sub(r"^\[!", "[^", token.replace("\\", "\\\\"))
        return f"(?:{'|'.join(map(_translated, token[1:-1].split(',')))})" if len(token) > 1 else re2.escape(token)

    return "".join(map(translate, _WILDCARD.findall(pattern)))


def _limited(pattern: str) -> str:
    if len(pattern) > MAX_PATTERN:
        raise Invalid(f"A pattern may hold {MAX_PATTERN:,} characters.")
    return pattern


def _compile(pattern: str, ignore_case: bool) -> Any:
    options = re2.Options()
    options.case_sensitive, options.log_errors, options.never_capture = not ignore_case, False, True
    try:
        return re2.compile(pattern.encode(), options)
    except re2.error as error:
        raise Invalid(
            f"The pattern is not a valid regular expression: {error.args[0].decode(errors='replace')}"
        ) from None


def _pages(rows: Rows, where: dict[str, Any]) -> Iterator[list[Record]]:
    """Memories are small, and a document may hold megabytes."""
    of_memories = places.kind(where.get("path__gt", "")) == Kind.MEMORY
    size = _PAGE if of_memories else _PAGE_OF_DOCUMENTS
    while page := rows.all(schema.files, "path text", "path", size, is_dir=False, **where):
        yield page
        if len(page) < size:
            return
        where["path__gt"] = page[-1].path
