"""A receipt as Markdown."""

from typing import Any

from kenning.delivery.lines import LOCAL, UNVERIFIED, VERIFIED, worded
from kenning.records import moment
from kenning.text.markdown import code, plain

_GROUPS = {VERIFIED: ("Verified", "🟢"), LOCAL: ("Local only", "🟡"), UNVERIFIED: ("Unverified", "⚪")}
_PROSE, _EMPTY_SLOT = ("text", "reason", "lines"), "`________`"


def markdown(receipt: dict[str, Any], most: int | None = None) -> str:
    """`most` limits the lines of each group. Failures come first, and the counts stay whole."""
    failed, session = sum(line["failed"] for line in receipt[VERIFIED]), receipt["session"]
    about = {name.title(): code(receipt[name]) for name in ("folder", "branch", "commit") if receipt[name]}
    about |= {"Session": f"{plain(session['title'])} ({code(session['id'])})"} if session else {}
    about["Made"] = f"{moment(receipt['time']):%Y-%m-%d %H:%M} UTC"
    page = [
        f"# Delivery receipt: {plain(receipt['project'])}\n",
        f"{len(receipt[VERIFIED])} verified{f' (**{failed} failed**)' * bool(failed)}, "
        f"{len(receipt[LOCAL])} local only, {len(receipt[UNVERIFIED])} unverified.\n",
        *(f"- {name}: {value}" for name, value in about.items()),
    ]
    for group, (heading, mark) in _GROUPS.items():
        shown, left = receipt[group][:most], len(receipt[group][most:]) if most else 0
        page += [f"\n## {heading}\n", *([_line(line, mark) for line in shown] or ["Nothing."])]
        page += [f"- …and {left} more, which `kenning receipt` lists."] * bool(left)
    return "\n".join(page)


def _line(line: dict[str, Any], mark: str) -> str:
    label, evidence = worded(line["kind"], line["facts"], lambda name, text: (plain if name in _PROSE else code)(text))
    mark = "🔴 **Failed:**" if line["failed"] else "🟡" if line["facts"].get("stale") and evidence else mark
    return f"- {mark} {label.rstrip('.。')}: {evidence or _EMPTY_SLOT}"
