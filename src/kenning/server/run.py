"""The server process: one for each home, on loopback."""

import errno
import gc
import json
import logging
import os
import signal
import socket
import sys
from collections.abc import Callable
from logging.handlers import RotatingFileHandler

from filelock import FileLock, Timeout

from kenning import __version__, settings
from kenning.errors import Unavailable
from kenning.home import Home, write_private
from kenning.records import now

_SWITCH_SECONDS = 0.00002  # A query gives up the interpreter at each array operation, and must get it back quickly.


def serve(home: Home, port: int | None, auth: str | None, announce: Callable[[str], None]) -> None:
    """Run until told to stop. A port that was asked for by number must be free; the settings' one need not be."""
    home.create()
    try:
        held = FileLock(home.server_lock).acquire(timeout=0.5)
    except Timeout:
        raise Unavailable(f"A Kenning server is already running for {home.path}. `kenning stop` ends it.") from None
    with held:
        home.server_record.unlink(missing_ok=True)
        key, chosen = home.ensure_key(), settings.load(home.settings)
        with _listen(chosen.port if port is None else port, insist=port is not None) as listener:
            # Recorded before the slow imports: clients wait in the socket's queue instead of polling.
            record = {"pid": os.getpid(), "port": listener.getsockname()[1], "started": now(), "version": __version__}
            write_private(home.server_record, json.dumps(record).encode())
            try:
                _run(home, listener, key, auth or chosen.auth, announce)
            finally:
                home.server_record.unlink(missing_ok=True)


def _listen(port: int, insist: bool) -> socket.socket:
    try:
        listener = socket.create_server(("127.0.0.1", port), backlog=512)
    except OSError as error:
        if insist or not port:
            cause = (
                "is in use by another program" if error.errno == errno.EADDRINUSE else f"is refused ({error.strerror})"
            )
            raise Unavailable(f"Port {port} {cause}. Choose another with --port, or leave it out.") from None
        return _listen(0, insist=True)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _run(home: Home, listener: socket.socket, key: str, auth: str, announce: Callable[[str], None]) -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Its idle threads spin, and our products are small.
    from kenning.memory import accounts
    from kenning.memory.service import Service
    from kenning.server.app import create_app
    from kenning.server.guard import Access
    from kenning.server.loop import QuietServer

    home.log.touch(mode=0o600)
    handler = RotatingFileHandler(home.log, maxBytes=1 << 20, backupCount=1, encoding="utf-8")
    logging.basicConfig(level=logging.WARNING, handlers=[handler], format="%(asctime)s %(levelname)s %(message)s")
    logging.raiseExceptions = False
    sys.setswitchinterval(_SWITCH_SECONDS)
    service, root_key = Service(home), os.environ.get("KENNING_ROOT_KEY", "").strip()
    with service.space.read() as rows:
        if auth in ("keys", "trusted") and not (root_key or accounts.has_root_key(rows)):
            raise Unavailable(f"With auth set to {auth}, put a long random key in KENNING_ROOT_KEY.")
    server = QuietServer(create_app(service, Access(auth, key, root_key)))
    # uvicorn raises the signal again when it is done. By default that would end the process before the index is saved.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    try:
        gc.freeze()  # What the imports made lives for good, and need not be looked through at each collection.
        service.start()
        announce(f"http://127.0.0.1:{listener.getsockname()[1]}")
        server.run([listener])
    finally:
        service.close()
