"""Add documents from a linked home. It reads or fetches them, since the team server can reach neither."""

import tempfile
from dataclasses import astuple
from pathlib import Path
from typing import Any

from kenning.documents import urls
from kenning.documents.packing import Packer
from kenning.memory.library.resources import Source
from kenning.memory.team.link import Link
from kenning.memory.user import Memory


def add(memory: Memory, link: Link, source: Source, **asked: Any) -> dict[str, Any]:
    """Returns the job that the team server has begun, and its address."""
    with tempfile.TemporaryDirectory(dir=memory.home.path) as folder:
        path, name = Path(source.location), source.name
        if urls.is_url(source.location):
            from kenning.documents import fetch

            path, name = fetch.fetched(source.location, Path(folder), source.public_only)
        uploaded = upload(memory, link, path, name, keeps_binaries=False)
    begun: dict[str, Any] = link.call("add", source=source.origin, **uploaded, **asked)
    return begun


def upload(memory: Memory, link: Link, path: Path, name: str, keeps_binaries: bool) -> dict[str, Any]:
    packer = Packer(link.redacted, keeps_binaries)
    with tempfile.TemporaryFile(dir=memory.home.path) as file:
        name = packer.pack(path, name, file)
        file.seek(0)
        return {"upload": link.upload(name, file), "name": name, "skipped": list(map(astuple, packer.skipped))}
