"""The .gitignore rules in force in one folder."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

from kenning.documents.decoding import decoded


class _Rule(NamedTuple):
    folder: str
    pattern: Any
    ignores: bool


def _compiled(pattern: str) -> Any:
    """With many stars Python's engine can try for years. RE2 cannot, but is many times slower on the usual few."""
    if pattern.count("*") + pattern.count("+") <= 3:
        return re.compile(pattern)
    import re2

    (options := re2.Options()).log_errors = False
    try:
        return re2.compile(pattern, options)
    except re2.error:
        raise ValueError from None


@dataclass(frozen=True)
class Rules:
    rules: tuple[_Rule, ...] = ()
    """The strongest comes first."""
    base: str = ""
    """What leads from the repository's root to the paths that are asked about."""

    def extended(self, folder: str, gitignore: bytes) -> Self:
        """With those of an ignore file in the folder, which is "" or ends with a slash."""
        if not gitignore:
            return self
        from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

        added = []
        for line in decoded(gitignore).splitlines():
            with suppress(ValueError, re.error):  # Git passes over a malformed line too.
                # To pathspec `a/**` matches the folder itself, and then nothing in it could be let back in.
                pattern = GitIgnoreSpecPattern(re.sub(r"/\*\*(/?) *$", r"/**/*\1", line))
                if pattern.regex:
                    added.append(_Rule(self.base + folder, _compiled(pattern.regex.pattern), bool(pattern.include)))
        return replace(self, rules=(*reversed(added), *self.rules))

    def seen_from(self, base: str) -> Self:
        return replace(self, base=base)

    def ignore(self, path: str, is_folder: bool) -> bool:
        """The folders above the path must have been asked about already."""
        path = (self.base + path + "/" * is_folder).encode(errors="replace").decode()  # RE2 takes only UTF-8.
        for folder, pattern, ignores in self.rules:
            inner = path[len(folder) :]
            # A match that stops short is of a folder above. Counting it would let `!*/` bring back every file.
            if pattern.search(inner) and any(match.end() == len(inner) for match in pattern.finditer(inner)):
                return ignores
        return False
