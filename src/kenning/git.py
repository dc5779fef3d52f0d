"""Read a repository without letting its configuration run a program.

Whoever can write to a checkout can write its `.git/config`, and that includes a model in a sandbox.
"""

import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from functools import cache, cached_property
from pathlib import Path

from kenning.errors import Unavailable

SECONDS, REMOTE_SECONDS = 20, 15
_SETTINGS = {"core.fsmonitor": "", "core.hooksPath": os.devnull, "log.showSignature": "false", "color.ui": "never"}
_SETTINGS["core.splitIndex"] = "false"  # Or an index of our own would leave its other half in the repository.
_ELSEWHERE = re.compile(r"GIT_(?:DIR|WORK_TREE|COMMON_DIR|INDEX_FILE|OBJECT_DIRECTORY|NAMESPACE|\w+_PATHSPECS)")
_QUIET = {"GIT_TERMINAL_PROMPT": "0", "GCM_INTERACTIVE": "never", "GIT_OPTIONAL_LOCKS": "0", "LC_ALL": "C"}


class Repository:
    """No filter, hook or file monitor runs, and no transport, so a partial clone fetches nothing.

    The caller adds `--ignore-submodules=dirty` to a status or a diff, since a submodule has a configuration of its own,
    and `--no-ext-diff --no-textconv` to whatever prints a patch.
    """

    def __init__(self, top: Path) -> None:
        self.top = top

    @classmethod
    def around(cls, folder: Path) -> "Repository | None":
        """Git is not asked, since `core.worktree` could name any folder."""
        top = next((one for one in (folder, *folder.parents) if (one / ".git").exists()), None)
        return cls(top) if top else None

    def read(self, *words: str, given: bytes = b"", **variables: str) -> str:
        """Bytes that are not UTF-8 survive as they do in a file's name. `given` is its standard input."""
        return self._run(words, self._settings, (0,), given, **variables)

    def optional(self, *words: str) -> str:
        """For a command that exits with 1 when there is no such thing."""
        return self._run(words, self._settings, (0, 1)).rstrip("\n")

    def commit(self, name: str = "HEAD") -> str:
        """Its id, or "" if there is none such."""
        return self.optional("rev-parse", "--quiet", "--verify", f"{name}^{{commit}}")

    def branch(self) -> str:
        return self.optional("symbolic-ref", "--quiet", "HEAD").removeprefix("refs/heads/")

    def uncommitted(self) -> dict[str, str]:
        """Each path's two letters of status. An untracked repository ends with a slash."""
        status = self.read("status", "--porcelain", "-z", "-uall", "--no-renames", "--ignore-submodules=dirty")
        return {entry[3:]: entry[:2] for entry in status.split("\0") if entry}

    @cached_property
    def _settings(self) -> dict[str, str]:
        names = self._run(("config", "-z", "--name-only", "--get-regexp", r"^filter\."), _SETTINGS, (0, 1))
        drivers = {name.rpartition(".")[0] for name in names.split("\0") if name}
        return _SETTINGS | {f"{one}.{key}": "" for one in drivers for key in ("clean", "smudge", "process", "required")}

    def _run(
        self,
        words: tuple[str, ...],
        settings: dict[str, str],
        fine: tuple[int, ...] = (0,),
        given: bytes = b"",
        **variables: str,
    ) -> str:
        environment = {"GIT_ALLOW_PROTOCOL": "", "GIT_LITERAL_PATHSPECS": "1", "GIT_WORK_TREE": str(self.top)}
        environment["GIT_CONFIG_COUNT"] = str(len(settings))
        for n, (key, value) in enumerate(settings.items()):
            environment |= {f"GIT_CONFIG_KEY_{n}": key, f"GIT_CONFIG_VALUE_{n}": value}
        _require_settings_from_environment()
        return _git(self.top, words, environment | variables, SECONDS, fine, given)


def remote_refs(url: str) -> dict[str, str]:
    """Ask a remote for its branches and tags. This runs outside any repository, on the user's own settings alone."""
    with tempfile.TemporaryDirectory() as empty:
        environment = {"GIT_ALLOW_PROTOCOL": "file:git:http:https:ssh", "GIT_DIR": str(Path(empty, "none"))}
        listed = _git(Path(empty), ("ls-remote", "--heads", "--tags", "--", url), environment, REMOTE_SECONDS)
    return {name.removesuffix("^{}"): id for id, name in re.findall(r"^([0-9a-f]+)\t(.+)$", listed, re.MULTILINE)}


def version() -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", _git(None, ("version",), {}, SECONDS))[:2]))


@cache
def _require_settings_from_environment() -> None:
    """An older git ignores them without a word."""
    if version() < (2, 31):
        raise Unavailable("Reading a repository safely needs git 2.31 or later.")


def _git(
    folder: Path | None,
    words: tuple[str, ...],
    more: dict[str, str],
    seconds: int,
    fine: tuple[int, ...] = (0,),
    given: bytes = b"",
) -> str:
    if not (program := shutil.which("git")):
        raise Unavailable("Git is not installed.")
    inherited = {name: value for name, value in os.environ.items() if not _ELSEWHERE.fullmatch(name)}
    # In a session of its own, ssh has no terminal to prompt on, and git's helpers can be ended with it.
    with subprocess.Popen(
        [program, "--no-pager", "--no-replace-objects", *words],
        cwd=folder,
        env=inherited | _QUIET | {"GIT_NO_LAZY_FETCH": "1"} | more,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=True,
    ) as process:
        try:
            printed, complaints = process.communicate(given, timeout=seconds)
        except subprocess.TimeoutExpired:
            raise Unavailable(f"git {words[0]} took more than {seconds} seconds.") from None
        finally:
            end(process)
    if process.returncode not in fine:
        raise Unavailable(f"git {words[0]} failed: {verdict(complaints)}.")
    return printed.decode(errors="surrogateescape")


def end(process: subprocess.Popen[bytes]) -> None:
    """End a process that has a session of its own, with its children."""
    if process.poll() is None and sys.platform != "win32":
        os.killpg(process.pid, signal.SIGKILL)
    process.kill()
    process.wait()


def verdict(complaints: bytes) -> str:
    """Git's own reason, without the URLs that it quotes."""
    text = complaints.decode(errors="replace")
    said = re.search(r"(?m)^fatal: (.*)", text) or re.search(r"(?m)^error: (.*)", text)
    return re.sub(r"'?\w+://\S*[^\s:]", "the repository", said[1] if said else "git gave no reason").rstrip(". \r")
