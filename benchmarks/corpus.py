"""Labelled histories: reading them, and judging a block against their labels."""

import json
from pathlib import Path

HERE = Path(__file__).parent
# Never fitted on, though their figures were looked at in choosing signals and thresholds.
HELD_OUT = {
    *("lending-en", "pipeline-en", "property-zh", "school-zh", "coding-en", "coding-zh"),
    *("locomo-30", "locomo-42", "beam-2", "beam-8", "beam-12", "beam-16"),
}
# Not looked at either: left out of `fit.py` altogether.
UNSEEN = {"brewery-en", "recruit-zh"}


def histories(data=None):
    """Our own coding histories, and those in a data folder."""
    paths = [*sorted((HERE / "histories").glob("*.json")), *(sorted(Path(data).glob("*.json")) if data else ())]
    return [json.loads(path.read_bytes()) | {"own": path.is_relative_to(HERE)} for path in paths]


def notes():
    return json.loads((HERE / "notes.json").read_bytes())["notes"]


def family(history):
    name = history["name"]
    return f"ours-{name[-2:]}" if history["own"] else name.rstrip("-0123456789")


def group(history):
    name = history["name"]
    return f"{family(history)}, {'unseen' if name in UNSEEN else 'held out' if name in HELD_OUT else 'fitted'}"


def messages(history):
    return [message for session in history["sessions"] for message in session["messages"]]


def found(block, text):
    """Whether a block holds all of a message, or 800 characters of a longer one."""
    block, text = " ".join(block.split()), " ".join(text.split())
    return text in block or sum(text[at : at + 40] in block for at in range(0, len(text) - 39, 40)) >= 20
