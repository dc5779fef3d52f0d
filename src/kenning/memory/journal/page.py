"""A period of the journal as Markdown."""

from collections.abc import Iterator
from datetime import date, datetime
from typing import Any

from kenning.text.calendar import Zone
from kenning.text.markdown import code, plain

_CHECKS = {"pass": "passed", "fail": "**failed**", "inconclusive": "inconclusive"}
_FILES_SHOWN = 8
_SUMMARY = {
    "waiting": "A summary is waiting for DSH's model. It is begun within a minute, if DSH has a conversation open.",
    "running": "A model is writing a summary.",
    "failed": "The summary failed: {error}.",
}


def markdown(page: dict[str, Any], zone: Zone) -> str:
    totals, of = page["totals"], f" of {plain(page['project'])}" if page["project"] else ""
    blocks = [f"# Journal{of}: {page['name']}", f"{page['start']} to {page['end']}."]
    if totals["sessions"]:
        sums = (_counted(totals[f"{noun}s"], noun) for noun in ("session", "prompt", "day"))
        blocks[-1] += " {} and {}, on {}.".format(*sums)
        blocks.append("\n".join(_shares(name, totals[name]) for name in ("projects", "agents", "kinds")))
    blocks += _summary(page["summary"]) if page.get("summary") else []
    for section in page["sections"]:
        is_day = page["unit"] == "week"
        days = f" ({section['start']} to {section['end']})" * (page["unit"] == "month")
        weekday = date.fromisoformat(section["start"]).strftime("%A, ") * is_day
        blocks.append(f"## {weekday}{section['name']}{days}")
        blocks += [_note(note) for note in section["notes"]]
        lines = [line for entry in section["entries"] for line in _entry(entry, zone, is_day)]
        blocks += ["\n".join(lines)] * bool(lines)
    return "\n\n".join(blocks + ["Nothing was recorded."] * (not page["sections"]))


def _counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _shares(name: str, counts: dict[str, int]) -> str:
    return f"- {name.title()}: " + ", ".join(f"{plain(one)} ({count})" for one, count in counts.items())


def _summary(summary: dict[str, Any]) -> list[str]:
    blocks = [_SUMMARY[summary["state"]].format(error=plain(summary["error"]))] if summary["state"] in _SUMMARY else []
    if summary["text"]:
        late = " More was done or noted since." * summary["outdated"]
        blocks += [*map(plain, filter(str.strip, summary["text"].splitlines())), f"*A model wrote this.{late}*"]
    return [f"## Summary (entry {summary['id']})", *blocks]


def _note(note: dict[str, Any]) -> str:
    """The user's own Markdown is kept, inside a quotation that it cannot leave."""
    about = ", ".join(filter(None, [note["day"], note["project"] and plain(note["project"])]))
    return "\n".join(
        f"> {line}".rstrip() for line in [f"**Note {note['id']}** ({about})", "", *note["text"].splitlines()]
    )


def _entry(entry: dict[str, Any], zone: Zone, is_day: bool) -> Iterator[str]:
    form = "%H:%M" if is_day else "%m-%d"
    times = dict.fromkeys(datetime.fromtimestamp(entry[end] // 1000, zone).strftime(form) for end in ("began", "ended"))
    about = [entry["kind"], plain(entry["project"]), entry["agent"], " to ".join(times)]
    yield f"- **{plain(entry['title']) or 'Untitled'}** ({', '.join(about)})"
    if "files" not in entry:
        return
    if files := entry["files"][-_FILES_SHOWN:]:
        more = f", and {entry['file_count'] - len(files)} more" * (entry["file_count"] > len(files))
        yield f"  - Edited: {', '.join(map(code, files))}{more}"
    yield from (f"  - Committed: {plain(one['text'])}" for one in entry["commits"])
    if check := entry["check"]:
        yield f"  - Last check: {code(check['text'])}, {_CHECKS[check['verdict']]}"
    yield from (f"  - Decided: {plain(one['text'])}" for one in entry["decisions"])
    yield from (f"  - Left to do: {plain(one['text'])}" for one in entry["todos"])
    if entry["said"] and entry["said"]["text"]:
        yield f"  - The agent said: {plain(entry['said']['text'])}"
