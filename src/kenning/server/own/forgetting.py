"""Forgetting and redacting."""

from collections.abc import Callable
from typing import Any

from kenning.errors import Invalid
from kenning.memory import earlier, tree
from kenning.memory.forgetting import forget, forget_text, redaction, traces
from kenning.memory.forgetting.needles import Needle
from kenning.memory.forgetting.receipts import Receipt
from kenning.memory.forgetting.strikers import Patterns, Secret
from kenning.server.call import Call
from kenning.server.own.everyday import InFolder
from kenning.server.routing import Input, Routes
from kenning.store.space import Rows

routes = Routes("/api/v1/kenning")


class Forget(InFolder):
    uri: str | None = None
    text: str | None = None
    session: str | None = None
    project: str | None = None
    """A name. If no project has it, the project of `folder` is meant."""
    recursive: bool = False
    every_project: bool = False
    shared: bool = False
    dry_run: bool = False


class Redact(Input):
    secret: str | None = None
    shared: bool = False
    dry_run: bool = False


@routes.on("POST", "/forget")
def forget_something(call: Call, given: Forget) -> dict[str, Any]:
    if sum(one is not None for one in (given.uri, given.text, given.session, given.project)) != 1:
        raise Invalid("Name one thing to forget: an address, a text, a session or a project.")
    if given.text is None:
        receipt = _carry_out(call, lambda rows: _delete(call, rows, given), None, given.dry_run)
    else:
        needle = Needle(given.text)
        receipt = _carry_out(
            call, lambda rows: forget_text.delete(rows, needle, given.shared), needle.is_in, given.dry_run
        )
    return receipt.result("This would forget" if given.dry_run else "Forgot", given.dry_run)


@routes.on("POST", "/redact")
def redact(call: Call, given: Redact) -> dict[str, Any]:
    striker = Patterns() if given.secret is None else Secret(given.secret)
    receipt = _carry_out(call, lambda rows: redaction.strike(rows, striker, given.shared), striker.is_in, given.dry_run)
    if given.secret is None:
        receipt.note("This looks for secrets of known shapes. `kenning redact -` reads any other from standard input.")
    return receipt.result("This would redact" if given.dry_run else "Redacted", given.dry_run)


def _delete(call: Call, rows: Rows, given: Forget) -> Receipt:
    scopes = call.scopes(rows)
    if given.project is not None:
        call.require_every_project()
        return forget.delete_project(rows, forget.project_named(rows, given.project, given.folder))
    if given.session is not None:
        return forget.delete(rows, f"{tree.SESSIONS}/{earlier.named(rows, given.session, scopes).name}", True, scopes)
    if (path := call.path(given.uri or "")) in (tree.SESSIONS, "~/peers"):
        call.require_every_project()
        if not given.every_project:
            raise Invalid(
                f"{given.uri} holds those of every project, not only this one. Add --every-project if you mean that."
            )
    return forget.delete(rows, path, given.recursive, scopes)


def _carry_out(call: Call, change: Callable[[Rows], Receipt], holds: traces.Holds | None, dry_run: bool) -> Receipt:
    """`holds` is given when words are looked for everywhere."""
    is_local = call.memory is call.service.local
    if holds:
        call.require_every_project()
    receipt = forget.carry_out(call.memory, change, dry_run)
    if holds:
        traces.clear_files(call.memory, receipt, holds, is_local, dry_run)
    return receipt
