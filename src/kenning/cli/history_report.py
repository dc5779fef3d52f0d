"""Imports, following and sessions, in words."""

from collections.abc import Container, Sequence
from typing import Any

from kenning.cli.terminal import counted, day, when

Answer = dict[str, Any]
_TITLE, _MATCH = 60, 110


def found(hosts: list[Answer]) -> str:
    rows = [(f"  {one['label']}", counted(one["sources"], "file"), f"{one['size'] / 1e6:,.1f} MB") for one in hosts]
    return f"Found the histories of these agents:\n{_table(rows, numbers=(1, 2))}"


def imported(result: Answer) -> str:
    hosts = result["hosts"]
    rows = [["Host", "Files", "Unchanged", "Unreadable", "Messages read", "New", "Already stored", "Skipped"]]
    for one in hosts:
        files = one["sources"], one["unchanged"], len(one["unreadable"])
        messages = one["read"], one["new"], one["known"], sum(one["skipped"].values())
        rows.append([one["label"], *(f"{count:,}" for count in files + messages)])
    lines = [_table(rows, numbers=range(1, 8))] if hosts else []
    for one in hosts:
        if one["skipped"]:
            lines.append(
                f"Skipped in {one['label']}: {'; '.join(f'{n:,} {why}' for why, n in one['skipped'].items())}."
            )
        if one["rewritten"]:
            lines.append(f"Read again in {one['label']}: {counted(one['rewritten'], 'rewritten file')}.")
    lines += [
        f"Unreadable: {why}" for why in (*(why for one in hosts for why in one["unreadable"]), *result["problems"])
    ]
    lines = lines or ["No history was found in the default places. `kenning import PATH` reads one from elsewhere."]
    if result["following"]:
        lines += [*map(followed, result["following"]), "`kenning follow HOST on|off` switches that."]
    return "\n".join(lines + ["This was a dry run: nothing was stored."] * result["dry_run"])


def followed(one: Answer) -> str:
    state = f"followed{limits(one)}{', once capture is on in the settings' * (not one['capture'])}"
    return f"{one['label']} ({one['host']}) is {state if one['on'] else 'not followed'}."


def limits(one: Answer) -> str:
    def words(filters: Answer) -> str:
        parts = (
            filters["project"] and f"in {filters['project']}",
            filters["since"] and f"since {day(filters['since'])}",
            filters["until"] and f"until {day(filters['until'] - 1)}",
        )
        return " ".join(filter(None, parts))

    said = " and ".join(map(words, one["filters"]))
    return f" {said}" if said else ""


def listed(answer: Answer, everywhere: bool) -> str:
    if not (sessions := answer["sessions"]):
        return "No session was found." + " --all looks in every project." * (not everywhere)
    has_kinds = any(one.get("kind") for one in sessions)
    rows = [("Id", "Host", "Date", "Messages", *["Project"] * everywhere, *["Kind"] * has_kinds, "Title")]
    for one in sessions:
        about = (one["id"], one["host"] or "-", day(one["time"]), f"{one['messages']:,}")
        rows.append(
            (*about, *[one["project"]] * everywhere, *[one.get("kind")] * has_kinds, _cut(one["title"], _TITLE))
        )
    header, *lines = _table(rows, numbers=(3,)).split("\n")
    matches = [f"\n    {_cut(one['match'], _MATCH)}" if "match" in one else "" for one in sessions]
    rest = answer["total"] - len(sessions)
    more = [f"…and {rest:,} more. --limit shows them."] * (rest > 0)
    return "\n".join([header, *map(str.__add__, lines, matches), *more])


def transcript(session: Answer) -> str:
    about = (session["id"], session["host"], session["project"], counted(session["messages"], "message"))
    parts = [f"{session['title']}\n{', '.join(filter(None, about))}"]
    for message in session["transcript"]:
        header = f"[{when(message['time'])}] {message['role']}:"
        parts.append("\n".join(filter(None, [header, message["text"], *message["tools"]])))
    return "\n\n".join(parts)


def outline(session: Answer) -> str:
    about = (session["id"], session["kind"], _cost(session["totals"]))
    return f"{session['title']}\n{', '.join(filter(None, about))}\n{session['text']}".replace("\n# ", "\n\n# ")


def turns(answer: Answer) -> str:
    rest = answer["total"] - len(answer["turns"])
    more = [f"{counted(rest, 'earlier turn')} not shown. --limit shows them."] * (rest > 0)
    return "\n".join([*more, *(turn["text"] for turn in answer["turns"]), _cost(answer["totals"])])


def _cost(totals: Answer) -> str:
    counts = f"{counted(totals['turns'], 'turn')}, {counted(totals['tool_calls'], 'tool call')}"
    tokens = f", {totals['tokens_in']:,} tokens in and {totals['tokens_out']:,} out"
    return counts + tokens * bool(totals["tokens_in"] or totals["tokens_out"])


def _cut(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most - 1]}…"


def _table(rows: Sequence[Sequence[str]], numbers: Container[int]) -> str:
    cells = [[cell.replace("\n", " ") for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = (
        "  ".join(cell.rjust(widths[at]) if at in numbers else cell.ljust(widths[at]) for at, cell in enumerate(row))
        for row in cells
    )
    return "\n".join(line.rstrip() for line in lines)
