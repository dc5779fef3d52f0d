"""Fuzz the readers with atheris and the API with hypothesis, for longer than the tests do.

Needs `pip install -e ".[dev]" atheris`, on Linux or macOS. Exits with 1 if it finds a fault.
"""

import argparse
import os
import random
import sys
import tempfile
import time
import traceback
from collections import Counter
from contextlib import chdir, contextmanager
from pathlib import Path

import atheris

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
PUMPED, SLOW_SECONDS = 200_000, 5


@contextmanager
def throwaway():
    from conftest import HOSTS_VARIABLES, MODEL_CACHE

    from kenning.home import Home

    for name in [name for name in os.environ if name.startswith(("KENNING_", "OPENVIKING_", "GIT_", *HOSTS_VARIABLES))]:
        del os.environ[name]
    with tempfile.TemporaryDirectory() as folder:
        (work := Path(folder, "a", "work")).mkdir(parents=True)
        os.environ.update(HOME=str(work.parent), HF_HOME=MODEL_CACHE)
        (home := Home()).create()
        home.settings.write_text('embedder = "none"\n')
        with chdir(work):
            yield home


def one_reader(name, asked, tally):
    """In a child, since atheris never returns. A fault is told once for each place, and the search goes on."""
    from fuzzing import damage, readers

    seen, seeds, chance = set(), readers.TARGETS[name].seeds(), random.Random(asked.seed)

    def attempt(data):
        if time.process_time() > asked.seconds:
            os._exit(0)
        os.write(tally, b".")
        try:
            readers.attempt(name, data, SLOW_SECONDS)
        except (Exception, readers.Hang) as error:  # noqa: BLE001
            frames = traceback.extract_tb(error.__traceback__)
            last = ([one for one in frames if f"{os.sep}kenning{os.sep}" in one.filename] or frames)[-1]
            if (place := f"{type(error).__name__}-{Path(last.filename).stem}-{last.lineno}") not in seen:
                seen.add(place)
                (asked.faults / f"{name}-{place}").write_bytes(data)
                print(f"FAULT {name}: {place}: {str(error)[:200]!r}", flush=True)
                os.write(tally, b"!")

    def mutate(data, most, number):
        return atheris.Mutate(data, most) if number % 2 else damage.mutated(data, random.Random(number))[:most]

    while time.process_time() < asked.seconds / 3:
        attempt(damage.pumped(chance.choice(seeds), chance, PUMPED))
    (corpus := Path.home() / "corpus").mkdir()
    for number, data in enumerate(seeds):
        (corpus / str(number)).write_bytes(data)
    limits = ["-timeout=600", f"-max_len={2 * max(map(len, seeds)) + 6000}"]
    os.dup2(os.open(asked.faults / "atheris.log", os.O_WRONLY | os.O_CREAT | os.O_APPEND), 2)
    atheris.Setup(["fuzz", str(corpus), f"-seed={asked.seed}", *limits], attempt, custom_mutator=mutate)
    atheris.Fuzz()


def fuzz_readers(asked):
    with atheris.instrument_imports(include=["kenning"]), open(os.devnull, "w") as quiet:  # noqa: PTH123
        sys.stderr, loud = quiet, sys.stderr
        from fuzzing.readers import TARGETS

        sys.stderr = loud
    total = Counter()
    for name in [name for name in TARGETS if not asked.only or name in asked.only]:
        with throwaway(), tempfile.TemporaryFile() as tally:
            if not (child := os.fork()):
                try:
                    one_reader(name, asked, tally.fileno())
                finally:
                    traceback.print_exc()
                    os._exit(1)
            crashed = os.waitpid(child, 0)[1] != 0
            tally.seek(0)
            marks = tally.read()
        found = Counter(inputs=marks.count(b"."), faults=marks.count(b"!") + crashed)
        print(f"{name}: {found['inputs']:,} inputs, {found['faults']} faults{' (it crashed)' * crashed}", flush=True)
        total += found
    print(f"Readers: {total['inputs']:,} inputs, {total['faults']} faults")
    return total["faults"]


def fuzz_api(asked):
    from fuzzing import routes

    every = [one for one in routes.operations() if not asked.only or any(word in one[0].path for word in asked.only)]
    chance, faults, statuses, worked = random.Random(asked.seed), set(), Counter(), set()
    until, waiting, swept = time.process_time() + 30 * asked.seconds, [], set()
    while waiting or time.process_time() < until:
        waiting = waiting or chance.sample(every, len(every))
        some, waiting = waiting[:10], waiting[10:]
        with throwaway() as home:
            session = routes.fuzz(home, some, chance.getrandbits(32), 40, swept)
        statuses.update(status for _, status in session.statuses)
        worked |= {path for path, status in session.statuses if status < 300}
        for fault in session.faults.keys() - faults:
            print(f"FAULT {fault}\n{session.faults[fault]}\n".encode(errors="replace").decode(), flush=True)
        faults |= session.faults.keys()
        print(f"{statuses.total():,} requests; {len(waiting)} routes and tools are left in this pass", flush=True)
    print(f"API: {statuses.total():,} requests to {len(every)} routes and tools, {len(faults)} faults")
    print(f"Fields given every kind of junk: {len(swept)}")
    print("Statuses:", dict(sorted(statuses.items())))
    print("Always refused:", *sorted({route.path_format for route, _ in every} - worked))
    return len(faults)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=["readers", "api", "all"], default="all")
    parser.add_argument(
        "--seconds", type=int, default=30, help="of processor time for each reader; the API gets 30 times that"
    )
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", nargs="+", help="names of readers, or parts of routes' paths")
    parser.add_argument("--faults", type=lambda name: Path(name).absolute(), help="the folder for failing inputs")
    asked = parser.parse_args()
    asked.faults = asked.faults or Path(tempfile.mkdtemp(prefix="kenning-faults-"))
    asked.faults.mkdir(exist_ok=True)
    parts = {"readers": fuzz_readers, "api": fuzz_api}
    if sum(run(asked) for name, run in parts.items() if asked.part in (name, "all")):
        sys.exit(f"The readers' failing inputs are in {asked.faults}.")


if __name__ == "__main__":
    main()
