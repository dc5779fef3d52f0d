"""What may be shown of a declaration. A secret can look like anything, so only what is known to be none is shown."""

import os
import re
from pathlib import Path

from kenning.hosts.borrow.launch import Launch
from kenning.text.redact import redact

_HIDDEN = "…"
_RUNNERS = ("npx", "bunx", "pnpx", "uvx")
_PROGRAM = re.compile(r"[\w./\\:~@+-]+")
_OPTION = re.compile(r"(-[A-Za-z]|--[a-z]+(?:-[a-z]+)*)(=.*)?", re.DOTALL)
_PACKAGE = re.compile(r"(?:@[a-z0-9.-]+/)?[a-z][a-z0-9._-]*(?:(?:@|==)[\w.^~-]+)?")
_ORIGIN = re.compile(r"(https?://)(?:[^/?#]*@)?([\w.-]+(?::\d+)?|\[[\da-f:]+\](?::\d+)?)([/?#][^@]*)?", re.IGNORECASE)


def outline(launch: Launch, folder: Path) -> str:
    """An address's host; or a program, its options' names, the package that it fetches, and the files that it names."""
    if launch.is_http:
        found = _ORIGIN.fullmatch(launch.url)
        return f"{found[1]}{found[2]}{f'/{_HIDDEN}' if found[3] else ''}" if found else _HIDDEN
    words = [launch.command if _PROGRAM.fullmatch(launch.command) or _exists(folder, launch.command) else _HIDDEN]
    expects_package = Path(launch.command).stem in _RUNNERS
    for word in launch.args:
        if option := _OPTION.fullmatch(word):
            words.append(option[1] + (f"={_HIDDEN}" if option[2] else ""))
        else:
            words.append(word if (expects_package and _PACKAGE.fullmatch(word)) or _exists(folder, word) else _HIDDEN)
        expects_package &= word in ("-y", "--yes")
    return redact(" ".join(words))


def _exists(folder: Path, word: str) -> bool:
    return os.path.exists(folder / word)  # noqa: PTH110  (pathlib raises on a name that is too long)
