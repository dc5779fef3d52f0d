"""What the fault run breaks: server processes, the connections to and from them, and a small disk."""

import itertools
import json
import multiprocessing
import os
import resource
import signal
import socket
import subprocess
import threading
import time
from contextlib import contextmanager, suppress

from sqlalchemy import Engine, event

from kenning.home import Home
from kenning.memory import accounts, sessions
from kenning.memory.forgetting import forget_text, receipts
from kenning.server import run

ROOT_KEY = "the-root-key-of-the-fault-run"
# A server is forked from a process that has done the imports, which are most of a start.
_processes = multiprocessing.get_context("forkserver")
_processes.set_forkserver_preload(["fault_rig", "kenning.server.app", "kenning.server.loop", "kenning.store.postgres"])


class Proxy:
    """Passes TCP on to a port on loopback, until it is told to cut."""

    def __init__(self, target=0):
        self.target, self.trap = target, None
        """A connection that sends the trap's bytes is cut once they are passed on, so no answer comes back."""
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port, self._open = self._listener.getsockname()[1], set()
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self):
        for end in list(self._open):
            _shut(end)

    def close(self):
        _shut(self._listener)
        self._listener.close()
        self.cut()

    def _accept(self):
        with suppress(OSError):
            while True:
                threading.Thread(target=self._join, args=self._listener.accept()[:1], daemon=True).start()

    def _join(self, near):
        with suppress(OSError), near, socket.create_connection(("127.0.0.1", self.target)) as far:
            for end in (near, far):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._open.add(near)
            (back := threading.Thread(target=self._pass, args=(far, near, False), daemon=True)).start()
            self._pass(near, far, True)
            back.join()
        self._open.discard(near)

    def _pass(self, source, sink, is_watched):
        with suppress(OSError):
            while data := source.recv(1 << 16):
                if is_watched and (trap := self.trap) and trap in data:
                    self.trap = None
                    _shut(source)
                sink.sendall(data)
        _shut(sink)


def _shut(end):
    with suppress(OSError):
        end.shutdown(socket.SHUT_RDWR)


class Server:
    def __init__(self, folder, settings, sabotage=False):
        self.home, self.front, self._sabotage = Home(folder), Proxy(), sabotage
        self.home.create()
        self.home.settings.write_text(settings)
        self.key, self.process = self.home.ensure_key(), None

    def launch(self, fatal_step=None):
        """Returns whether it came up. With `fatal_step`, it is killed at that statement of a migration."""
        listening, told = _processes.Pipe(duplex=False)
        self.process = _processes.Process(target=_serve, args=(self.home.path, told, fatal_step, self._sabotage))
        self.process.start()
        told.close()
        with listening, suppress(EOFError):
            self.steps = listening.recv()
            self.front.target = json.loads(self.home.server_record.read_bytes())["port"]
            return True
        self.process.join()
        return False

    def start(self):
        assert self.launch(), f"A server would not start: see {self.home.log}"

    def end(self, how=signal.SIGKILL):
        if self.process and self.process.is_alive():
            os.kill(self.process.pid, how)
            self.process.join(60)
            assert not self.process.is_alive(), "A server would not stop"

    def close(self):
        self.end()
        self.front.close()


def _serve(folder, told, fatal_step, sabotage):
    for name in [name for name in os.environ if name.startswith("KENNING_")]:
        del os.environ[name]
    os.environ |= {"KENNING_ROOT_KEY": ROOT_KEY, "HOME": str(folder)}
    steps = []

    @event.listens_for(Engine, "after_cursor_execute")
    def count_step(_connection, _cursor, statement, *_):
        if statement.lstrip().startswith(("CREATE", "ALTER", "UPDATE about", "INSERT INTO about")):
            if len(steps) == fatal_step:
                os.kill(os.getpid(), signal.SIGKILL)
            steps.append(statement)

    if sabotage:
        _sabotage()
    run.serve(Home(folder), 0, "keys", lambda _: told.send(len(steps)))


def _sabotage():
    """Four faults that the checker must notice: writes are lost and doubled, forgetting fails, and two users meet."""
    turns, add, holder = itertools.count(), sessions.add, accounts.holder

    def add_badly(rows, session, scoped):
        doubled = [(scope, type(one)(one.role, one.text)) for scope, one in scoped]
        return add(rows, session, {3: [], 4: [*scoped, *doubled]}.get(next(turns) % 5, scoped))

    def mistake(rows, key):
        found = holder(rows, key)
        return accounts.Identity("acme", "ada", "user") if found and found.user == "bob" else found

    sessions.add, accounts.holder, forget_text.delete = add_badly, mistake, lambda *_: receipts.Receipt(messages=1)


class Disk:
    """A file system in memory, where one may be mounted. Otherwise "full" is a limit on the size of servers' files."""

    def __init__(self, folder):
        self.folder, self.is_mounted = folder, False

    def __enter__(self):
        self.folder.mkdir()
        with suppress(OSError):
            command = ["mount", "-t", "tmpfs", "-o", "size=500m,mode=755", "kenning-faults", self.folder]
            self.is_mounted = subprocess.run(command, capture_output=True).returncode == 0
        return self

    def __exit__(self, *_):
        if self.is_mounted:
            subprocess.run(["umount", "--lazy", self.folder], check=True)

    @contextmanager
    def full(self, servers, spare):
        """With this many bytes left."""
        if not self.is_mounted:
            for server in servers:
                resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (spare, resource.RLIM_INFINITY))
            yield
            for server in (one for one in servers if one.process.is_alive()):
                resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
            return
        with (filler := self.folder / "filler").open("wb") as file:
            while not os.fstat(file.fileno()).st_size:
                with suppress(OSError):  # Others are writing too.
                    room = os.statvfs(self.folder)
                    os.posix_fallocate(file.fileno(), 0, max(room.f_bavail * room.f_frsize - spare, 1))
                spare += 4096
        yield
        filler.unlink()


def eventually(condition, seconds):
    deadline = time.monotonic() + seconds
    while not (value := condition()) and time.monotonic() < deadline:
        time.sleep(0.002)
    return value
