"""Two servers on one PostgreSQL: auto-recall with many users, and memory as the active ones change.

Every user's passages are drawn from one pool of texts that was really embedded, so each has its true vector. Users'
turns come at random times, whether or not earlier ones were answered, and each goes to either server. A turn is
DSH's step, which is timed from when it was due, and then the capture of the prompt and a reply, which get embedded.
"""

import argparse
import http.client
import json
import os
import random
import shutil
import signal
import subprocess
import sys
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import corpus
import numpy as np
import psutil
import scale
from harness import percentiles, table, timed

from kenning.embed.granite import Granite
from kenning.folders import Folder
from kenning.home import LAUNCHER, Home
from kenning.memory import accounts
from kenning.memory.indexer import Indexer
from kenning.memory.priority import Priority
from kenning.memory.service import Service
from kenning.store.migrations import STEPS
from kenning.store.postgres import PostgreSQL
from kenning.store.space import Space

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from cluster import Cluster, free_port

ROOT_KEY = "the-benchmark's-root-key"
_BACKLOG = 100
_FOLDER = vars(Folder("bench"))


@contextmanager
def postgres(folder):
    """With its default settings, and its files in the folder, where they stay."""
    cluster = Cluster(inside=folder)
    try:
        if (kept := folder / "postgres").exists():
            cluster.folder.rmdir()
            cluster.folder = kept
            cluster.start()
        else:
            cluster.folder = cluster.folder.rename(kept)
            cluster.__enter__().sql("CREATE DATABASE team")
        yield cluster
    finally:
        cluster.stop("fast")


