"""Importing and following: python benchmarks/importing.py [--messages N] [--vectors]

The logs are Claude Code's, written here: speech from benchmarks/histories, and for two messages in five a tool call
whose output is Python source. Everything lives in a temporary folder.
"""

import argparse
import json
import os
import random
import subprocess
import sysconfig
import tempfile
import threading
import time
import uuid
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

import harness

from kenning import client
from kenning.home import LAUNCHER, Home

PER_SESSION, PROJECTS, LONG_AGO = 100, 20, 1_750_000_000
HISTORIES = [json.loads(path.read_bytes()) for path in sorted(Path(__file__).with_name("histories").glob("*.json"))]
SPEECH = [m["text"] for history in HISTORIES for session in history["sessions"] for m in session["messages"]]
SOURCE = "".join(path.read_text("utf-8") for path in sorted(Path(sysconfig.get_path("stdlib")).glob("[a-f]*.py")))
chance = random.Random(1)


def line(session, cwd, role, content, seconds):
    record = {
        "type": role,
        "sessionId": session,
        "uuid": str(uuid.UUID(int=chance.getrandbits(128))),
        "cwd": str(cwd),
        "timestamp": datetime.fromtimestamp(seconds, UTC).isoformat(),
        "message": {"role": role, "content": content},
    }
    return json.dumps(record) + "\n"


def lines(session, cwd, count, began):
    for at in range(count):
        if at % 5 in (2, 3):
            start, size = chance.randrange(len(SOURCE)), min(int(chance.lognormvariate(6.8, 1.2)), 50_000)
            call = {
                "type": "tool_use",
                "id": f"t{at}",
                "name": "Read",
                "input": {"file_path": f"{cwd}/m{start % 500}.py"},
            }
            result = {"type": "tool_result", "tool_use_id": f"t{at}", "content": SOURCE[start : start + size]}
            yield line(session, cwd, "assistant", [call], began + at) + line(session, cwd, "user", [result], began + at)
        else:
            text = f"{chance.choice(SPEECH)} (ticket{chance.randrange(50_000)})"
            yield line(session, cwd, "assistant" if at % 5 else "user", text, began + at)


def write(home, name, content):
    (path := home / ".claude/projects/all" / f"{name}.jsonl").parent.mkdir(parents=True, exist_ok=True)
    with path.open("a", encoding="utf-8") as file:
        file.writelines(content)
    return path


@contextmanager
def fresh(vectors=False):
    with tempfile.TemporaryDirectory() as folder:
        os.environ.setdefault("HF_HOME", str(Path.home() / ".cache/huggingface"))
        for name in [name for name in os.environ if name.endswith(("_HOME", "_DIR", "APPDATA")) and name != "HF_HOME"]:
            del os.environ[name]
        os.environ |= {"HOME": folder, "USERPROFILE": folder, "KENNING_HOME": f"{folder}/kenning"}
        with harness.kenning(Home().path, KENNING_EMBEDDER="builtin" if vectors else "none") as server:
            harness.Client(server.port).settle()
            yield Path(folder), server


def cpu(server):
    return sum(server.process.cpu_times()[:2])


def run_import():
    done = subprocess.run([*LAUNCHER, "import", "--json"], check=True, capture_output=True)
    return json.loads(done.stdout)["hosts"][0]["new"]


def watched_import(server, probe, every):
    """Seconds, seconds of the server's CPU, and what `probe` gave meanwhile."""
    samples, began, spent = [], time.perf_counter(), cpu(server)
    (importing := threading.Thread(target=run_import)).start()
    while importing.is_alive():
        samples.append(probe())
        importing.join(every)
    return time.perf_counter() - began, cpu(server) - spent, samples


def idle(server):
    time.sleep(5)
    spent = cpu(server)
    time.sleep(20)
    return 1000 * (cpu(server) - spent)


def until_recalled(api, word):
    began = time.perf_counter()
    while not api.call("recall", query=word, all_projects=True)["entries"]:
        time.sleep(0.02)
    return time.perf_counter() - began


def many(count, vectors):
    with fresh(vectors) as (home, server):
        projects = [home / f"project{number}" for number in range(PROJECTS)]
        for project in projects:
            subprocess.run(["git", "init", "-q", project], check=True)
        for number in range(count // PER_SESSION):
            began = LONG_AGO + 3600 * number
            path = write(home, number, lines(str(number), projects[number % PROJECTS], PER_SESSION, began))
            os.utime(path, (began, began))
        size, api = sum(path.stat().st_size for path in path.parent.iterdir()) / 1e6, client.connect(Home())

        def recall():
            return harness.timed(lambda: api.call("recall", query=chance.choice(SPEECH)[:200], all_projects=True))

        seconds, spent, recalls = watched_import(server, recall, 0.5)
        seconds += until_recalled(api, "ticket77")
        rows = [
            (f"{count:,} messages ({size:.0f} MB) findable by keyword, s", seconds),
            ("The server's CPU for that, s", spent),
            ("Recall meanwhile, median / 95th percentile, ms", harness.percentiles(recalls)),
            ("Recall afterwards, ms", harness.percentiles([recall() for _ in range(100)])),
            (
                "The same import again, whole process, ms",
                harness.percentiles([harness.timed(run_import) for _ in range(5)]),
            ),
        ]
        if not vectors:
            rows.append(("The server's CPU in 20 idle seconds, ms", idle(server)))
        for name, what, word in ((0, "an old", "zeppelin"), ("new", "a new", "gondola")):
            write(home, name, [line(str(name), projects[0], "user", f"The {word} is moored.", time.time())])
            rows.append((f"From a turn in {what} log to its recall, s", until_recalled(api, word)))
        if not vectors:
            rows.append(("The server's CPU in 20 idle seconds just after a turn, ms", idle(server)))
    harness.table("Many logs", ("Measure", "Result"), rows)


def large():
    endless = SOURCE * (20_000_000 // len(SOURCE) + 1)

    def output(size):
        call = {"type": "tool_use", "id": "t", "name": "Bash", "input": {"command": "make"}}
        result = {"type": "tool_result", "tool_use_id": "t", "content": endless[:size]}
        return line("big", "/src", "assistant", [call], LONG_AGO) + line("big", "/src", "user", [result], LONG_AGO)

    logs = {
        "20 MB, in tool outputs of 100 kB": lambda: (output(100_000) for _ in range(200)),
        "200 MB, in tool outputs of 100 kB": lambda: (output(100_000) for _ in range(2000)),
        "One tool output of 20 MB": lambda: [output(20_000_000)],
        "One prompt of 20 MB": lambda: [line("big", "/src", "user", endless[:20_000_000], LONG_AGO)],
    }
    rows = []
    for name, content in logs.items():
        with fresh() as (home, server):
            write(home, "big", content())
            before = server.megabytes()
            seconds, _, sizes = watched_import(server, server.megabytes, 0.02)
            rows.append((name, seconds, before, max(*sizes, server.megabytes())))
    harness.table("One large log", ("Log", "Seconds", "Server before, MB", "Highest sample, MB"), rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--messages", type=int, default=100_000)
    parser.add_argument("--vectors", action="store_true", help="with the built-in embedder at work, as by default")
    arguments = parser.parse_args()
    many(arguments.messages, arguments.vectors)
    large()
