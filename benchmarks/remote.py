"""A linked home: python benchmarks/remote.py [--messages N]

It imports N messages, moves them to a team server on loopback, and asks the same prompts of that server directly and
through the home. The logs are those of importing.py, and there is no embedder.
"""

import argparse
import http.client
import os
import subprocess
import time

import harness
import importing
import psutil

from kenning import client, folders
from kenning.cli import linking
from kenning.home import LAUNCHER, Home

PROMPTS = 400


def spent(processes, action):
    """Seconds, and each process's seconds of CPU."""
    began, before = time.perf_counter(), [sum(one.cpu_times()[:2]) for one in processes]
    action()
    cpu = [sum(one.cpu_times()[:2]) - earlier for one, earlier in zip(processes, before, strict=True)]
    return time.perf_counter() - began, *cpu


def main(count):
    with importing.fresh() as (folder, first):
        (project := folder / "shop").mkdir()
        for number in range(count // importing.PER_SESSION):
            began = importing.LONG_AGO + 3600 * number
            path = importing.write(folder, number, importing.lines(str(number), project, importing.PER_SESSION, began))
            os.utime(path, (began, began))
        importing.run_import()
        first.stop()
        os.environ |= {"KENNING_EMBEDDER": "none", "KENNING_PORT": "0"}
        try:
            server = client.connect(Home(folder / "team"))
            key = server.send("POST", "admin/accounts", account_id="acme", admin_user_id="ada")["user_key"]
            linking.link(Home(), server.url, key, allow_http=False)
            measure(count, server, key, vars(folders.inspect(project)))
        finally:
            client.stop(Home())
            client.stop(Home(folder / "team"))


def measure(count, server, key, folder):
    home = client.connect(Home())
    both = [psutil.Process(home.pid), psutil.Process(server.pid)]

    def move():
        subprocess.run([*LAUNCHER, "move"], check=True, stdout=subprocess.DEVNULL)

    rows = [(name, *spent(both, move), both[0].memory_info().rss / 1e6) for name in ("First", "Again")]
    harness.table(f"Moving {count:,} messages", ("Move", "Seconds", "Home's CPU", "Server's CPU", "Home's MB"), rows)
    direct = client.Client(http.client.HTTPConnection(server.url.removeprefix("http://")), key, server.url)
    ways, prompts = {"Direct": direct, "Forwarded": client.connect(Home())}, importing.SPEECH[: 2 * PROMPTS : 2]
    context = {"host": "dsh", "has_policy": True, "message_ids": [f"id-{n}" for n in range(100)]}
    times, cpu = {name: [] for name in ways}, {}

    def ask(name):
        for prompt in prompts:
            times[name].append(
                harness.timed(lambda p: ways[name].call("step", folder=folder, prompt=p, context=context), prompt)
            )

    for name in [*ways, *ways]:  # The first round warms up.
        times[name].clear()
        cpu[name] = [1000 * seconds / len(prompts) for seconds in spent(both, lambda name=name: ask(name))[1:]]
    rows = [(name, harness.percentiles(times[name]), *cpu[name]) for name in ways]
    harness.table("A recall before a prompt, in ms", ("Way", "p50 / p95", "Home's CPU", "Server's CPU"), rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--messages", type=int, default=100_000)
    main(parser.parse_args().messages)
