"""Commits, versions and spending, in words."""

from typing import Any

from kenning.cli.terminal import counted, day, when

Answer = dict[str, Any]
_STATES = {
    "held": "imported, and not distilled",
    "waiting": "waiting for a model",
    "running": "being distilled",
    "kept": "kept",
    "nothing": "nothing worth keeping",
    "failed": "failed",
    "undone": "undone",
}
_ACTIONS = {"add": "added", "merge": "merged", "edit": "edited", "replaced": "replaced", "undo": "restored"}


def memory(found: Answer) -> str:
    lines = [found["uri"], found["text"]]
    lines += [f"Outdated: replaced by {found['replaced_by'] or 'a memory that was forgotten'}"] * found["outdated"]
    lines += [f"Replaces {uri}" for uri in found["replaces"]]
    for one in found["versions"]:
        by = f"by commit {one['commit']}" if one["by"] == "model" else "by you"
        lines += ["", f"{day(one['time'])} {_action(one)} {by}", f"  {one['text']}", *_evidence(one)]
    return "\n".join(lines)


def commit(found: Answer, in_full: bool) -> str:
    about = f"{when(found['time'])}, {counted(found['messages'], 'message')} of {found['session']}"
    lines = [
        f"Commit {found['id']} ({about}): {_STATES[found['state']]}" + f"; {found['reason']}" * bool(found["reason"])
    ]
    lines += [f"  {_retrying(found)}"] * (found["state"] == "failed")
    for one in found["changes"]:
        lines += [f"  {_action(one)}: {one['text']}"]
        if in_full:
            lines += [f"  was: {one['before']}"] * (one["before"] not in (None, one["text"]))
            lines += [f"  {one['uri']}", *_evidence(one)]
    return "\n".join(lines + [f"  refused {count}: {reason}" for reason, count in found["refused"].items()])


def status(found: Answer) -> list[tuple[str, str]]:
    """Lines for `kenning status`, each with its label."""
    turns = [f"{counted(found['pending'], 'message')} pending"] * bool(found["pending"])
    turns += [f"{found['imported']:,} imported, for `kenning distil --imported`"] * bool(found["imported"])
    turns += [f"{counted(count, 'commit')} {_STATES[state]}" for state, count in found["commits"].items()]
    spent = f"{found['today']:,} of {found['cap']:,} tokens today, in {counted(found['calls_today'], 'call')}"
    return [
        (
            "Model",
            f"{found['model']}; {spent}; {found['total']:,} in all"
            if found["model"]
            else "none, so nothing is distilled",
        ),
        ("Turns", "; ".join(turns)),
        ("Waiting", "the daily cap stops calls until tomorrow" * found["capped"]),
        ("Waiting", f"calls are paused until {when(found['paused_until'])}" if found["paused_until"] else ""),
        *(("Failed", f"commit {one['id']}: {one['reason']}. {_retrying(one)}") for one in found["failures"]),
    ]


def _retrying(found: Answer) -> str:
    later = (
        f"It is tried again at {when(found['retry_at'])}" if found["retry_at"] else "It is not tried again by itself"
    )
    return f"{later}; `kenning distil --retry` tries now."


def _action(version: Answer) -> str:
    return _ACTIONS[version["action"]] + " (undone)" * bool(version["undone"])


def _evidence(version: Answer) -> list[str]:
    return [f"    “{one['quote']}” {one['uri']}" for one in version["evidence"]]
