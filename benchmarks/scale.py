"""One project of many passages: recall at rest and under load, launch, memory, writes and idleness."""

import os
import random
import subprocess
import sys
import sysconfig
import threading
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import corpus
import numpy as np
from harness import Client, kenning, percentiles, table, timed

from kenning.embed.granite import Granite
from kenning.folders import Folder
from kenning.home import LAUNCHER, Home
from kenning.memory import projects, sessions
from kenning.memory.service import Service
from kenning.records import Message
from kenning.search.arrays import unit
from kenning.store import schema

REAL_VECTORS = 10_000
_SESSION = 50
_FOLDER = Folder("bench")  # Its peer name is "bench" too.


class Writer:
    """Messages made of real lines, from the histories and from the source of Python's own library."""

    def __init__(self, histories, seed):
        self._random = random.Random(seed)
        self._talk = [
            line for one in histories for m in corpus.messages(one) for line in m["text"].splitlines() if len(line) > 20
        ]
        files = sorted(
            path for path in Path(sysconfig.get_path("stdlib")).rglob("*.py") if "site-packages" not in path.parts
        )
        lines = (line.strip() for path in files for line in path.read_text("utf-8", "replace").splitlines())
        self._code = [line for line in lines if len(line) > 20]

    def messages(self, count):
        def text(number):
            lines = self._random.choices(self._talk, k=1 + number % 2) + self._random.choices(self._code, k=number % 3)
            return "\n".join(lines)[:450]

        return [{"role": ("user", "assistant")[n % 2], "text": text(n)} for n in range(count)]


def store(rows, start, said, found, embedder_id):
    """Messages of one passage each, and their vectors."""
    scope = projects.ensure(rows, _FOLDER).id
    for at in range(0, len(said), _SESSION):
        some = [(scope, Message(one["role"], one["text"])) for one in said[at : at + _SESSION]]
        sessions.add(rows, sessions.ensure(rows, f"s{start + at}"), some)
    pairs = zip(sorted(rows.changed), found.astype("<f2"), strict=False)
    rows.put(schema.vectors, [{"passage_id": id, "embedder_id": embedder_id, "data": v.tobytes()} for id, v in pairs])


def build(home, size, writer):
    """Straight into the store. Past `REAL_VECTORS`, a vector is a blend of three real ones."""
    service = Service(Home(home))
    service.start()
    service.settle(memory := service.local)
    memory.embedding.close()
    real, chance = None, np.random.default_rng(1)
    for start in range(0, size, REAL_VECTORS):
        said = writer.messages(min(REAL_VECTORS, size - start))
        real = Granite().embed_passages([one["text"] for one in said]) if real is None else real
        found = unit(sum(share * chance.permutation(real) for share in (0.7, 0.2, 0.1))) if start else real
        with memory.space.write() as rows:
            store(rows, start, said, found, memory.indexer.chosen.id)
    memory.status(None)  # Brings the index up to date, as a running server would have.
    service.close()


def _while_importing(client, prompts, writer):
    """Another client stores batches as fast as it can, and the server embeds them."""
    done, batches = threading.Event(), [writer.messages(100) for _ in range(200)]

    def store():
        importer = Client(client.port)
        for number, batch in enumerate(batches):
            if not done.is_set():
                importer.say(f"import{number}-{time.time()}", batch)
        done.set()

    (thread := threading.Thread(target=store)).start()
    importing = [timed(client.recall, prompt) for prompt in prompts if not done.is_set()]
    done.set()
    thread.join()
    return importing, [timed(client.recall, prompt) for prompt in prompts[:150]]


def _step(client, prompt):
    """As in a conversation: the last reply was stored and embedded, and 200 messages are in context."""
    client.say("added", [{"role": "assistant", "text": "That is done, and the tests pass."}])
    client.settle()
    context = {"host": "dsh", "message_ids": [f"message-{n}" for n in range(200)], "has_policy": True}
    return timed(client.call, "POST", "/kenning/step", {"folder": vars(_FOLDER), "prompt": prompt, "context": context})


def measure(home, prompts, writer):
    with kenning(home) as server:
        client = Client(server.port)
        client.recall(prompts[0])
        row = {"Launch to first answer, s": f"{server.launch_seconds:.2f}"}
        row["Launch to first recall, s"] = f"{time.perf_counter() - server.began:.2f}"
        client.settle()
        row["Auto-recall, ms"] = percentiles([timed(client.recall, prompt) for prompt in prompts])
        row["Resident memory, MB"] = round(server.megabytes())
        command, environment = [*LAUNCHER, "recall", "--all"], os.environ | {"KENNING_HOME": str(home)}
        whole = [
            timed(lambda p=p: subprocess.run([*command, p], env=environment, capture_output=True, check=True))
            for p in prompts[:15]
        ]
        row["`kenning recall`, ms"] = round(median(whole))
        row["Add a message, ms"] = percentiles([timed(client.say, "added", [one]) for one in writer.messages(200)])
        row["A DSH step just after a write, ms"] = percentiles([_step(client, prompt) for prompt in prompts[:100]])
        client.settle()
        time.sleep(5)
        busy = sum(server.process.cpu_times()[:2])
        time.sleep(5)
        row["CPU while idle, %"] = (sum(server.process.cpu_times()[:2]) - busy) * 20
        importing, embedding = _while_importing(client, prompts, writer)
        return row | {
            "Auto-recall during an import, ms": percentiles(importing),
            "Auto-recall while embedding, ms": percentiles(embedding),
        }


def prompts(histories):
    every = [question["text"] for one in histories for question in one["questions"]] + [
        text for one in histories for text in one["silent"]
    ]
    return random.Random(1).sample(every, 300)


def run(data, sizes):
    histories = corpus.histories(data)
    writer, columns = Writer(histories, 1), []
    for size in sizes:
        print(f"Building {size:,} passages ...", file=sys.stderr)
        with TemporaryDirectory() as home:
            build(Path(home), size, writer)
            columns.append(measure(home, prompts(histories), writer))
    rows = [[name, *(column[name] for column in columns)] for name in columns[0]]
    table(
        "At scale (two figures are the median and the 95th percentile)",
        ["Passages", *(f"{size:,}" for size in sizes)],
        rows,
    )
