"""The journal over a year of work, and a delivery receipt: `python benchmarks/journal.py [MESSAGES]`."""

import os
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import corpus
from harness import Client, kenning, table, timed
from scale import Writer

from kenning import folders
from kenning.home import LAUNCHER, Home
from kenning.memory import projects, sessions
from kenning.memory.service import Service
from kenning.records import Message, ToolCall, milliseconds

_RUNS, _SESSION, _LONG_SESSION, _FILES = 5, 50, 5000, 5000
_BEGAN, _YEAR_MS = milliseconds(datetime(2025, 1, 1, tzinfo=UTC)), 365 * 86_400_000


def turns(said, count, began):
    """Turns of ten messages: a request, two edits, three readings, two commands, and two replies."""
    for n in range(count):
        time, step, path = began + 1000 * n, n % 10, {"file_path": f"src/part{n % 97}.py"}
        if step in (0, 5, 9):
            yield Message("assistant" if step else "user", next(said)["text"], time)
            continue
        name, arguments = ("read" if step < 4 else "edit", path) if step < 7 else ("bash", {"command": "pytest -q"})
        yield Message(
            "tool", "", time, tools=[ToolCall(str(n), name, arguments, "a line of output\n" * 100, "completed")]
        )


def build(home, size, repository):
    home.create()
    home.settings.write_text('embedder = "none"\ndistil = false\n')
    service, said = Service(home), iter(Writer(corpus.histories(), 1).messages(size + _LONG_SESSION))
    with service.local.space.write() as rows:
        scope = projects.ensure(rows, folders.inspect(repository)).id
        planned = [(f"dsh-{at}", _SESSION, at * _YEAR_MS // size) for at in range(0, size, _SESSION)]
        for name, count, began in [*planned, ("dsh-long", _LONG_SESSION, _YEAR_MS + 10**9)]:
            sessions.add(
                rows, sessions.ensure(rows, name), [(scope, one) for one in turns(said, count, _BEGAN + began)]
            )
    service.local.status(None)
    service.close()


def checkout(path):
    (path / "src").mkdir(parents=True)
    for n in range(_FILES):
        (path / f"src/part{n}.py").write_text(f"value = {n}\n" * 500)
    for words in (["init"], ["add", "."], ["commit", "-m", "Begin"]):
        identity = ["-c", "user.name=Bench", "-c", "user.email=bench@example.com"]
        subprocess.run(["git", *identity, *words], cwd=path, check=True, capture_output=True)
    return path


def run(size):
    with TemporaryDirectory() as folder:
        build(home := Home(Path(folder, "home")), size, repository := checkout(Path(folder, "repository")))
        with kenning(home.path) as server:
            Client(server.port).settle()

            def command(words):
                environment = os.environ | {"KENNING_HOME": str(home.path)}
                subprocess.run([*LAUNCHER, *words], cwd=repository, env=environment, check=True, capture_output=True)

            rows = []
            periods = ("2025-W20", "2025-05", "2025-Q2", "2025", "2025 --full")
            for words in (*(f"journal {period}" for period in periods), "receipt --session long"):
                before = sum(server.process.cpu_times()[:2])
                took = median(timed(command, words.split()) for _ in range(_RUNS))
                busy = 1000 * (sum(server.process.cpu_times()[:2]) - before) / _RUNS
                rows.append([f"`kenning {words}`", round(took), round(busy)])
        title = f"{size:,} messages in a year. The receipt: {_LONG_SESSION:,} messages, and {_FILES:,} files in git"
        table(title, ["Command", "Median, ms", "Server's CPU, ms"], rows)


if __name__ == "__main__":
    run(int(sys.argv[1]) if sys.argv[1:] else 100_000)
