"""The folder that holds one user's data, settings, key and logs."""

import hmac
import os
import sys
from pathlib import Path

# `-P` keeps the working directory, which is somebody's repository, off the import path.
PYTHON = (sys.executable, "-P", "-m")
LAUNCHER = (*PYTHON, "kenning")


class Home:
    def __init__(self, path: Path | None = None) -> None:
        self.path = (path or Path(os.environ.get("KENNING_HOME") or "~/.kenning")).expanduser().absolute()
        self.database = self.path / "kenning.db"
        self.last_database = self.path / "database.txt"
        """Names the PostgreSQL database that it was last served from, without its password."""
        self.settings = self.path / "config.toml"
        self.key_file = self.path / "key"
        self.team = self.path / "team.json"
        self.log = self.path / "server.log"
        self.server_record = self.path / "server.json"
        self.server_lock = self.path / "server.lock"
        self.launch_lock = self.path / "launch.lock"
        self.launch_output = self.path / "launch.log"
        self.snapshots = self.path / "index"
        self.pending = self.path / "pending"
        self.uploads = self.path / "uploads"

    def create(self) -> None:
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)

    def key(self) -> str:
        """The server's key, or "" before its first start."""
        return self.key_file.read_text(encoding="utf-8-sig").strip() if self.key_file.exists() else ""

    def ensure_key(self) -> str:
        """Call only while holding the server lock."""
        if not self.key():
            write_private(self.key_file, os.urandom(32).hex().encode())
        return self.key()


def remote_url() -> str:
    """The server that clients are to call in place of the home's own, or ""."""
    return os.environ.get("KENNING_URL", "").strip().rstrip("/")


def expanded(name: str) -> Path:
    """With `~` as the home folder. A name such as `~$report.docx`, which is no user's, stays as it is."""
    try:
        return Path(name).expanduser()
    except (RuntimeError, ValueError):
        return Path(name)


def proof(key: str, challenge: str, port: int) -> str:
    """Show knowledge of the key without revealing it. The port stops another listener from relaying the answer."""
    return hmac.new(key.encode(), f"{port}:{challenge}".encode(), "sha256").hexdigest()


def write_private(path: Path, content: bytes) -> None:
    """Replace a file whole or not at all, readable by its owner alone."""
    import tempfile  # The hook imports this module before each prompt, and rarely writes.

    path.parent.mkdir(parents=True, exist_ok=True)
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(content)
        Path(draft).replace(path)
    finally:
        Path(draft).unlink(missing_ok=True)
