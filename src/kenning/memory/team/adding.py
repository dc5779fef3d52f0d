"""Add documents from a linked home. A job here reads or fetches them, and then follows the team server's job."""

import tempfile
from dataclasses import asdict, astuple
from pathlib import Path
from typing import Any

from kenning.documents.packing import Packer
from kenning.errors import Invalid
from kenning.memory import jobs, uploads
from kenning.memory.addresses import SCHEME
from kenning.memory.jobs import Job
from kenning.memory.library.resources import KIND, Source
from kenning.memory.service import Service
from kenning.memory.team.link import Link
from kenning.memory.user import Memory
from kenning.store import schema


def submit(service: Service, source: Source | None, asked: dict[str, Any]) -> int:
    """`asked` is for the team server's route. With no source, it names an upload that is there already."""
    with service.local.space.write() as rows:
        given = {"source": source and asdict(source), "scratch": source and source.scratch, "asked": asked}
        id = jobs.add(rows, KIND, source.name if source else asked["source"], given)
    service.jobs.wake(service.local, KIND)
    return id


def run(link: Link, job: Job) -> dict[str, Any]:
    if "asked" not in job.input:
        raise Invalid("This home was linked to a team server before that was done. Add it again.")
    asked = job.input["asked"] | (_sent(link, job, Source(**job.input["source"])) if job.input["source"] else {})
    begun = link.call("add", **asked)
    with job.memory.space.write() as rows:
        rows.update(schema.jobs, {"subject": begun["uri"].removeprefix(SCHEME)}, id=job.id)
    while (there := link.call("job", id=begun["job"], seconds=1))["status"] in jobs.OPEN:
        job.report(**there["progress"])
    if there["status"] != "completed":
        raise Invalid(there["error"] or "It was cancelled.")
    return {**there["result"], "uri": begun["uri"]}


def upload(memory: Memory, link: Link, path: Path, name: str, keeps_binaries: bool) -> dict[str, Any]:
    packer = Packer(keeps_binaries)
    with tempfile.TemporaryFile(dir=memory.home.path) as file:
        name = packer.pack(path, name, file)
        file.seek(0)
        return {"upload": link.upload(name, file), "name": name, "skipped": list(map(astuple, packer.skipped))}


def _sent(link: Link, job: Job, source: Source) -> dict[str, Any]:
    path, name = source.fetched(uploads.folder(job.memory.home, job.memory.space, source.scratch))
    return {"source": source.origin, **upload(job.memory, link, path, name, keeps_binaries=False)}
