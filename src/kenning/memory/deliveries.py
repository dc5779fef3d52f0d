"""The part of a delivery receipt that a session's record holds. `kenning.delivery` adds what the disk shows."""

import re
from typing import Any

from kenning.errors import Denied
from kenning.folders import Folder
from kenning.memory import earlier, projects
from kenning.memory.passages import Scopes
from kenning.memory.projects import Mode, Project
from kenning.memory.threads import commands, outline, record, wording
from kenning.memory.threads.lines import Command, Line, Touch, Verdict
from kenning.memory.turns import Context, own_session
from kenning.memory.user import Memory
from kenning.records import Kind
from kenning.store import schema
from kenning.store.space import Record, Rows

_MOST_COMMANDS, _MOST_SAID = 50, 12
# Other commands, such as a search that found nothing, are how the work was done and no part of what it delivers.
_DELIVERS = re.compile(
    r"(?:^|[;&|(\n]) *(?:git (?:-\S+ \S+ )*(?:commit|push|tag|merge)|gh (?:pr|release) (?:create|merge)"
    r"|docker (?:build|push)|(?:kubectl|terraform) apply|helm (?:install|upgrade)|twine upload"
    r"|(?:[\w./-]+ ){0,2}[\w./-]*(?:deploy|publish)[\w.:-]*)(?: |$)"
)
_LOOKS = re.compile(r"(?:cat|ls|grep|rg|find|head|tail|sed|wc|less|cd|echo|git (?:diff|log|show|add)) [^;&\n]*$")
_CLAIMS = re.compile(
    r"\b(?:pass(?:es|ed|ing)?|green|fixed|resolved|done|works?|working|verified|tested|confirmed|committed|pushed|merged"
    r"|deployed|released|published|added|implemented|created|updated|removed|built|complete[d]?|ready|now)\b"
    r"|通过|修复|修好|解决|完成|验证|提交|推送|合并|部署|发布|新增|添加|实现|已"
)


def recorded(
    memory: Memory, place: Folder | None, session: str | None, context: Context | None = None, no_session: bool = False
) -> dict[str, Any]:
    """Of the session that is named; or else of the conversation that asks; or else of the project's latest."""
    if not memory.settings().receipts:
        raise Denied("Delivery receipts are switched off. Set receipts = true in the settings to have them.")
    memory.capture.catch_up(2)
    with memory.space.read() as rows:
        project, found = projects.find(rows, place), None
        project.require(Mode.ON, Mode.READ_ONLY)
    if memory.link:
        asked = {"folder": place, "session": session, "context": context, "no_session": no_session}
        return dict(memory.link.call("receipt/recorded", **asked))
    with memory.space.read() as rows:
        if session is not None:
            found = earlier.named(rows, session, project.scopes if place else None)
            project = project if place else projects.of_scope(rows, found.scope)
        elif context and context.session:
            found = own_session(rows, context, project.scopes)
        elif not no_session:
            found = _latest(rows, project)
        project.require(Mode.ON, Mode.READ_ONLY)
        roots = rows.column(schema.checkouts, "root", "root", project_id=project.id)
        return {"project": project.name, "roots": roots, **_record(rows, project, found)}


def _latest(rows: Rows, project: Project) -> Record | None:
    """Sessions with no project have nothing in common."""
    newest = rows.all(schema.sessions, "", "-said_at -id", 200, scope=project.scopes) if project.id > 0 else []
    return next((one for one in newest if not _is_subagents(rows, one)), None)


def _record(rows: Rows, project: Project, session: Record | None) -> dict[str, Any]:
    if session is None:
        return {"session": None, "commands": [], "files": [], "said": [], "todo": []}
    whole = outline.build(rows, session, project.scopes)
    calls = [call for turn in whole.turns for call in turn.calls] + _delegated(rows, session, project.scopes)
    calls.sort(key=lambda call: call.time)
    worked = [turn for turn in whole.turns if turn.calls] or whole.turns
    reply = worked[-1].replies[-1] if worked and worked[-1].finished and worked[-1].replies else None
    claims = [one for one in wording.sentences(reply.text if reply else "") if _CLAIMS.search(one.lower())]
    said = [
        {"text": wording.bare(one), "uri": reply.address}
        for one in claims
        if reply and not one.endswith((":", "：", "?"))
    ]
    said += [_said(todo) for todo in whole.todos if todo.status == "completed"]
    return {
        "session": {"id": session.name, "title": whole.title},
        "commands": _commands(calls),
        "files": list(dict.fromkeys(call.text for call in reversed(calls) if isinstance(call, Touch) and call.edited)),
        "said": said[:_MOST_SAID],
        "todo": list(map(_said, whole.open_todos)),
    }


def _is_subagents(rows: Rows, session: Record) -> bool:
    return bool(session.parent) and not rows.first(schema.passages, "id", session_id=session.id, kind=Kind.USER)


def _delegated(rows: Rows, session: Record, scopes: Scopes) -> list[Line]:
    helpers = [one for one in rows.all(schema.sessions, "id parent", parent=session.name) if _is_subagents(rows, one)]
    return [call for one in helpers for turn in record.turns(rows, one.id, scopes) for call in turn.calls]


def _commands(calls: list[Line]) -> list[dict[str, Any]]:
    """The last run of each check and of each command that delivers. Past the limit, failures stay."""
    last_edit = max((at for at, call in enumerate(calls) if commands.edits(call)), default=-1)
    last: dict[str, tuple[int, Command]] = {}
    for at, call in enumerate(calls):
        if isinstance(call, Command) and (call.check or _delivers(call.text[:2000])):
            last[" ".join(call.text.split())] = at, call
    runs = [_command(call, at < last_edit) for at, call in sorted(last.values(), key=lambda run: run[0])]
    return sorted(runs, key=lambda run: run["failed"] and not run["edited_since"])[-_MOST_COMMANDS:]


def _delivers(command: str) -> bool:
    return bool(_DELIVERS.search(command)) and not _LOOKS.match(command)


def _command(call: Command, edited_since: bool) -> dict[str, Any]:
    if call.outcome == Verdict.FAIL:
        kind = "erred" if call.exit_code is None else "exited"
    elif Verdict.INCONCLUSIVE in (call.outcome, call.check):
        kind = "no_outcome"
    else:
        kind = "masked" if call.check == Verdict.FAIL else "ended" if call.exit_code is None else "exited"
    about = {"command": call.text[:2000], "exit_code": call.exit_code, "uri": call.address, "time": call.time}
    failed = Verdict.FAIL in (call.outcome, call.check)
    return about | {"kind": kind, "failed": failed, "is_check": bool(call.check), "edited_since": edited_since}


def _said(line: Line) -> dict[str, str]:
    return {"text": line.text, "uri": line.address}
