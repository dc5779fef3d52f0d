"""Time the views of a session's outline, over HTTP and through the command.

python benchmarks/long_work.py [MESSAGES ...]
"""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path

from harness import Client, kenning, percentiles, table, timed

from kenning.home import LAUNCHER

RUNS = 20
HISTORY = json.loads(min((Path(__file__).parent / "histories").glob("*.json")).read_bytes())


def session(messages):
    """DSH's records. A turn has a request, two replies and seven tool calls, of which three are commands."""
    chance, began = random.Random(1), time.time_ns() // 1_000_000 - 86_400_000
    said = {
        role: [m["text"] for s in HISTORY["sessions"] for m in s["messages"] if m["role"] == role]
        for role in ("user", "assistant")
    }
    events = []

    def add(kind, **data):
        events.append({"type": kind, "seq": len(events), "time": began + 100 * len(events), "data": data})

    def body(text, **more):
        return {"id": str(uuid.uuid4()), "content": [{"type": "text", "text": text}], **more}

    def call(name, lines, **arguments):
        add("assistant/message", message=body(""), usage={"inputTokens": 9000, "outputTokens": 80})
        add("tool/call", callId=(id := str(len(events))), name=name, arguments=json.dumps(arguments))
        add("tool/result", message=body("a line of output, forty characters long\n" * lines, toolCallId=id))

    for _ in range(messages // 10):
        path = f"src/module_{chance.randrange(300)}.py"
        add("turn/start")
        add("user/message", **body(chance.choice(said["user"]), source={"kind": "user"}))
        add("assistant/message", message=body(chance.choice(said["assistant"])))
        call("todo_write", 1, todos=[{"content": f"Step {n}", "status": "pending"} for n in range(5)])
        call("read", 200, file_path=path)
        call("bash", 20, command=f"grep -rn total {path}")
        call("edit", 1, file_path=path, old_string="a" * 200, new_string="b" * 200)
        call("bash", 100, command=f"python -m pytest tests/test_{chance.randrange(300)}.py 2>&1 | tail -100")
        call("read", 200, file_path="README.md")
        call("bash", 10, command="git status --short")
        add("assistant/message", message=body(" ".join(chance.choices(said["assistant"], k=3))))
        add("turn/end", reason={"kind": "completed"})
    return events


def measure(client, home, messages):
    events, id = session(messages), f"long-{messages}"
    client.call("POST", "/kenning/capture", {"host": "dsh", "header": {"id": id}, "events": events})
    client.settle()
    ids = {"requests": [e["data"]["id"] for e in events if "id" in e["data"]]}
    ids["others"] = [e["data"]["message"]["id"] for e in events if "message" in e["data"]]
    asks = {
        "Outline": ("sessions/outline", {"id": id}),
        "Turn receipts": ("sessions/turns", {"id": id}),
        "Welcome-back card": ("sessions/welcome", {"id": id}),
        "Index for a compaction": ("compaction", {"shadowed": {"host": "dsh", **ids}, "tokens": 6000}),
        "`memory_outline`": ("tools/memory_outline", {"context": {"host": "dsh", "session": id}, "arguments": {}}),
    }
    times = {
        name: [timed(client.call, "POST", f"/kenning/{route}", body) for _ in range(RUNS)]
        for name, (route, body) in asks.items()
    }
    environment = os.environ | {"KENNING_HOME": str(home), "KENNING_URL": f"http://127.0.0.1:{client.port}"}

    def command():
        subprocess.run([*LAUNCHER, "sessions", "outline", id], env=environment, check=True, capture_output=True)

    return times | {"`kenning sessions outline`": [timed(command) for _ in range(RUNS // 4)]}


def main(sizes):
    with tempfile.TemporaryDirectory() as home, kenning(home, KENNING_EMBEDDER="none") as server:
        found = [measure(Client(server.port), home, size) for size in sizes]
    rows = [(name, *(percentiles(one[name]) for one in found)) for name in found[0]]
    table("Milliseconds, median / 95th percentile", ["Messages", *(f"{size:,}" for size in sizes)], rows)


if __name__ == "__main__":
    main([int(word) for word in sys.argv[1:]] or [50, 5000, 50_000])
