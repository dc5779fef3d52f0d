"""What git shows of a checkout: its commit, what is not committed, and whether a remote has the rest."""

import re
from functools import cached_property

from kenning.delivery.lines import Line
from kenning.errors import Unavailable
from kenning.git import Repository, remote_refs

_MOST_COMMITS = 100
_SHORT = 12


class Checkout:
    def __init__(self, repository: Repository) -> None:
        self._git = repository
        self.commit, self.branch = repository.commit(), repository.branch()
        self.uncommitted = {path.rstrip("/"): code for path, code in repository.uncommitted().items()}
        self._remotes = repository.read("remote").splitlines()

    @cached_property
    def _flags(self) -> dict[str, str]:
        return {entry[2:]: entry[0] for entry in self._git.read("ls-files", "-v", "-z").split("\0") if entry}

    def state(self, path: str) -> str:
        """The kind of a file's line."""
        if code := self.uncommitted.get(path):
            return "untracked" if code == "??" else "changed"
        return {"H": "tracked", None: "untracked"}.get(self._flags.get(path), "unwatched")

    def committed(self) -> list[str]:
        """The files of the commits that are yet to be pushed, or else those of the last one."""
        if not self.commit:
            return []
        unpushed = self._remotes and self._git.read("rev-list", "-1", self.commit, "--not", "--remotes", "--")
        which = (f"-{_MOST_COMMITS}", self.commit, "--not", "--remotes") if unpushed else ("-1", self.commit)
        form = ("--format=", "--name-only", "-z", "--root", "--no-renames", "--diff-merges=first-parent")
        return [path for path in self._git.read("log", *form, *which, "--").split("\0") if path in self._flags]

    def published(self, ask: bool) -> Line:
        if not self.commit:
            return Line("no_commit")
        facts = {"commit": self.commit[:_SHORT]}
        if not self._remotes:
            return Line("no_remote", facts)
        form = ("--format=%(refname:lstrip=2) %(objectname)", "--contains", self.commit, "refs/remotes")
        holders = dict(line.split(" ") for line in self._git.read("for-each-ref", *form).splitlines())
        facts["remote"] = self._remote(holders)
        try:
            return self._asked(facts, holders) if ask else self._logged(facts, holders)
        except Unavailable as error:
            return Line("no_answer", facts | {"reason": str(error).rstrip(".")})

    def _remote(self, holders: dict[str, str]) -> str:
        """One that is thought to have the commit, or else the one that a push would go to."""
        keys = (f"branch.{self.branch}.pushRemote", "remote.pushDefault", f"branch.{self.branch}.remote")
        named = [*(self._git.optional("config", "--get", key) for key in keys), "origin", *self._remotes]
        known = [name for name in named if name in self._remotes]
        return next((name for name in known if any(ref.startswith(f"{name}/") for ref in holders)), known[0])

    def _logged(self, facts: dict[str, str], holders: dict[str, str]) -> Line:
        """A remote-tracking branch proves nothing by itself. Git logs a push only when the remote has accepted it."""
        own = [ref for ref in holders if ref.startswith(f"{facts['remote']}/")]
        for ref in sorted(own, key=lambda ref: ref != f"{facts['remote']}/{self.branch}")[:3]:
            logged = self._git.read("log", "-g", "-1", "--format=%H %gs", f"refs/remotes/{ref}", "--")
            if logged.strip() == f"{holders[ref]} update by push":
                return Line("push_logged", facts | {"ref": ref})
        return Line("not_asked", facts) if own else Line("no_push", facts | {"count": self._ahead("--remotes")})

    def _asked(self, facts: dict[str, str], holders: dict[str, str]) -> Line:
        url = self._git.optional("config", "--get", f"remote.{facts['remote']}.url")
        is_path = not re.match(r"[^/]*:|~", url)
        refs, own = remote_refs(str(self._git.top / url) if is_path else url), f"refs/heads/{self.branch}"
        known = self._git.commit(refs[own]) if own in refs else ""
        holding = {self.commit, *holders.values(), *[known] * bool(known and not self._ahead(known))}
        if found := sorted((ref for ref, id in refs.items() if id in holding), key=lambda ref: ref != own):
            return Line("pushed", facts | {"ref": found[0], "tip": refs[found[0]][:_SHORT]})
        # A branch whose tip was never fetched may hold the commit, or not.
        others = {f"refs/heads/{ref.removeprefix(facts['remote'] + '/')}" for ref in holders} - {own}
        if (own in refs and not known) or not others.isdisjoint(refs):
            return Line("moved", facts)
        return Line("unpushed", facts | {"count": self._ahead(known or "--remotes") or 1})

    def _ahead(self, of: str) -> int:
        return int(self._git.read("rev-list", "--count", self.commit, "--not", of, "--"))
