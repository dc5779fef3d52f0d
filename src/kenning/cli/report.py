"""The server's answers, in words."""

from typing import Any

from kenning.cli import ledger
from kenning.cli.history_report import limits
from kenning.cli.terminal import counted

Answer = dict[str, Any]
_PREPARING = {
    "loading": "loading",
    "downloading": "downloading",
    "building": "being built",
    "calibrating": "being calibrated",
}


def remembered(kept: Answer) -> str:
    where = {None: "every project", "no project": "conversations that have no project"}.get(
        kept["project"], kept["project"]
    )
    redacted = f"\nA secret was left out: {kept['text']}" if "[redacted]" in kept["text"] else ""
    return f"Remembered for {where}: {kept['uri']}{redacted}"


def recalled(found: Answer) -> str:
    entries = [
        f"[{entry['date']} {entry['uri']}{entry['project'] and ' from '}{entry['project']}]\n{entry['text']}"
        for entry in found["entries"]
    ]
    explanation = [_explained(found["explanation"])] if "explanation" in found else []
    return "\n\n".join((entries or ["Nothing stored matches."]) + explanation)


def _explained(why: Answer) -> str:
    def reasons(effects: dict[str, float]) -> str:
        return "; ".join(f"{name} {effect:+.1f}" for name, effect in effects.items()) or "nothing stands out"

    lines = [
        f"Searched by {why['method']}. The chance that this prompt needs memory is {why['need']:.0%}: "
        f"a search needs {why['search_gate']:.0%}, and automatic recall {why['auto_gate']:.0%}.",
        f"  because: {reasons(why['reasons'])}",
    ]
    for hit in why["hits"]:
        lines += [
            f"{hit['share']:6.1%} {hit['uri']}, {hit['outcome']}",
            f"       {hit['text']}",
            f"       because: {reasons(hit['reasons'])}",
        ]
    return "\n".join(lines)


def search(found: Answer) -> str:
    embedder = found["embedder"]
    if embedder["stage"] == "ready":
        waiting = f"; {counted(found['unembedded'], 'passage')} still to embed" if found["unembedded"] else ""
        return f"keywords and vectors ({embedder['detail']}){waiting}"
    if embedder["stage"] in _PREPARING:
        share = f" ({embedder['done'] / embedder['total']:.0%})" if embedder["total"] else ""
        return f"keywords only, while the embedder is {_PREPARING[embedder['stage']]}{share}"
    return f"keywords only, because {embedder['detail'] or 'the embedder is switched off in the settings'}"


def gap(one: Answer) -> str:
    return f"Some turns of {one['session']} were not kept: the server was down, and {one['reason']}."


def job(one: Answer) -> str:
    progress = " of ".join(f"{one['progress'][name]:,}" for name in ("done", "total") if name in one["progress"])
    return f"{one['kind']} {one['subject']}: {one['error'] or progress or 'waiting'}"


def vault_trouble(state: Answer | None) -> str:
    if not state:
        return ""
    if state["problem"] or not state["files"]:
        return str(state["problem"])
    return f"{counted(len(state['files']), 'file')} in the vault cannot be kept in step."


def unsent(link: Answer) -> str:
    return link["unsent"] and f"Some turns wait in the agents' logs, and will be sent. {link['unsent']}"


def status(found: Answer) -> str:
    lines = [("Server", f"{found['url']}, version {found['version']}"), ("Home", found["home"])]
    lines.append(("Database", found.get("database")))
    if link := found.get("link"):
        lines += [
            ("Team", f"{link['url']}, as {link['user']}" + f", version {link['version']}" * bool(link["version"])),
            ("Warning", link["problem"] and f"{link['problem']} Until it answers, turns wait in the agents' logs."),
            ("Warning", not link["problem"] and unsent(link)),
            ("Earlier", link["unmoved"] and "what this home stored before is not there; `kenning move` copies it"),
        ]
    lines += [] if link and link["problem"] else _state(found)
    return "\n".join(f"{label:8} {text}" for label, text in lines if text)


def _state(found: Answer) -> list[tuple[str, Any]]:
    stored = (
        counted(found["sessions"], "session"),
        counted(found["memories"], "note"),
        *([counted(found["files"], "file")] if found["files"] else []),
        counted(found["passages"], "passage"),
    )
    paused = [f"{one['name']} is {one['mode']}" for one in found["projects"] if one["mode"] != "on"]
    followed = [one for one in found.get("following", []) if one["on"]]
    return [
        ("User", found["user"] != "default/default" and not found.get("link") and found["user"]),
        ("Project", f"{found['project']['name']}, memory {found['project']['mode']}"),
        ("Stored", f"{', '.join(stored)}, in {counted(len(found['projects']), 'project')}"),
        ("Search", search(found)),
        *ledger.status(found["distillation"]),
        ("Follows", found["capture"] and "; ".join(one["label"] + limits(one) for one in followed)),
        ("Vault", found["vault"] and found["vault"]["path"]),
        ("Warning", vault_trouble(found["vault"])),
        (
            "Paused",
            "; ".join(paused + [f"{name} is off in the settings" for name in ("recall", "capture") if not found[name]]),
        ),
        ("Waiting", found["backlog"] and "some turns are still to be read from an agent's log"),
        *(("Failed" if one["error"] else "Working", job(one)) for one in found["jobs"]),
        ("Warning", found["settings_problem"] and f"{found['settings_problem']} The last good settings apply."),
        *(("Warning", why) for one in followed for why in one["unreadable"][:3]),
        *(("Warning", gap(one)) for one in found["gaps"]),
    ]
