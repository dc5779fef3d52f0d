"""Forgetting and redacting among many passages: `python benchmarks/forgetting.py [PASSAGES]`."""

import os
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import corpus
from harness import Client, kenning, table
from scale import Writer

from kenning.home import LAUNCHER, Home
from kenning.memory import projects, sessions
from kenning.memory.service import Service
from kenning.records import Message
from kenning.store import schema

_RUNS, _VECTOR_BYTES = 5, 768


def build(home, size):
    """Every session is committed, and the vectors are random bytes of the real size."""
    home.settings.write_text('embedder = "none"\n')
    service, said = Service(home), Writer(corpus.histories(), 1).messages(size)
    for number in range(2 * _RUNS):
        said[number * size // (2 * _RUNS)]["text"] = f"The client is Bluefinch{number}."
    with service.local.space.write() as rows:
        scope = projects.ensure(rows, "bench").id
        for at in range(0, size, 50):
            some = [(scope, Message(one["role"], one["text"])) for one in said[at : at + 50]]
            sessions.add(rows, session := sessions.ensure(rows, f"s{at}"), some)
            sessions.commit(rows, session, 0)
    service.local.status(None)
    service.close()
    with closing(sqlite3.connect(home.database)) as database, database:
        database.execute(f"CREATE TABLE ballast AS SELECT randomblob({_VECTOR_BYTES}) FROM {schema.passages.name}")


def measure(home, server, words, text):
    began, busy = time.perf_counter(), sum(server.process.cpu_times()[:2])
    environment = os.environ | {"KENNING_HOME": str(home.path)}
    subprocess.run([*LAUNCHER, *words, text, "--yes"], env=environment, check=True, capture_output=True)
    took = time.perf_counter() - began, sum(server.process.cpu_times()[:2]) - busy
    if any(text.encode() in path.read_bytes() for path in home.path.rglob("*") if path.is_file()):
        raise SystemExit(f"{text} is still in a file")
    return took


def run(size):
    with TemporaryDirectory() as folder:
        build(home := Home(Path(folder)), size)
        rows = []
        with kenning(home.path) as server:
            Client(server.port).recall("Who is the client?")
            for first, words in ((0, ["forget", "--text"]), (_RUNS, ["redact"])):
                runs = [measure(home, server, words, f"Bluefinch{first + n}") for n in range(_RUNS)]
                whole, busy = zip(*runs, strict=True)
                rows.append([" ".join(words), *(f"{one:.2f}" for one in (median(whole), max(whole), median(busy)))])
        title = f"{size:,} passages, {home.database.stat().st_size / 1e6:.0f} MB"
        table(title, ["Command", "Median, s", "Slowest, s", "Server's CPU, s"], rows)


if __name__ == "__main__":
    run(int(sys.argv[1]) if sys.argv[1:] else 100_000)
