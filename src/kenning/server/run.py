"""The server process: one for each home, on loopback unless it is a team's."""

import errno
import gc
import json
import os
import signal
import socket
import sys
from collections.abc import Callable
from contextlib import ExitStack

from filelock import FileLock, Timeout

from kenning import __version__, settings
from kenning.errors import Invalid, Unavailable
from kenning.home import Home, write_private
from kenning.records import now

_LOOPBACK = "127.0.0.1"
_SWITCH_SECONDS = 0.00002  # A query gives up the interpreter at each array operation, and must get it back quickly.


def serve(home: Home, port: int | None, auth: str | None, announce: Callable[[str], None]) -> None:
    """Run until told to stop. A port that was asked for by number must be free; the settings' one need not be."""
    home.create()
    try:
        held = FileLock(home.server_lock).acquire(timeout=0.5)
    except Timeout:
        raise Unavailable(f"A Kenning server is already running for {home.path}. `kenning stop` ends it.") from None
    with held, ExitStack() as sockets:
        home.server_record.unlink(missing_ok=True)
        key, chosen = home.ensure_key(), settings.load(home.settings)
        auth, insist = auth or chosen.auth, port is not None or chosen.is_public
        if chosen.is_public and auth not in ("keys", "trusted"):
            raise Invalid('With listen or public_url set, other machines can reach this server. Set auth = "keys".')
        listeners = [sockets.enter_context(_listen(chosen.listen, chosen.port if port is None else port, insist))]
        port = listeners[0].getsockname()[1]
        if listeners[0].getsockname()[0] not in (_LOOPBACK, "0.0.0.0", "::"):  # The home's own clients look there.
            listeners.append(sockets.enter_context(_listen(_LOOPBACK, port, insist=True)))
        # Recorded before the slow imports: clients wait in the socket's queue instead of polling.
        record = {"pid": os.getpid(), "port": port, "started": now(), "version": __version__}
        write_private(home.server_record, json.dumps(record).encode())
        try:
            _run(home, listeners, key, auth, announce)
        finally:
            home.server_record.unlink(missing_ok=True)


def _listen(address: str, port: int, insist: bool) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in address else socket.AF_INET
        both = family == socket.AF_INET6 and not address.strip(":0")
        listener = socket.create_server((address, port), family=family, backlog=512, dualstack_ipv6=both)
    except (OSError, ValueError) as error:
        if not isinstance(error, OSError) or error.errno in (errno.EADDRNOTAVAIL, errno.EAFNOSUPPORT):
            raise Unavailable(f"This machine has no address {address}. Change the setting listen.") from None
        if insist or not port:
            cause = (
                "is in use by another program" if error.errno == errno.EADDRINUSE else f"is refused ({error.strerror})"
            )
            raise Unavailable(f"Port {port} {cause}. Choose another with --port, or leave it out.") from None
        return _listen(address, 0, insist=True)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _run(home: Home, listeners: list[socket.socket], key: str, auth: str, announce: Callable[[str], None]) -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Its idle threads spin, and our products are small.
    from kenning.memory import accounts
    from kenning.memory.service import Service
    from kenning.server import logs
    from kenning.server.app import create_app
    from kenning.server.guard import Access
    from kenning.server.loop import QuietServer

    chosen, (address, port, *_) = settings.load(home.settings), listeners[0].getsockname()
    logs.start(home, chosen.log_to)
    sys.setswitchinterval(_SWITCH_SECONDS)
    service, root_key = Service(home), os.environ.get("KENNING_ROOT_KEY", "").strip()
    with service.space.read() as rows:
        if auth in ("keys", "trusted") and not (root_key or accounts.has_root_key(rows)):
            raise Unavailable(f"With auth set to {auth}, put a long random key in KENNING_ROOT_KEY.")
    server = QuietServer(create_app(service, Access(auth, key, root_key)), chosen)
    # uvicorn raises the signal again when it is done. By default that would end the process before the index is saved.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    try:
        gc.freeze()  # What the imports made lives for good, and need not be looked through at each collection.
        service.start()
        logs.log.info("Started", extra={"fields": {"version": __version__, "address": address, "port": port}})
        announce(f"http://[{address}]:{port}" if ":" in address else f"http://{address}:{port}")
        server.run(listeners)
    finally:
        service.close()
        logs.log.info("Stopped")
