"""As much HTTP as it takes to ask this home's own server one thing. Importing `http.client` takes longer than that."""

from __future__ import annotations

import hmac
import json
import os
import select
import socket
from contextlib import suppress

from kenning.errors import KenningError, Unavailable
from kenning.home import Home, proof

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class Absent(Exception):
    """Nothing is on the recorded port, or something else is."""


class Connection:
    def __init__(self, home: Home) -> None:
        self._home, self._challenge, self._key = home, os.urandom(16).hex(), ""
        try:
            record = json.loads(home.server_record.read_bytes())
            self._port, self.started = record["port"], record.get("started", 0) / 1000
            self._socket = socket.socket()
            self._socket.connect(("127.0.0.1", self._port))
            self._send(f"GET /health?challenge={self._challenge}", b"")
        except (OSError, ValueError, LookupError, TypeError, OverflowError):
            raise Absent from None
        self._incoming = self._socket.makefile("rb")

    def is_silent(self, seconds: float) -> bool:
        return not select.select([self._socket], [], [], max(seconds, 0))[0]

    def greet(self) -> None:
        """The listener must prove that it holds the key before it is sent that, or anything that was said."""
        with suppress(OSError, ValueError, LookupError, TypeError):
            offered, key = self._receive()["proof"], self._home.key()
            if hmac.compare_digest(offered, proof(key, self._challenge, self._port)):
                self._key = key
                return
        raise Absent

    def call(self, route: str, body: dict[str, Any]) -> Any:
        headers = ("Content-Type: application/json", f"Authorization: Bearer {self._key}")
        try:
            self._send(f"POST /api/v1/kenning/{route}", json.dumps(body).encode(), *headers)
            answer = self._receive()
        except (OSError, ValueError):
            raise Unavailable("the server stopped before it answered") from None
        if answer["status"] != "ok":
            raise KenningError(answer["error"]["message"])
        return answer["result"]

    def _send(self, request: str, body: bytes, *headers: str) -> None:
        head = (f"{request} HTTP/1.1", f"Host: 127.0.0.1:{self._port}", f"Content-Length: {len(body)}", *headers)
        self._socket.sendall("\r\n".join([*head, "", ""]).encode() + body)

    def _receive(self) -> Any:
        length = 0
        while line := self._incoming.readline(1 << 16).strip():
            name, _, value = line.lower().partition(b":")
            length = int(value) if name == b"content-length" else length
        return json.loads(self._incoming.read(length))
