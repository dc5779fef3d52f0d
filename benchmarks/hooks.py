"""How long Claude Code and Codex wait for the prompt hook: the whole process, through a shell, as they run it.

python benchmarks/hooks.py [--runs 100]
"""

import argparse
import json
import os
import resource
import shlex
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path

import corpus
import harness

from kenning.home import LAUNCHER

_TURNS = (10, 1000)
_TURNS_IN_CONTEXT = 200  # Over two million tokens.
_COMPACTIONS = {"claude-code": {"type": "system", "subtype": "compact_boundary"}, "codex": {"type": "compacted"}}
_PRINTED = "A line that a tool printed.\n" * 1750


def turn(host, session, folder, prompt, reply):
    """A prompt, a tool call that prints 50 kB, and a reply, as the host logs them."""
    call = str(uuid.uuid4())
    if host == "codex":
        payloads = [
            {"type": "message", "role": "user", "content": prompt},
            {"type": "function_call", "name": "exec_command", "arguments": '{"cmd": "make"}', "call_id": call},
            {"type": "function_call_output", "call_id": call, "output": _PRINTED},
            {"type": "message", "role": "assistant", "content": reply},
        ]
        header = {"type": "session_meta", "payload": {"id": session, "cwd": folder}}
        return [header, *({"type": "response_item", "payload": payload} for payload in payloads)]
    said = [
        ("user", prompt),
        ("assistant", [{"type": "tool_use", "id": call, "name": "Bash", "input": {"command": "make"}}]),
        ("user", [{"type": "tool_result", "tool_use_id": call, "content": _PRINTED}]),
        ("assistant", reply),
    ]
    about = {"sessionId": session, "cwd": folder}
    return [about | {"type": role, "uuid": str(uuid.uuid4()), "message": {"content": one}} for role, one in said]


def run(command, event=None):
    """Milliseconds on the clock, milliseconds of the process's CPU, and what it printed."""
    used, began = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]), time.perf_counter()
    done = subprocess.run(command, shell=True, input=json.dumps(event).encode(), capture_output=True, check=True)
    waited = time.perf_counter() - began
    return 1000 * waited, 1000 * (sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - used), done.stdout


def measure(server, host, folder, turns, texts, runs):
    session, command = str(uuid.uuid4()), shlex.join([*LAUNCHER, "hook", host])
    log = folder / f"{session}.jsonl"
    about = {"session_id": session, "cwd": str(folder), "transcript_path": str(log)}

    def add(number):
        with log.open("a") as file:
            records = turn(host, session, str(folder), f"Do step {number}.", f"Step {number} is done.")
            records += [_COMPACTIONS[host]] * (number % _TURNS_IN_CONTEXT == _TURNS_IN_CONTEXT // 2)
            file.writelines(f"{json.dumps(record)}\n" for record in records)

    for number in range(turns):
        add(number)
    resumed = run(command, about | {"hook_event_name": "SessionStart", "source": "resume"})[0]
    while run(command, about | {"hook_event_name": "Stop"})[0] > 500:  # The log's first reading.
        time.sleep(1)
    harness.Client(server.port).settle()
    waits, own, servers, recalled = [], [], [], 0
    for number, prompt in enumerate(texts[:runs], turns):
        before = sum(server.process.cpu_times()[:2])
        waited, used, printed = run(command, about | {"hook_event_name": "UserPromptSubmit", "prompt": prompt})
        assert b"unavailable" not in printed[:60], printed
        waits.append(waited), own.append(used), servers.append(1000 * (sum(server.process.cpu_times()[:2]) - before))
        recalled += b"<memory>" in printed
        add(number)
        run(command, about | {"hook_event_name": "Stop"})
        harness.Client(server.port).settle()
    size = f"{log.stat().st_size / 1e6:.0f} MB"
    return [host, size, *map(harness.percentiles, (waits, own)), sum(servers) / runs, f"{recalled}/{runs}", resumed]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100)
    runs = parser.parse_args().runs
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed package has its bytecode.
        os.environ.update(PYTHONPYCACHEPREFIX=f"{scratch}/bytecode", KENNING_HOME=f"{scratch}/home")
        subprocess.run(["git", "init", "-q", folder := Path(scratch, "shop")], check=True)
        said = [message["text"] for history in corpus.histories() for message in corpus.messages(history)]
        earlier = [
            turn("claude-code", "earlier", str(folder), *pair) for pair in zip(said[::2], said[1::2], strict=False)
        ]
        (log := folder / "earlier.jsonl").write_text("".join(f"{json.dumps(r)}\n" for one in earlier for r in one))
        with harness.kenning(f"{scratch}/home") as server:
            subprocess.run([*LAUNCHER, "import", log], check=True, capture_output=True)
            harness.Client(server.port).settle()
            prompts = [text[:200] for text in said[:: len(said) // runs]]
            bare = [run(shlex.join([sys.executable, "-c", "pass"]))[:2] for _ in range(runs)]
            rows = [
                measure(server, host, folder, turns, prompts, runs)
                for turns in _TURNS
                for host in ("claude-code", "codex")
            ]
    rows.append(["python -c pass", "", *map(harness.percentiles, zip(*bare, strict=True)), "", "", ""])
    header = ["Host", "Log", "Wait, p50 / p95", "Hook's CPU", "Server's CPU, mean", "Recalled", "First event"]
    harness.table(f"The prompt hook in ms, with {len(said):,} earlier messages", header, rows)


if __name__ == "__main__":
    main()
