"""The hosts whose records Kenning can read."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Protocol

from kenning.errors import Invalid
from kenning.hosts.dsh import log as dsh
from kenning.records import Conversation


class Host(Protocol):
    def session_name(self, id: str) -> str: ...
    def message_key(self, id: str) -> str: ...
    def read(self, path: Path) -> Iterator[dict[str, Any]]: ...
    def parse(self, header: dict[str, Any], events: Iterable[dict[str, Any]]) -> Conversation: ...


_HOSTS: dict[str, Host] = {"dsh": dsh}


def host(name: str) -> Host:
    if name not in _HOSTS:
        raise Invalid(f"There is no host called {name!r}. The hosts are {', '.join(_HOSTS)}.")
    return _HOSTS[name]
