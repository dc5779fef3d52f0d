"""Adding documents: how long it takes, what it costs meanwhile, and what it does to recall."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle, islice
from pathlib import Path
from pydoc_data.topics import topics
from statistics import mean
from tempfile import TemporaryDirectory

import corpus
import psutil
import quality
from harness import Client, kenning, percentiles, table, timed

from kenning.home import LAUNCHER

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import samples

STDLIB = Path(sysconfig.get_path("stdlib"))
_LONGEST = 30_000


def _repository(folder, count):
    """Python's own library, less its longest files, and repeated if it has too few."""
    found = [path for path in sorted(STDLIB.rglob("*.py")) if "site-packages" not in path.parts]
    usual = [path for path in found if 0 < path.stat().st_size <= _LONGEST]
    for number, path in enumerate(islice(cycle(usual), count)):
        (copy := folder / f"part{number // len(usual)}" / path.relative_to(STDLIB)).parent.mkdir(0o777, True, True)
        shutil.copyfile(path, copy)
    (folder / "zzz.md").write_text("The last file is about quillworts.\n")
    return sum(path.stat().st_size for path in folder.rglob("*.py"))


def _manual(path, pages):
    lines = [line for text in topics.values() for line in text.splitlines() if line.isascii() and len(line) > 40]
    written = ["\n".join(islice(cycle(lines), 45 * page, 45 * page + 45)) for page in range(pages - 1)]
    path.write_bytes(samples.pdf([*written, "The last page is about moonworts."]))


def _add(home, *paths):
    command = [*LAUNCHER, "add", "--general", *map(str, paths)]
    subprocess.run(command, env=os.environ | {"KENNING_HOME": str(home)}, check=True, stdout=subprocess.DEVNULL)


def _megabytes(server):
    try:
        return sum(one.memory_info().rss for one in (server.process, *server.process.children())) / 1e6
    except psutil.NoSuchProcess:
        return 0


def speed(history, files, pages):
    prompts = [question["text"] for question in history["questions"]]
    with TemporaryDirectory() as scratch, kenning(home := Path(scratch, "home")) as server:
        size = _repository(repository := Path(scratch, "repository"), files)
        _manual(manual := Path(scratch, "manual.pdf"), pages)
        quality.store(client := Client(server.port), history)
        client.settle()
        before, idle = [timed(client.recall, prompt) for prompt in prompts * 3], server.megabytes()
        began, during, memory = time.perf_counter(), [], []
        with ThreadPoolExecutor(1) as pool:
            adding = pool.submit(_add, home, repository, manual)
            for prompt in cycle(prompts):
                if adding.done():
                    break
                during.append(timed(client.recall, prompt))
                memory.append(_megabytes(server))
                time.sleep(0.05)
            adding.result()
        assert "zzz.md" in client.recall("quillworts") and f"page {pages}" in client.recall("moonworts")
        return {
            "Size of the repository, MB": size / 1e6,
            "Until the last is found by keyword, s": time.perf_counter() - began,
            "Resident memory before, MB": round(idle),
            "At most, with the reading process, MB": round(max(memory)),
            "Auto-recall before, ms": percentiles(before),
            "Auto-recall meanwhile, ms": percentiles(during),
            "Auto-recall afterwards, while embedding, ms": percentiles([timed(client.recall, p) for p in prompts * 3]),
            "Adding both again, s": timed(_add, home, repository, manual) / 1000,
        }


def library(folder):
    """The top of Python's library, and its language reference."""
    folder.mkdir()
    for path in STDLIB.glob("[a-z]*.py"):
        shutil.copyfile(path, folder / path.name)
    for name, text in topics.items():
        (folder / f"{name}.txt").write_text(text, encoding="utf-8")


def score(port, histories):
    questions = json.loads(Path(__file__).with_name("library.json").read_bytes())
    blocks = {question: Client(port, histories[0]["name"]).recall(question) for question in questions}
    named = [any(f"library/{name}" in blocks[question] for name in names) for question, names in questions.items()]
    groups = quality.score(port, histories).values()
    pooled = {name: float(mean(value for one in groups for value in one[name])) for name in ("recall", "silent")}
    return {
        "Evidence from conversations": pooled["recall"],
        "Silent": pooled["silent"],
        "Questions about the library": 100.0 * mean(named),
    }


def run(data):
    histories = [one for one in corpus.histories(data) if one["silent"] and "fitted" not in corpus.group(one)]
    sizes = [(200, 30), (2000, 300), (20_000, 1200)]
    columns = [speed(histories[0], *size) for size in sizes]
    header = ["Files, and pages of PDF", *(f"{files:,}, {pages:,}" for files, pages in sizes)]
    table("Adding documents", header, [[name, *(one[name] for one in columns)] for name in columns[0]])
    with TemporaryDirectory() as scratch, kenning(home := Path(scratch, "home")) as server:
        for history in histories:
            quality.store(Client(server.port, history["name"]), history)
        Client(server.port).settle()
        without = score(server.port, histories)
        library(folder := Path(scratch, "library"))
        _add(home, folder)
        Client(server.port).settle()
        beside = score(server.port, histories)
    table("Recall beside documents", ["", "Without", "With"], [[name, without[name], beside[name]] for name in without])
