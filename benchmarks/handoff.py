"""How long a handoff card takes, and its patch: `python benchmarks/handoff.py`."""

import json
import os
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import corpus
from harness import Client, kenning, percentiles, table, timed
from scale import Writer

from kenning.home import LAUNCHER

_RUNS = 20


def log(folder, session, size):
    """Claude Code's, in turns of ten messages: a prompt, two replies, four commands and three files."""
    said, records = iter(Writer(corpus.histories(), 1).messages(size)), []
    for n in range(size):
        if (place := n % 10) in (0, 4, 9):
            records.append(("assistant" if place else "user", next(said)["text"]))
            continue
        name = "Bash" if place % 2 else "Edit" if place == 6 else "Read"
        given = {"command": f"pytest tests/test_{n % 97}.py -q"} if place % 2 else {"file_path": f"src/m{n % 211}.py"}
        printed = {"type": "tool_result", "tool_use_id": f"c{n}", "content": "A line that a tool printed.\n" * 70}
        records += [
            ("assistant", [{"type": "tool_use", "id": f"c{n}", "name": name, "input": given}]),
            ("user", [printed]),
        ]
    about = {"sessionId": session, "cwd": str(folder)}
    lines = (
        about
        | {
            "type": role,
            "uuid": f"{session}-{n}",
            "timestamp": 1_770_000_000_000 + 1000 * n,
            "message": {"content": one},
        }
        for n, (role, one) in enumerate(records)
    )
    (path := folder.parent / f"{session}.jsonl").write_text("".join(f"{json.dumps(line)}\n" for line in lines))
    return path


def run(scratch):
    (shop := scratch / "shop").mkdir()
    environment = os.environ | {"KENNING_HOME": str(scratch / "home"), "KENNING_EMBEDDER": "none"}

    def command(*words, cwd=shop):
        subprocess.run([*LAUNCHER, *map(str, words)], cwd=cwd, env=environment, check=True, capture_output=True)

    with kenning(scratch / "home", KENNING_EMBEDDER="none") as server:
        rows = []
        for size in (50, 5_000, 50_000):
            command("import", log(shop, session := f"s{size}-", size))
            client = Client(server.port, peer="")
            client.settle()
            asked, busy = ("POST", "/kenning/handoff", {"session": session}), sum(server.process.cpu_times()[:2])
            route = [timed(client.call, *asked) for _ in range(_RUNS)]
            cpu = 1000 * (sum(server.process.cpu_times()[:2]) - busy) / _RUNS
            whole = [timed(command, "handoff", session) for _ in range(_RUNS)]
            rows.append([f"{size:,}", client.call(*asked)["tokens"], percentiles(route), cpu, percentiles(whole)])
        table("A card, ms (p50 / p95)", ["Messages", "Tokens", "Route", "Server's CPU", "Command"], rows)

        rows = []
        subprocess.run(["git", "init", "-q", shop], check=True)
        for count in (5, 500, 5_000):
            for n in range(count):
                (shop / f"m{n}.py").write_text("".join(f"value_{n}_{line} = {line}\n" for line in range(100)))
            subprocess.run(["git", "init", "-q", twin := scratch / f"twin{count}"], check=True)
            sending = timed(command, "handoff", "s50-", "--output", card := scratch / f"{count}.json")
            taking = timed(lambda card=card, twin=twin: command("inbox", "take", card, "--apply", cwd=twin))
            rows.append([f"{count:,}", card.stat().st_size / 1e6, sending, taking])
        table("A card with a patch, ms", ["Files", "MB", "Send", "Take and apply"], rows)


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        run(Path(folder).resolve())
