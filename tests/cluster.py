"""A throwaway PostgreSQL on loopback. Run as a program, it prints a database's URL and serves until it is stopped."""

import itertools
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import psycopg

PASSWORD = "the-database-password"


def programs():
    """The folder of PostgreSQL's programs, which Debian keeps off the PATH."""
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    return found and Path(found).resolve().parent


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Cluster:
    def __init__(self, fsync=True, inside=None):
        self.folder = Path(tempfile.mkdtemp(prefix="kenning-postgres-", dir=inside))
        self.port, self._numbers = free_port(), itertools.count()
        self._user = "postgres" if os.geteuid() == 0 else None  # It refuses to run as root.
        self._options = f"-p {self.port} -h 127.0.0.1 -k '' -c fsync={fsync} -c max_wal_size=64MB -c min_wal_size=32MB"

    def __enter__(self):
        (self.folder / "password").write_text(PASSWORD)
        if self._user:
            shutil.chown(self.folder, self._user)
        # It sorts as a dictionary does, like most in real use, and unlike SQLite.
        locale = ("-E", "UTF8", "--locale=C", "--locale-provider=icu", "--icu-locale=en")
        self.run("initdb", "-D", "data", "-U", "kenning", "-A", "password", "--pwfile=password", "--no-sync", *locale)
        self.start()
        return self

    def __exit__(self, *_):
        try:
            self.stop()
        finally:
            shutil.rmtree(self.folder)

    def run(self, program, *words, check=True):
        command = [programs() / program, *words]
        done = subprocess.run(command, cwd=self.folder, user=self._user, capture_output=True, text=True)
        assert not (check and done.returncode), done.stdout + done.stderr
        return done.returncode == 0

    def start(self):
        self.run("pg_ctl", "-D", "data", "-l", "log", "-o", self._options, "-t", "300", "start")

    def stop(self, mode="immediate"):
        """By default as in a crash: the next start recovers from the write-ahead log."""
        self.run("pg_ctl", "-D", "data", "-m", mode, "stop", check=False)

    def url(self, name, port=None):
        return f"postgresql://kenning:{PASSWORD}@127.0.0.1:{port or self.port}/{name}"

    def sql(self, statement, name="postgres"):
        with psycopg.connect(self.url(name), autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    @contextmanager
    def database(self, options=""):
        self.sql(f"CREATE DATABASE {(name := f'kenning{next(self._numbers)}')} {options}")
        yield self.url(name)
        self.sql(f"DROP DATABASE {name} WITH (FORCE)")


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with Cluster() as cluster, cluster.database() as url:
        print(url, flush=True)
        signal.pause()
