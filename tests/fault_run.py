"""Break servers while clients use them, then check that nothing was lost, doubled, brought back or leaked.

python tests/fault_run.py --kills 200

The seed fixes the order of the faults and each client's choices. Where they meet is up to the machine.
"""

import argparse
import random
import re
import shutil
import signal
import sqlite3
import sys
import tempfile
import time
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from cluster import Cluster
from distilling import Endpoint, answer, item
from fault_rig import ROOT_KEY, Disk, Proxy, Server, eventually
from fault_users import WORD, Admin, Client, Importer, Record, User

ENGINES = ("sqlite", "postgresql")
_AIMS = ("write", "commit", "import", "forgetting", "migration", "write", "document", "erasure")
_SETTINGS = 'embedder = "none"\ndaily_tokens = 1000000000\n'


class Run:
    def __init__(self, stack, engine, seed, sabotage):
        self.seed, self.chance, self.record, self.stack = seed, random.Random(seed), Record(), stack
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="kenning-faults-")))
        self.folder.chmod(0o755)
        self.disk = stack.enter_context(Disk(self.folder / "disk"))
        self.cluster, self.saved, self.migration_steps = None, {}, 0
        endpoint = stack.enter_context(closing(Endpoint()))
        endpoint.otherwise = lambda prompt: answer(*map(item, re.findall(r"We decided to call it \w+\.", prompt)[-1:]))
        settings = _SETTINGS + endpoint.settings
        if engine == "postgresql":
            self.disk.folder.chmod(0o777)
            self.cluster = stack.enter_context(Cluster(inside=self.disk.folder))
            self.cluster.sql("CREATE DATABASE team")
            self.line = stack.enter_context(closing(Proxy(self.cluster.port)))
            settings += f'database = "{self.cluster.url("team", self.line.port)}"\n'
        homes = [self.disk.folder / f"home{number}" for number in range(2 if self.cluster else 1)]
        self.servers = [stack.enter_context(closing(Server(home, settings, sabotage))) for home in homes]
        for server in self.servers:
            server.start()
        self.users, self.admin = self._people(), Admin(self.record, self.servers, seed, "g", ROOT_KEY, "c")

    def _people(self):
        root, keys = Client(self.record, self.servers, self.seed, "r", ROOT_KEY), {}
        for letter, path, body in (
            ("a", "", {"account_id": "acme", "admin_user_id": "ada"}),
            ("b", "/acme/users", {"user_id": "bob"}),
            ("c", "", {"account_id": "rival", "admin_user_id": "ada"}),
        ):
            keys[letter] = root.once("account", "POST", f"/admin/accounts{path}", body)["user_key"]
        mates = {"a": "b", "b": "a", "c": ""}
        users = [User(self.record, self.servers, self.seed, letter, keys[letter], mates[letter]) for letter in keys]
        (logs := self.folder / "logs").mkdir()
        return [*users, Importer(logs, self.record, self.servers[:1], self.seed, "l", self.servers[0].key)]

    def go(self, kills, progress):
        for user in self.users:
            user.stock()
        for client in (clients := [*self.users, self.admin]):
            client.start()
        others, due = [self.cut_clients, self.fill_disk, self.spoil_snapshots], []
        others += [self.cut_database, self.restart_database] if self.cluster else []
        for number in range(kills):
            self.let_them_work()
            self.kill(_AIMS[number % len(_AIMS)])
            if number < len(others) or self.chance.random() < 0.4:
                due = due or self.chance.sample(others, len(others))
                self.let_them_work()
                due.pop()()
            progress(number + 1, self.record)
        eventually(lambda: self.record.counts["acknowledged forgettings"] > 1, 60)  # A short run may have had none.
        self.record.stopping.set()
        for client in clients:
            client.join()
        self.check()

    def let_them_work(self):
        """By what they get done, so that a slow machine runs the same test."""
        goal = self.record.counts["acknowledged writes"] + self.chance.randrange(5, 25)
        eventually(lambda: self.record.counts["acknowledged writes"] >= goal, 10)

    def kill(self, aim):
        if aim == "migration":
            return self.kill_migration()
        delay, server = self.chance.expovariate(1 / 0.01), self.chance.choice(self.servers)
        busy = eventually(lambda: [one for one, kind in list(self.record.under_way.values()) if kind == aim], 2)
        time.sleep(delay)
        server = busy[0] if busy else server
        kinds = {kind for one, kind in list(self.record.under_way.values()) if one is server}
        server.end()
        self.record.counts.update(["kills", *(f"kills during: {kind}" for kind in kinds)])
        return server.start()

    def kill_migration(self):
        """On SQLite, from format 1. PostgreSQL has no earlier format, so there it is the making of the tables."""
        if not self.migration_steps:
            self.migration_steps = self.migrate(None)
        self.migrate(self.chance.randrange(self.migration_steps))
        self.record.counts.update(["kills", "kills during: migration"])

    def migrate(self, fatal_step):
        with ExitStack() as stack:
            database = stack.enter_context(self.cluster.database()) if self.cluster else ""
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=self.folder)))
            server = stack.enter_context(closing(Server(folder, f'{_SETTINGS}database = "{database}"\n')))
            if not database:
                with closing(sqlite3.connect(server.home.database)) as old:
                    old.executescript((Path(__file__).parent / "formats/1.sql").read_text(encoding="utf-8"))
            assert fatal_step is None or not server.launch(fatal_step), "The migration was not reached"
            server.start()
            owner = Client(self.record, [server], self.seed, "m", server.key)
            owner.once("check", "POST", "/kenning/remember", {"text": (word := owner.word())})
            for wanted in [word] if database else [word, "7443", "Fridays"]:
                self.record.expect(owner.finds(wanted), "lost", f"{wanted}, after a kill at step {fatal_step}")
            return server.steps

    def cut_clients(self):
        self._cut([server.front for server in self.servers], b"/messages/batch", "clients' connections cut")

    def cut_database(self):
        self._cut([self.line], b"COMMIT\0", "database connections cut")

    def _cut(self, proxies, trap, name):
        """First one that has just asked for a write to be made, then all."""
        for proxy in proxies:
            proxy.trap = trap
        eventually(lambda: not all(proxy.trap for proxy in proxies), 3)
        self.let_them_work()
        for proxy in proxies:
            proxy.cut()
        self.record.counts[name] += 1

    def restart_database(self):
        self.cluster.stop(mode := self.chance.choice(["immediate", "immediate", "fast"]))
        self.cluster.start()
        self.record.counts[f"PostgreSQL restarts ({mode})"] += 1

    def fill_disk(self):
        counts, dies = self.record.counts, self.chance.random() < 0.3 and self.chance.choice(self.servers)
        refused = counts["requests refused with 503"]
        with self.disk.full(self.servers, self.chance.choice([0, 1 << 14, 1 << 16])):
            # PostgreSQL has room in its own files for a while, and a limit on the servers' does not reach it.
            patience = 1 if self.cluster and not self.disk.is_mounted else 60
            was_felt = eventually(lambda: counts["requests refused with 503"] > refused + 5, patience)
            if dies:
                dies.end()
        if self.cluster and not eventually(self._database_answers, 3):  # It stops if it cannot write its log.
            self.cluster.stop()
            self.cluster.start()
        if dies:
            dies.start()
        counts.update(["full disks"] + ["full disks that refused writes"] * was_felt + ["kills"] * bool(dies))

    def _database_answers(self):
        return self.cluster.run("pg_isready", "-h", "127.0.0.1", "-p", str(self.cluster.port), check=False)

    def spoil_snapshots(self):
        """A server writes them as it stops. Each is then damaged, or replaced by an older one or another user's."""
        (server := self.chance.choice(self.servers)).end(signal.SIGTERM)
        found = {path: path.read_bytes() for path in sorted(server.home.snapshots.glob("*.snapshot"))}
        chance = random.Random(self.chance.random())  # How many there are must not change the later faults.
        for path, data in found.items():
            at, old = chance.randrange(len(data)), self.saved.setdefault(path, data)
            flipped = data[:at] + bytes([data[at] ^ 1 << chance.randrange(8)]) + data[at + 1 :]
            spoilt = [flipped, data[:at], chance.randbytes(at), old, chance.choice(list(found.values()))]
            path.write_bytes(chance.choice(spoilt))
        self.record.counts["snapshots spoilt"] += len(found)
        server.start()

    def check(self):
        for user in self.users:
            for server in user.servers:
                user.check(server)
        counts, gone = self.record.counts, {*self.admin.erased, *(w for user in self.users for w in user.forgotten)}
        counts["memories distilled"] = sum(counts.pop(f"distilled {user.letter}") for user in self.users)
        for server in self.servers:
            server.end(signal.SIGTERM)
        files = [path for server in self.servers for path in server.home.path.rglob("*") if path.is_file()]
        if self.cluster:
            self.cluster.run("pg_dump", "-f", "dump", self.cluster.url("team"))
            files.append(self.cluster.folder / "dump")
        else:
            with closing(sqlite3.connect(self.servers[0].home.database)) as database:
                faults = [*database.execute("PRAGMA integrity_check"), *database.execute("PRAGMA foreign_key_check")]
            self.record.expect(faults == [("ok",)], "damaged", str(faults))
        for path in files:
            with suppress(FileNotFoundError):
                left = gone.intersection(WORD.findall(path.read_bytes().decode("latin-1")))
                self.record.expect(not left, "back", f"{path.name} still holds {sorted(left)[:5]}")


