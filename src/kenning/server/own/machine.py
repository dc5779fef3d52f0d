"""The settings, the hosts, and what DSH borrows from other agents. Only the home's own key reaches them."""

import time
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from kenning import folders, settings_form
from kenning.distil import endpoint
from kenning.distil.queue import Lease
from kenning.errors import Invalid, NotFound
from kenning.hosts import installed
from kenning.server.call import Call
from kenning.server.routing import Input, Routes

routes = Routes("/api/v1/kenning", local=True)
_CHECK_SECONDS = 30


class Change(Input):
    values: dict[str, str | int | bool | None] = {}
    """Null resets one."""


class Check(Input):
    what: Literal["llm", "embedder"]


class Rule(Input):
    only: bool
    names: list[str]


class Borrow(Input):
    path: str | None = Field(None, pattern=r"^[^\x00]+$", max_length=4096)
    """The project's folder."""
    choices: dict[Literal["skills", "servers"], Rule] = {}
    skills: list[str] = []
    """These two are the project's, as the route `choices` gives them."""
    action: Literal["link", "unlink", "mount", "unmount"] | None = None
    name: str = ""
    source: str = ""


@routes.on("POST", "/settings")
def change_settings(call: Call, given: Change) -> dict[str, Any]:
    call.require_local("see or change its settings")
    path = call.service.home.settings
    if given.values:
        settings_form.save(path, given.values)
        call.service.embedding.follow_settings()
        call.distiller.wake(call.memory)
    fields = settings_form.described(call.service.settings())
    about = {"path": str(path), "problem": call.service.settings.problem, "linked": call.memory.link is not None}
    return about | {"fields": fields}


@routes.on("POST", "/settings/check")
def check(call: Call, given: Check) -> dict[str, Any]:
    """Try the saved model, with a few words that are not the user's."""
    call.require_local("check its models")
    began, chosen = time.monotonic(), call.service.settings()
    if given.what == "embedder":
        (embedding := call.service.embedding).follow_settings()
        embedding.wait(0, retry=True)
        embedding.wait_until_loaded(_CHECK_SECONDS)
        began, works = time.monotonic(), embedding.meaning(f"A check at {time.time()}") is not None
        detail = embedding.state.detail or f"the embedder is {embedding.state.stage}"
    elif chosen.llm_url:
        outcome = endpoint.ask(chosen, Lease(0, "", "", "This is a check.", "Answer OK.", 16, _CHECK_SECONDS))
        works, detail = not outcome.failure, outcome.failure or chosen.llm_model
    else:
        works, detail = False, "no endpoint is set"
    return {"ok": works, "detail": detail, "milliseconds": round(1000 * (time.monotonic() - began))}


@routes.on("POST", "/hosts")
def hosts(call: Call) -> list[dict[str, Any]]:
    call.require_local("see what is installed on its disk")
    return installed.survey()


@routes.on("POST", "/borrowed")
def borrowed(call: Call, given: Borrow) -> dict[str, Any]:
    from kenning.hosts.borrow import project
    from kenning.hosts.borrow.links import Links
    from kenning.hosts.borrow.mounts import Mounts
    from kenning.hosts.dsh.install import Dsh

    call.require_local("see or change what DSH borrows")
    if not (path := Path(given.path or Path.home())).is_absolute():
        raise Invalid(f"Give a whole path, not {given.path}.")
    if not path.is_dir():
        raise NotFound(f"The project's folder, {path}, is not on this machine.")
    home, folder = call.service.home, folders.inspect(path)
    links, mounts = Links(Dsh.locate()), Mounts(home, folder)
    if given.action in ("link", "unlink"):
        links.choose(given.name, given.source) if given.action == "link" else links.switch_off(given.name)
        links.apply([given.name])
    elif given.action == "mount":
        offer, *others = mounts.candidates(given.name, given.source or None)
        if others:
            raise Invalid(f"More than one server is called {given.name}. Name its host.")
        mounts.mount([offer])
    elif given.action == "unmount":
        mounts.unmount([given.name])
    choices: dict[str, Any] = {kind: vars(rule) for kind, rule in given.choices.items()}
    if "choices" in given.model_fields_set and given.path:
        project.keep_choices(home, folder, choices)
    return {
        "links": [one.summary() for one in links.offers()],
        "mounts": [one.summary() for one in mounts.offers()],
        "use": project.overview(home, folder, choices, given.skills),
        "problems": mounts.problems,
    }
