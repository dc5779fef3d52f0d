"""The same calls on Kenning and on OpenViking, in turn."""

import shlex
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import corpus
from harness import Client, Server, kenning, table, timed

ROOT = "viking://~/memories/events"


@contextmanager
def _openviking(command, port):
    """The command may start stand-ins for its models too. Only the server's own process is measured."""
    server = Server(shlex.split(command), port)
    try:
        family = [server.process, *server.process.children(recursive=True)]
        own = next(one for one in reversed(family) if any("openviking-server" in word for word in one.cmdline()))
        server.launch_seconds -= own.create_time() - server.process.create_time()
        server.process = own
        yield server
    finally:
        server.stop()


def _load(client, texts):
    client.call("POST", "/fs/mkdir", {"uri": ROOT})
    files = [{"uri": f"{ROOT}/{n // 20}/{n}.md", "content": text, "mode": "create"} for n, text in enumerate(texts)]
    for start in range(0, len(files), 100):
        client.call("POST", "/content/batch-write", {"root_uri": ROOT, "operations": files[start : start + 100]})
    client.settle()


def _operations(texts, questions):
    def post(path, body):
        return lambda client, n: client.call("POST", path, body(n))

    return {
        "Add a message": post("/sessions/now/messages", lambda n: {"role": "user", "content": texts[n]}),
        "Auto-recall": lambda client, n: client.recall(questions[n], session_id="now", dedup_turns=5, peer_scope="all"),
        "Find": post("/search/find", lambda n: {"query": questions[-1 - n]}),
        "Read": lambda client, n: client.call("GET", "/content/read", uri=f"{ROOT}/{n // 20}/{n}.md"),
        "List": lambda client, n: client.call("GET", "/fs/ls", uri=f"{ROOT}/{n % 20}"),
        "Grep": post("/search/grep", lambda n: {"uri": ROOT, "pattern": f"air.?ship{n}"}),
        "Write until searchable": post(
            "/content/write", lambda n: {"uri": f"{ROOT}/new/{n}.md", "content": f"{n}: {texts[n]}", "wait": True}
        ),
    }


def _megabytes(environment):
    return sum(path.lstat().st_size for path in Path(environment).rglob("*") if path.suffix != ".pyc") / 1e6


def _our_size():
    with TemporaryDirectory() as folder:
        subprocess.run(
            [sys.executable, "-m", "pip", "install", "-q", "--target", folder, corpus.HERE.parent], check=True
        )
        return _megabytes(folder)


def run(data, items, command, port, environment):
    """Returns how many times better Kenning is at each thing."""
    histories = sorted(corpus.histories(data), key=lambda one: items <= 1000 and corpus.family(one) != "locomo")
    histories = [one for one in histories if not one["own"]] or histories
    texts = [message["text"] for one in histories for message in corpus.messages(one)][:items]
    questions = list(dict.fromkeys(question["text"] for one in histories for question in one["questions"]))[:200]
    with TemporaryDirectory() as home, _openviking(command, port) as peer, kenning(home) as ours:
        servers = (ours, peer)
        clients = [Client(server.port) for server in servers]
        for client in clients:
            client.settle()
        rows = {"Load and embed, s": [timed(_load, client, texts) / 1000 for client in clients]}
        for name, operation in _operations(texts, questions).items():
            for client in clients:
                client.settle()
            time.sleep(0.5)
            pairs = [[timed(operation, c, n) for c in clients] for n in range(20 if name[0] in "GW" else 80)]
            rows[f"{name}, ms"] = [median(side) for side in zip(*pairs, strict=True)]
        rows["Launch to first answer, s"] = [server.launch_seconds for server in servers]
        rows["Resident memory, MB"] = [server.megabytes() for server in servers]
    if environment:
        rows["Installed size, MB"] = [_our_size(), _megabytes(environment)]
    cells = [[name, f"{ours:.3g}", f"{peer:.4g}", peer / ours] for name, (ours, peer) in rows.items()]
    table(f"Beside OpenViking, at {len(texts):,} items", ["", "Kenning", "OpenViking", "Times better"], cells)
    return {name.partition(",")[0]: peer / ours for name, (ours, peer) in rows.items()}
