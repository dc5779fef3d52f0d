"""Talk to the server, starting this home's if none runs. Quick to import: every command pays for it."""

import hmac
import http.client
import json
import os
import secrets
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import chain
from typing import IO, Any
from urllib.parse import quote, urlsplit

from kenning.errors import Invalid, KenningError, Unavailable
from kenning.home import LAUNCHER, Home, proof, remote_url

_HANDSHAKE_SECONDS, _LAUNCH_SECONDS, _CALL_SECONDS, _STOP_SECONDS = 5, 20, 120, 15
_ONE_REPOSITORY = ("GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR")


class Client:
    def __init__(self, connection: http.client.HTTPConnection, key: str, url: str, pid: int | None = None) -> None:
        self._connection, self._key = connection, key
        self.url, self.pid = url, pid

    def call(self, route: str, /, **body: Any) -> Any:
        """POST to one of Kenning's own routes."""
        return self.send("POST", f"kenning/{route}", **body)

    def send(self, method: str, path: str, /, **body: Any) -> Any:
        """Call any route under /api/v1."""
        return self._exchange(method, path, json.dumps(body).encode() if method in ("POST", "PUT") else None)

    def upload(self, name: str, file: IO[bytes]) -> str:
        """Return the upload's id."""
        cut = secrets.token_hex(16)
        head = f'--{cut}\r\nContent-Disposition: form-data; name="file"; filename="{quote(name)}"\r\n\r\n'
        parts = chain([head.encode()], iter(partial(file.read, 1 << 20), b""), [f"\r\n--{cut}--\r\n".encode()])
        answer = self._exchange("POST", "resources/temp_upload", parts, f"multipart/form-data; boundary={cut}")
        return str(answer["temp_file_id"])

    def download(self, route: str, file: IO[bytes]) -> None:
        self._exchange("POST", f"kenning/{route}", b"{}", into=file)

    def _exchange(
        self, method: str, path: str, body: Any, kind: str = "application/json", into: IO[bytes] | None = None
    ) -> Any:
        headers = {"Content-Type": kind} | ({"Authorization": f"Bearer {self._key}"} if self._key else {})
        try:
            self._connection.request(method, f"{urlsplit(self.url).path}/api/v1/{path}", body, headers)
            response = self._connection.getresponse()
            if into and response.status == 200:
                return into.writelines(iter(partial(response.read, 1 << 20), b""))
            answer = json.load(response)
            if answer["status"] != "ok":
                raise KenningError(answer["error"]["message"])
            return answer["result"]
        except (OSError, http.client.HTTPException) as error:
            raise Unavailable(f"The server at {self.url} did not answer ({error}). Try `kenning doctor`.") from None
        except (ValueError, LookupError, TypeError):
            raise Unavailable(f"What answers at {self.url} is not a Kenning server.") from None

    def close(self) -> None:
        self._connection.close()


def connect(home: Home) -> Client:
    if url := remote_url():
        return _remote(url)
    return running(home) or _launch(home)


def running(home: Home) -> Client | None:
    """This home's server, once it has proved that it holds the key. Anything else on the port never sees it."""
    try:
        port, challenge = json.loads(home.server_record.read_bytes())["port"], secrets.token_hex(16)
        connection = http.client.HTTPConnection("127.0.0.1", port, timeout=_HANDSHAKE_SECONDS)
    except (FileNotFoundError, ValueError, LookupError, TypeError):
        return None
    with suppress(OSError, http.client.HTTPException, ValueError, LookupError, TypeError):
        connection.request("GET", f"/health?challenge={challenge}")
        health, key = json.load(connection.getresponse()), home.key()
        if hmac.compare_digest(health["proof"], proof(key, challenge, port)) and connection.sock:
            connection.auto_open = False  # A new connection might reach somebody else.
            connection.sock.settimeout(_CALL_SECONDS)
            return Client(connection, key, f"http://127.0.0.1:{port}", health["pid"])
    connection.close()
    return None


def is_locked(home: Home) -> bool:
    """Whether a server process holds this home, answering or not."""
    from filelock import FileLock, Timeout

    try:
        with FileLock(home.server_lock).acquire(timeout=0):
            return False
    except Timeout:
        return True


