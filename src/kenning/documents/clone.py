"""Make a shallow clone of a repository, within limits of size and time."""

import os
import re
import shutil
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from httpx2 import URL

from kenning.documents import network
from kenning.documents.limits import CLONE_SECONDS, MAX_DOWNLOAD, MAX_FILES, MAX_UNPACKED, MB
from kenning.documents.urls import shown
from kenning.errors import Denied, TooLarge, Unavailable
from kenning.git import end, verdict, version
from kenning.text.redact import MARK, redact

# An older git ignores http.curloptResolve without a word.
_PINS_ADDRESSES = (2, 37)
_WATCH_SECONDS = 0.25
_QUIET = {"GIT_TERMINAL_PROMPT": "0", "GCM_INTERACTIVE": "never", "GIT_LFS_SKIP_SMUDGE": "1", "LC_ALL": "C"}
_OPTIONS = ("--quiet", "--depth=1", "--no-tags", "--no-recurse-submodules", "--template=")


def clone(url: str, target: Path, public_only: bool) -> Path:
    if not (git := shutil.which("git")):
        raise Unavailable("Adding a repository by its URL needs git, which is not installed.")
    if public_only:
        address, settings, environment = _guarded(url)
    else:
        address, settings, environment = url, [], {**os.environ, "GIT_ALLOW_PROTOCOL": "http:https:ssh"}
    command = [git, *(word for one in settings for word in ("-c", one)), "clone", *_OPTIONS, "--", address, str(target)]
    with tempfile.TemporaryFile() as complaints:
        # In a session of its own, ssh has no terminal to prompt on, and git's helpers can be ended with it.
        process = subprocess.Popen(
            command,
            env=environment | _QUIET,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=complaints,
            start_new_session=True,
        )
        try:
            _watch(process, target, shown(url))
        finally:
            end(process)
        if process.returncode:
            complaints.seek(0)
            raise Unavailable(f"{shown(url)} could not be cloned ({_reason(complaints.read(MB), url)}).")
    return target


def _guarded(given: str) -> tuple[str, list[str], dict[str, str]]:
    """The address, settings and environment with which git reaches one public host, as nobody in particular."""
    if not given.lower().startswith(("http://", "https://")):
        raise Denied("Only the user's own command line may clone over ssh. Give the repository's https URL.")
    if version() < _PINS_ADDRESSES:
        raise Unavailable("Cloning for a model or a remote client needs git 2.37 or later.")
    url = URL(given)
    addresses = ",".join(f"[{one}]" if ":" in one else one for one in network.public_addresses(url))
    port = url.port or {"http": 80, "https": 443}[url.scheme]
    # The wildcard holds however curl reads the host's name.
    settings = [f"http.curloptResolve=*:{port}:{addresses}", "http.followRedirects=false", "credential.helper="]
    environment = {name: os.environ[name] for name in ("PATH", "SYSTEMROOT") if name in os.environ}
    environment |= {"HOME": os.devnull, "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    return str(url), settings, environment | {"GIT_ALLOW_PROTOCOL": "http:https"}


def _watch(process: subprocess.Popen[bytes], target: Path, label: str) -> None:
    deadline = time.monotonic() + CLONE_SECONDS
    while process.returncode is None:
        if time.monotonic() > deadline:
            raise Unavailable(f"{label} was not cloned within {CLONE_SECONDS} seconds.")
        with suppress(subprocess.TimeoutExpired):
            process.wait(_WATCH_SECONDS)
        sizes = _sizes(target)
        if sum(_sizes(target / ".git")) > MAX_DOWNLOAD or sum(sizes) > MAX_UNPACKED or len(sizes) > MAX_FILES:
            raise TooLarge(
                f"{label} is too large to clone. The limits are {MAX_DOWNLOAD // MB} MB to download, "
                f"{MAX_UNPACKED // MB:,} MB unpacked and {MAX_FILES:,} files."
            )


def _sizes(folder: Path) -> list[int]:
    sizes = []
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(OSError):  # Git renames files as it goes.
                sizes.append(Path(parent, name).lstat().st_size)
    return sizes


def _reason(complaints: bytes, url: str) -> str:
    """Git's own verdict, without the URLs that it quotes or any part of their credentials."""
    reason = verdict(complaints)
    if credentials := re.match(r"https?://(.*)@", url, re.IGNORECASE):
        for part in filter(None, unquote(credentials[1]).split(":")):
            reason = reason.replace(part, MARK)
    return redact(reason)[:200].rstrip(". \r")
