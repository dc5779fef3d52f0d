"""What one server holds: the database, the embedder, the jobs, and the memory of each user who has called."""

import shutil
import threading
import time
from dataclasses import replace
from functools import partial
from typing import Protocol

from kenning import team
from kenning.errors import Invalid
from kenning.home import Home
from kenning.memory import accounts, uploads
from kenning.memory.capture import Capture
from kenning.memory.embedding import Embedding
from kenning.memory.history import hooks, imports
from kenning.memory.history.following import Follower
from kenning.memory.indexer import Indexer
from kenning.memory.jobs import OPEN, Jobs
from kenning.memory.markdown.vault import Vault
from kenning.memory.neighbours import Neighbours
from kenning.memory.priority import Priority
from kenning.memory.residence import Residence
from kenning.memory.team import moving
from kenning.memory.team.link import Link
from kenning.memory.user import Memory
from kenning.settings import LiveSettings, Settings
from kenning.store import space
from kenning.store.engines import open_database
from kenning.store.space import SHARED, Space


class Worker(Protocol):
    """Background work from a layer above."""

    def start(self) -> None: ...
    def close(self) -> None: ...
    def watch(self, memory: Memory) -> None: ...
    def wait(self, memory: Memory, seconds: float | None) -> bool: ...


class Service:
    def __init__(self, home: Home) -> None:
        home.create()
        self.home = home
        self.settings = LiveSettings(home.settings)
        account, _, user = self.settings().identity.partition("/")
        if not (accounts.NAME.fullmatch(account) and accounts.NAME.fullmatch(user)):
            raise Invalid(f"{home.settings}: identity must be an account and a user, as in default/default.")
        self.identity = (account, user)
        """Whom the home's own key stands for."""
        self.link = Link(linked, self.settings) if (linked := team.load(home)) else None
        self.database = open_database(home, self.settings().database)
        if self.database.is_shared:
            shutil.rmtree(home.uploads, ignore_errors=True)  # Copies that a killed server left.
        self.space = Space(self.database, account, SHARED)
        """For the rows that are the server's own."""
        self.priority = Priority()
        self.embedding = Embedding(self.space, self.priority, self._unembedded if self.link else self.settings)
        self.jobs, self.residence = Jobs(), Residence(self.settings)
        self.workers: list[Worker] = []
        """Add them before `start`."""
        self._lock = threading.RLock()
        self._indexers: dict[tuple[str, str], Indexer] = {}
        self._memories: dict[tuple[str, str], Memory] = {}
        self.neighbours = Neighbours(home, self.database, self._all_indexers, self._drop, self._resume_jobs)
        self.local = self.memory(account, user)
        self.residence.kept = (self.local.indexer, self.local.shared)
        self.follower, self.vault = Follower(self.local), Vault(self.local)
        self.local.copies.append(self.vault.clear)
        self.jobs.kinds[imports.KIND] = partial(imports.run, self.follower)
        if self.link:
            self.jobs.kinds[moving.KIND] = partial(moving.run, self.link)
            waiting = (self.local.capture, hooks.of(self.local).logs)
            self.link.retries += [*(partial(one.catch_up, 1) for one in waiting), self.follower.refresh]

    def start(self) -> None:
        self.neighbours.start()
        self.embedding.start()
        self.residence.start()
        if self.link:
            self.workers.clear()  # The team server distils, and the old store rests.
        else:
            self.vault.start()
        for worker in self.workers:
            worker.watch(self.local)
            worker.start()
        self.follower.start()
        hooks.of(self.local).logs.catch_up(0)
        warm_up = partial(self.local.capture.catch_up, 0) if self.link else self.local.warm_up
        threading.Thread(target=warm_up, name="warm-up", daemon=True).start()
        self._resume_jobs()
        uploads.sweep(self.home)

    def close(self) -> None:
        self.neighbours.close()
        if self.link:
            self.link.close()
        self.jobs.close()
        for worker in self.workers:
            worker.close()
        self.follower.close()
        self.vault.close()
        self.embedding.close()
        self.residence.close()
        for indexer in self._all_indexers():
            indexer.save()
        self.database.close()

    def loaded(self, account: str, user: str) -> Memory | None:
        return self._memories.get((account, user))

    def memory(self, account: str, user: str) -> Memory:
        """A user's space is made on first use."""
        if (memory := self.loaded(account, user)) and (not self.database.is_shared or memory.space.exists()):
            return memory
        with self._lock:
            for indexer in filter(None, (self._indexers.get((account, owner)) for owner in (user, SHARED))):
                if not indexer.space.exists():
                    self._drop(indexer)
            if memory := self.loaded(account, user):
                return memory
            own, shared = self._indexer(account, user), self._indexer(account, SHARED)
            own.space.on_this_disk = is_own = (account, user) == self.identity
            capture = Capture(
                own.space, self.home.pending if is_own else None, self.settings, self.link if is_own else None
            )
            made = Memory(self.home, self.settings, self.embedding, own, shared, capture)
            self._memories[account, user] = made
            for worker in self.workers:
                worker.watch(made)
            return made

    def settle(self, memory: Memory, seconds: float | None = None) -> bool:
        """Wait until the user's jobs are done and all can be found by meaning too, or the embedder has failed."""
        began = time.monotonic()
        memory.capture.catch_up(seconds)
        done = self.jobs.wait(memory, seconds=seconds)
        for indexer in (memory.indexer, memory.shared):
            indexer.space.notice()
        if memory is self.local:
            self.follower.catch_up()

        def left() -> float | None:
            return None if seconds is None else max(seconds - (time.monotonic() - began), 0)

        done = done and all(worker.wait(memory, left()) for worker in self.workers)
        return done and self.embedding.wait(left(), retry=True)

    def erase(self, account: str, user: str | None = None) -> None:
        """Delete all that a user has stored, or a whole account. If a kill cuts it short, it can be asked for again."""
        if account == self.identity[0] and user in (None, self.identity[1]):
            raise Invalid(f"{'/'.join(self.identity)} is this server's own user, and cannot be deleted.")
        with self.space.write() as rows:
            accounts.revoke(rows, account, user)
        owners = [one for its, one in space.everyone(self.database) if its == account and user in (None, one)]
        for owner in sorted(owners, reverse=True):  # The shared space goes last, since the others open it.
            if memory := self.loaded(account, owner):
                self.jobs.cancel_all(memory)
            with self._lock:
                self._drop(indexer := self._indexer(account, owner))
                indexer.space.erase()
        with self.space.write() as rows:
            accounts.remove(rows, account, user)
        self.database.scrub(rebuild=True)

    def _resume_jobs(self) -> None:
        """Those that no server is running."""
        for id, account, user, kind in space.with_jobs(self.database, OPEN):
            with self.database.lease(id, kind) as is_free:
                pass
            if is_free:
                self.jobs.wake(self.memory(account, user), kind)

    def _unembedded(self) -> Settings:
        """A linked home searches nothing itself, so it loads no model."""
        return replace(self.settings(), embedder="none")

    def _all_indexers(self) -> list[Indexer]:
        return list(self._indexers.values())

    def _drop(self, indexer: Indexer) -> None:
        """Let go of a space that is erased, and of all that this home holds of it."""
        with self._lock:
            if self._indexers.get(name := (indexer.space.account, indexer.space.owner)) is indexer:
                self.embedding.unwatch(indexer)
                self.residence.unwatch(indexer)
                indexer.close()
                del self._indexers[name]
                self._memories.pop(name, None)
                uploads.discard_all(self.home, indexer.space)

    def _indexer(self, account: str, owner: str) -> Indexer:
        if (account, owner) not in self._indexers:
            shared = self._indexer(account, SHARED).space if owner != SHARED else None
            made = Indexer(Space(self.database, account, owner, shared), self.home.snapshots, self.priority)
            if (account, owner) != self.identity:
                made.space.quota.megabytes = lambda: self.settings().user_megabytes
            self._indexers[account, owner] = made
            self.residence.watch(made)
            self.embedding.watch(made)
        return self._indexers[account, owner]