def stop(home: Home) -> bool:
    """Return whether there was a server to stop. It is asked first, and killed only if it hangs."""
    if not home.path.is_dir() or not is_locked(home):
        return False
    for ending in (signal.SIGTERM, getattr(signal, "SIGKILL", signal.SIGTERM)):
        deadline, pid = time.monotonic() + _STOP_SECONDS, None
        while time.monotonic() < deadline:
            recorded = _recorded_pid(home)
            if not is_locked(home) or (pid and recorded and recorded != pid):
                return True
            if recorded and not pid:
                with suppress(ProcessLookupError):
                    os.kill(pid := recorded, ending)
            time.sleep(0.01)
    raise Unavailable(f"A process holds {home.server_lock} and would not end.")


@contextmanager
def paused(home: Home) -> Iterator[None]:
    """The server is stopped, and none can start until the block ends."""
    from filelock import FileLock, Timeout

    try:
        with FileLock(home.launch_lock).acquire(timeout=2 * _LAUNCH_SECONDS):
            stop(home)
            with FileLock(home.server_lock).acquire(timeout=1):
                yield
    except Timeout:
        raise Unavailable("Something keeps starting the server. Stop that, and try again.") from None


def _recorded_pid(home: Home) -> int | None:
    try:
        return int(json.loads(home.server_record.read_bytes())["pid"])
    except (FileNotFoundError, ValueError, LookupError, TypeError):
        return None


def _remote(url: str) -> Client:
    try:
        address = urlsplit(url)
        kind = {"http": http.client.HTTPConnection, "https": http.client.HTTPSConnection}[address.scheme]
        connection = kind(address.hostname or "", address.port, timeout=_CALL_SECONDS)
    except (KeyError, ValueError, http.client.InvalidURL):
        raise Invalid("KENNING_URL must be an address such as http://127.0.0.1:1937.") from None
    return Client(connection, os.environ.get("KENNING_API_KEY", "").strip(), url)


def _launch(home: Home) -> Client:
    """Clients take turns, so of many that start together the first launches and the rest find its server."""
    from filelock import FileLock, Timeout

    home.create()
    asked = time.time()
    try:
        with FileLock(home.launch_lock).acquire(timeout=2 * _LAUNCH_SECONDS, poll_interval=0.02):
            output = home.launch_output
            if not is_locked(home) and output.exists() and output.stat().st_size and output.stat().st_mtime > asked:
                raise _launch_failure(home)  # Somebody ahead in the queue has just tried.
            return _await_server(home)
    except Timeout:
        raise Unavailable(f"Another program has held {home.launch_lock} for too long.") from None


def _await_server(home: Home) -> Client:
    child, deadline = None, time.monotonic() + _LAUNCH_SECONDS
    while time.monotonic() < deadline:
        locked = is_locked(home) if child is None or child.poll() is not None else True
        if locked and (client := running(home)):
            return client
        if not locked:
            if child:
                raise _launch_failure(home)
            home.server_record.unlink(missing_ok=True)
            child = _spawn(home)
        time.sleep(0.005)
    raise Unavailable("The server is running but does not answer. Run `kenning stop`, then try again.")


def _spawn(home: Home) -> "subprocess.Popen[bytes]":
    """Detached: it outlives the command, the terminal and the host that started it."""
    # It asks git about many folders, and these would make them all one repository.
    inherited = {name: value for name, value in os.environ.items() if name not in _ONE_REPOSITORY}
    flags = 0
    if sys.platform == "win32":
        flags = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
    with home.launch_output.open("wb") as output:
        return subprocess.Popen(
            [*LAUNCHER, "serve"],
            cwd=home.path,
            env=inherited | {"KENNING_HOME": str(home.path), "PYTHONIOENCODING": "utf-8"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=output,
            start_new_session=True,
            creationflags=flags,
        )


def _launch_failure(home: Home) -> Unavailable:
    said = home.launch_output.read_text(encoding="utf-8", errors="replace").strip().rpartition("\n")[2]
    return Unavailable(
        said.removeprefix("kenning: ") or "The server could not start. The disk may be full; `kenning serve` shows why."
    )
