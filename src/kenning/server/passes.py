"""Studio's one-time links, and the passes that a browser gets for them. Both end with the process."""

import secrets
import time

from kenning.errors import Unauthenticated

PREFIX = "studio:"
LINK_SECONDS, PASS_SECONDS = 600, 7 * 86_400
_MOST = 1000


class Passes:
    """Each stands for the key that asked for it, so it dies with that key."""

    def __init__(self) -> None:
        self._links: dict[str, tuple[str, float]] = {}
        self._passes: dict[str, tuple[str, float]] = {}

    def link(self, key: str) -> str:
        return _issue(self._links, key, LINK_SECONDS)

    def enter(self, link: str) -> str:
        return PREFIX + _issue(
            self._passes, _valid(self._links.pop(link, None), "link was used already, or"), PASS_SECONDS
        )

    def key_for(self, offered: str) -> str:
        return _valid(self._passes.get(offered.removeprefix(PREFIX)), "sign-in")


def _issue(held: dict[str, tuple[str, float]], key: str, seconds: int) -> str:
    held[token := secrets.token_urlsafe(24)] = key, time.time() + seconds
    for oldest in list(held)[:-_MOST]:
        held.pop(oldest, None)
    return token


def _valid(found: tuple[str, float] | None, what: str) -> str:
    if found is None or found[1] < time.time():
        raise Unauthenticated(f"This Studio {what} has expired. Run `kenning studio` for a new link.")
    return found[0]