def load(folder, cluster, writer, users, size):
    """Straight into the store. Returns each user's key."""
    if (done := folder / "keys.json").exists():
        return dict(list(json.loads(done.read_text()).items())[:users])
    print(f"Embedding {2 * size:,} texts ...", file=sys.stderr)
    pool, chance, keys = writer.messages(2 * size), np.random.default_rng(1), {}
    real = Granite().embed_passages([one["text"] for one in pool])
    with closing(service := Service(Home(folder / "loader"))):
        service.start()
        service.settle(service.local)
        service.embedding.close()
        for name in (f"user{number}" for number in range(users)):
            print(f"Storing {name} ...", end="\r", file=sys.stderr)
            with service.space.write() as rows:
                keys[name] = accounts.add_user(rows, "default", name, "user")
            drawn = [2 * pair + half for pair in chance.permutation(size)[: size // 2] for half in (0, 1)]
            with Space(service.database, "default", name).write() as rows:
                scale.store(rows, 0, [pool[at] for at in drawn], real[drawn], service.local.indexer.chosen.id)
    cluster.sql("VACUUM ANALYZE", "team")
    done.write_text(json.dumps(keys))
    return keys


def index_everyone(url, snapshots, users):
    """The snapshots that a server has of those who have used it before."""
    snapshots.mkdir(exist_ok=True)
    with closing(PostgreSQL(url, server="benchmark")) as database:
        with database.exclusive() as connection:
            STEPS[-1](connection)  # A kept database may be older than the schema.
        for name in users:
            indexer = Indexer(Space(database, "default", name), snapshots, Priority())
            with indexer.space.read() as rows:
                indexer.catch_up(rows)
            indexer.save()


class Server:
    def __init__(self, home, megabytes):
        self.home, self.port, self._own = Home(home), free_port(), threading.local()
        self.home.settings.write_text(
            f'auth = "keys"\nport = {self.port}\npublic_url = "https://memory.example.com"\ndrain_seconds = 0\n'
            f"index_megabytes = {megabytes}\n"
        )
        environment = os.environ | {"KENNING_HOME": str(home), "KENNING_ROOT_KEY": ROOT_KEY, "KENNING_PORT": ""}
        self.child = subprocess.Popen([*LAUNCHER, "serve"], env=environment, stdout=subprocess.PIPE)
        self.process = psutil.Process(self.child.pid)
        if not self.child.stdout.readline():
            raise SystemExit("A server did not start.")

    def send(self, path, key, body=None):
        if time.monotonic() - getattr(self._own, "used", -60) > 30:
            self._own.connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)
        self._own.used, connection = time.monotonic(), self._own.connection
        connection.request("POST" if body else "GET", path, body and json.dumps(body).encode(), {"X-API-Key": key})
        text = (response := connection.getresponse()).read().decode()
        if response.status != 200:
            raise RuntimeError(f"{path}: {text}")
        return text

    def step(self, key, prompt):
        context = {"host": "dsh", "message_ids": [f"message-{n}" for n in range(40)], "has_policy": True}
        context["session"] = "measured"  # So that what it is given is recorded.
        return self.send("/api/v1/kenning/step", key, {"folder": _FOLDER, "prompt": prompt, "context": context})

    def capture(self, key, session, texts):
        def event(role, text):
            message = {"id": str(uuid.uuid4()), "content": [{"type": "text", "text": text}], "source": {"kind": "user"}}
            data = message if role == "user" else {"message": message}
            return {"type": f"{role}/message", "time": int(1000 * time.time()), "data": data, "surfaceOp": "append"}

        events = [event(role, text) | {"seq": seq} for seq, (role, text) in enumerate(texts.items())]
        body = {"folder": _FOLDER, "host": "dsh", "header": {"id": session}, "events": events}
        if json.loads(self.send("/api/v1/kenning/capture", key, body))["result"]["added"] != len(events):
            raise RuntimeError("A turn was not stored.")

    def state(self):
        lines = (line.split() for line in self.send("/metrics", ROOT_KEY).splitlines())
        found = {name: float(words[-1]) for name, *words in lines if name.startswith("kenning_index")}
        resident = self.process.memory_info().rss
        return found["kenning_indexes_loaded"], found["kenning_index_bytes"] / 1e6, resident / 1e6

    def close(self):
        self.child.terminate()
        self.child.wait()


def talk(servers, keys, prompts, writer, rate, seconds):
    chance, session, due, turns = random.Random(rate), str(uuid.uuid4()), 0, []

    def turn(due, key, prompt, reply, first, second):
        answer = first.step(key, prompt)
        recalled = 1000 * (time.perf_counter() - due)
        time.sleep(0.5)  # The model answers.
        return recalled, timed(second.capture, key, session, reply), "<memory>" in answer

    def spent():
        return sum(sum(one.process.cpu_times()[:2]) for one in servers)

    before, _ = spent(), psutil.cpu_percent()
    with ThreadPoolExecutor(200) as pool:
        began = time.perf_counter()
        while (due := due + chance.expovariate(rate)) < seconds:
            # Were the prompt itself stored, it would be the best match when it came up again.
            said = {one["role"]: one["text"] for one in writer.messages(2)}
            chosen = chance.choice(keys), chance.choice(prompts), said, *chance.choices(servers, k=2)
            if len(turns) >= _BACKLOG and not turns[-_BACKLOG].done():
                print(f"The servers cannot keep up with {rate} turns a second, so that run ends.", file=sys.stderr)
                break
            time.sleep(max(began + due - time.perf_counter(), 0))
            turns.append(pool.submit(turn, began + due, *chosen))
    recalls, captures, gave = zip(*(one.result() for one in turns), strict=True)
    work = round(1000 * (spent() - before) / len(turns))
    times = percentiles(recalls), np.percentile(recalls, 99), percentiles(captures)
    return [rate, len(turns), *times, round(100 * np.mean(gave)), work, round(psutil.cpu_percent())]


def measure(servers, keys, prompts, writer, asked):
    def note(when):
        memory.append([when, *(round(value) for value in np.mean([one.state() for one in servers], axis=0))])

    def arrive(group):
        return [timed(one.step, key, prompts[at]) for at, key in enumerate(group) for one in servers]

    memory, groups = [], [keys[at : at + asked.active] for at in range(0, len(keys), asked.active)]
    for one in servers:
        one.send("/api/v1/system/wait", one.home.key(), {"timeout": 120})
        one.step(one.home.key(), prompts[0])
    note("Started")
    first = arrive(groups[0])
    rates = []
    for rate in asked.rates:
        rates.append(talk(servers, groups[0], prompts, writer, rate, asked.seconds))
        print("Measured:", *rates[-1], file=sys.stderr)
    note(f"{asked.active} active")
    for number, group in enumerate(groups[1:], 2):
        first += arrive(group)
        talk(servers, group, prompts, writer, asked.rates[0], 4)
        note(f"{asked.active} others, {number * asked.active} so far")
    for one in servers:
        one.home.settings.write_text(f"{one.home.settings.read_text()}unload_seconds = 1\n")
    time.sleep(8)
    note("All idle, and unloaded")
    shutil.rmtree(servers[0].home.snapshots)
    rebuilt = [timed(servers[0].step, key, prompts[0]) for key in keys[:3]]
    header = [
        "Turns a second",
        "Turns",
        "Auto-recall, ms",
        "99th percentile",
        "Capture, ms",
        "Gave a block, %",
        "Servers' CPU a turn, ms",
        "Machine busy, %",
    ]
    table(
        f"{asked.active} active of {len(keys)} users (two figures are the median and the 95th percentile)",
        header,
        rates,
    )
    table("Each server", ["Users", "Indexes loaded", "Their size, MB", "Resident, MB"], memory)
    print(f"\nA user's first recall on a server, ms: {percentiles(first)}; with no snapshot, {np.median(rebuilt):.0f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, help="a folder that keeps the loaded database for the next run")
    parser.add_argument("--users", type=int, default=200)
    parser.add_argument("--passages", type=int, default=5000, help="for each user")
    parser.add_argument("--active", type=int, default=50)
    parser.add_argument("--rates", type=int, nargs="+", default=[2, 5, 10], help="turns a second, in all")
    parser.add_argument("--seconds", type=int, default=45, help="at each rate")
    parser.add_argument("--megabytes", type=int, default=300, help="each server's index_megabytes")
    asked, histories = parser.parse_args(), corpus.histories()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # So that PostgreSQL and the servers are stopped.
    with ExitStack() as stack:
        folder = (asked.keep or Path(stack.enter_context(TemporaryDirectory()))).absolute()
        folder.mkdir(exist_ok=True)
        folder.chmod(0o755)  # Under root, PostgreSQL runs as another user.
        cluster, servers = stack.enter_context(postgres(folder)), []
        os.environ["KENNING_DATABASE"] = url = cluster.url("team")
        keys = load(folder, cluster, scale.Writer(histories, 1), asked.users, asked.passages)
        index_everyone(url, folder / "index", keys)
        for _ in range(2):
            home = Path(stack.enter_context(TemporaryDirectory(dir=folder)))
            shutil.copytree(folder / "index", Home(home).snapshots, copy_function=os.link)
            servers.append(stack.enter_context(closing(Server(home, asked.megabytes))))
        measure(servers, list(keys.values()), scale.prompts(histories), scale.Writer(histories, 2), asked)


if __name__ == "__main__":
    main()
