"""Search files line by line. RE2 takes time linear in the text, so no pattern can stall the server."""

from collections.abc import Iterator
from typing import NamedTuple

import re2

from kenning.errors import Invalid
from kenning.memory import files, tree
from kenning.store import schema
from kenning.store.space import Rows

MAX_PATTERN = 2000
_PAGE = 2000


class Match(NamedTuple):
    path: str
    lines: list[str]
    """All of the file's."""
    at: int


class Grep:
    def __init__(self, pattern: str, ignore_case: bool) -> None:
        if len(pattern) > MAX_PATTERN:
            raise Invalid(f"A pattern may hold {MAX_PATTERN:,} characters.")
        options = re2.Options()
        options.case_sensitive, options.log_errors, options.never_capture = not ignore_case, False, True
        try:
            self._pattern = re2.compile(pattern.encode(), options)
        except re2.error as error:
            raise Invalid(
                f"The pattern is not a valid regular expression: {error.args[0].decode(errors='replace')}"
            ) from None
        self._anchored = any(mark in pattern for mark in ("^", "$", "\\A", "\\z"))
        self.scanned = 0

    def search(self, rows: Rows, path: str, depth: int, excluded: str | None) -> Iterator[Match]:
        where = files.below(path) if tree.stat(rows, path).is_dir else {"path__ge": path, "path__le": path}
        deepest = path.count("/") + depth + 1
        while page := rows.all(schema.files, "path text", "path", _PAGE, is_dir=False, **where):
            where["path__gt"] = page[-1].path
            self.scanned += len(page)
            # One pass over the page is far quicker than one for each file, and most pages hold no match.
            for name, text in page if self._may_match(*(row[1] for row in page)) else ():
                skipped = name.count("/") > deepest or (excluded and f"{name}/".startswith(f"{excluded}/"))
                if not skipped and self._may_match(text):
                    lines = text.removeprefix("\ufeff").replace("\r\n", "\n").removesuffix("\n").split("\n")
                    yield from (
                        Match(name, lines, at) for at, line in enumerate(lines) if self._pattern.search(line.encode())
                    )
            if len(page) < _PAGE:
                return

    def _may_match(self, *texts: str) -> bool:
        """What matches within a line matches within the whole, unless it is tied to the line's ends."""
        return self._anchored or bool(self._pattern.search(b"\n".join(map(str.encode, texts))))
