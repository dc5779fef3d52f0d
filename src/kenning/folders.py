"""What a client reports about the folder it works in. The DSH bundle's `folder.js` reports the same."""

import re
import subprocess
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Folder:
    path: str
    home: str = ""
    """The user's home folder, which is no project."""
    top: str = ""
    """The top of the worktree."""
    git_dir: str = ""
    """The git directory that all of a repository's worktrees share."""
    origin: str = ""
    born: str = ""
    """When the checkout was made, in ms, and an inode of it. These survive a move or a new remote, and no new clone."""


def inspect(path: Path) -> Folder:
    path = path.resolve()
    home = str(Path.home().resolve())
    found, _, upward = _git(path, "rev-parse", "--git-common-dir", "--show-cdup").partition("\n")
    if not found:
        return Folder(str(path), home)
    git_dir = (path / found).resolve()
    origin = re.sub(r"//[^/]*@", "//", _git(path, "config", "--get", "remote.origin.url"))
    # Git writes this file once, when it creates the repository.
    description = git_dir / "description"
    status = description.stat() if description.exists() else None
    born = f"{status.st_mtime_ns // 1_000_000}:{status.st_ino}" if status else ""
    return Folder(str(path), home, str((path / upward).resolve()), str(git_dir), origin, born)


def normalise_origin(url: str) -> str:
    """One spelling for the SSH and HTTPS addresses of a repository: `host/path`. A relative path names nothing."""
    url = url.strip().rstrip("/").removesuffix(".git")
    if re.match(r"/|[A-Za-z]:[\\/]|file://", url):
        return url.removeprefix("file://")
    remote = re.fullmatch(r"\w[\w+.-]*://(?:[^/]*@)?([^/]+?)(?::\d+)?/(.+)|(?:[^/@]+@)?([^/:]+):/?(.+)", url)
    return "/".join(filter(None, remote.groups())).lower().removesuffix(".git") if remote else ""


def _git(path: Path, *arguments: str) -> str:
    try:
        done = subprocess.run(["git", "-C", path, *arguments], capture_output=True, encoding="utf-8", errors="replace")
    except FileNotFoundError:
        return ""
    return done.stdout.rstrip("\r\n") if done.returncode == 0 else ""