def run(engine, kills, seed, sabotage=False, progress=lambda *_: None, logs=None):
    """`logs` is a folder for the servers' logs."""
    with ExitStack() as stack:
        one = Run(stack, engine, seed, sabotage)
        try:
            one.go(kills, progress)
        finally:
            one.record.stopping.set()
            for server in one.servers if logs else ():
                shutil.copy(server.home.log, logs / f"{engine}-{server.home.path.name}.log")
        one.record.counts["disk was a file system of its own"] = int(one.disk.is_mounted)
        return one.record


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--engine", choices=ENGINES, help="if not both")
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--sabotage", action="store_true", help="break the servers on purpose, to see the run fail")
    parser.add_argument("--logs", type=Path, help="a folder in which to keep the servers' logs")
    asked, failed = parser.parse_args(), False
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))

    def progress(kills, record):
        if kills % 10 == 0:
            print(f"{kills} kills, {len(record.violations)} violations", *record.violations[-1:], flush=True)

    for engine in [asked.engine] if asked.engine else ENGINES:
        began, record = time.monotonic(), run(engine, asked.kills, asked.seed, asked.sabotage, progress, asked.logs)
        print(f"\n{engine}, seed {asked.seed}, {time.monotonic() - began:.0f} s")
        print(*(f"{count:8,}  {name}" for name, count in sorted(record.counts.items())), sep="\n")
        print(f"{len(record.violations):8,}  violations", *record.violations[:30], sep="\n", flush=True)
        failed = failed or bool(record.violations)
    sys.exit(failed)


if __name__ == "__main__":
    main()
