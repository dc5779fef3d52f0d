"""Measure distillation on your own model: what it keeps, what that costs, and what it does to recall.

Name the model with KENNING_LLM_URL, KENNING_LLM_MODEL and KENNING_LLM_KEY. Each session costs about one call, and no
daily cap applies. With no model, a script stands in for one. Your own memory is not touched.
"""

import argparse
import json
import os
import re
import sys
import tomllib
from collections import Counter
from contextlib import closing, contextmanager
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory

import corpus
import quality
from harness import Client, kenning, table

from kenning.text import cues

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from distilling import Endpoint, answer, item

_SENTENCE = re.compile(r"(?<=[.!?])\s+|(?<=[。！？\n])")
_CUES = {"decision": cues.OUTCOME, "preference": cues.RULE, "fact": re.compile(r"\d|\b(?:is|are)\b|是")}
_MOST = 5
_FIGURES = {"recall": "Recall", "changed": "Newest fact", "silent": "Silent", "tokens": "Tokens"}


def stand_in(prompt):
    """Proposes the user's sentences that sound like decisions, rules or facts, and never merges or replaces."""
    turns = map(json.loads, prompt.partition("\nConversation:\n")[2].split("\n"))
    said = [one.strip() for turn in turns for one in _SENTENCE.split(turn.get("user", ""))]
    found = {}
    for kind, cue in _CUES.items():
        for one in said:
            if 10 <= len(one) <= 300 and not one.endswith(("?", "？")) and cue.search(one.lower()):
                found.setdefault(one, item(one, kind=kind))
    return answer(*list(found.values())[:_MOST])


@contextmanager
def model():
    """The server's environment."""
    if os.environ.get("KENNING_LLM_URL"):
        print(f"Model: {os.environ.get('KENNING_LLM_MODEL')}")
        yield {}
        return
    print("KENNING_LLM_URL is not set, so a script stands in for the model. Its tokens are made up.")
    with closing(Endpoint()) as endpoint:
        endpoint.otherwise = stand_in
        yield {f"KENNING_{name.upper()}": value for name, value in tomllib.loads(endpoint.settings).items()}


def shortened(history, sessions):
    """Its first sessions, and the questions that those answer."""
    history = history | {"sessions": history["sessions"][:sessions]}
    ids = {message["id"] for message in corpus.messages(history)}
    return history | {"questions": [one for one in history["questions"] if ids.issuperset(one["evidence"])]}


def distil(client, history):
    """One session after another, as they were held. Returns their commits."""
    commits = []
    for session in history["sessions"]:
        name = f"{client.peer}-{history['name']}-{session['id']}"
        client.call("POST", f"/sessions/{name}/commit", {})
        while not client.call("POST", "/kenning/distil/wait", {"seconds": 30}):
            pass
        commits += client.call("POST", "/kenning/commits", {"session": name})
    return commits


def changes(commits):
    return [change for commit in commits for change in commit["changes"]]


def cited(history, commits):
    """For each message that a question needs, whether a memory quotes it."""
    quotes = {one["quote"].strip("…") for change in changes(commits) for one in change["evidence"]}
    needed = {id for question in history["questions"] for id in question["evidence"]}
    return [any(quote in one["text"] for quote in quotes) for one in corpus.messages(history) if one["id"] in needed]


def is_reworded(change):
    quotes = " ".join(one["quote"] for one in change["evidence"])
    return not all(part in quotes for part in change["text"].split(" … "))


def report(commits, covered):
    states = Counter((one["state"], one["reason"]) for one in commits)
    table("Commits", ["State", "Reason", "Commits"], [[*key, count] for key, count in states.most_common()])
    added = [one for one in changes(commits) if one["action"] == "add"]
    kinds = Counter(one["uri"].split("/")[-2] for one in added)
    reworded = Counter(one["uri"].split("/")[-2] for one in added if is_reworded(one))
    rows = [[kind, count, reworded[kind]] for kind, count in kinds.most_common()]
    table("Memories", ["Kind", "Added", "In the model's words, not the source's"], rows)
    refused = sum((Counter(one["refused"]) for one in commits), Counter())
    table("Refused, in commits that did not fail", ["Reason", "Proposals"], refused.most_common())
    others = Counter(one["action"] for one in changes(commits) if one["action"] != "add")
    rows = [
        *([f"Changes: {action}", count] for action, count in others.items()),
        ["Tokens", f"{sum(one['tokens'] for one in commits):,}"],
        ["Evidence messages that a memory cites, %", 100.0 * mean(covered) if covered else ""],
    ]
    table("In all", ["", ""], rows)


def compare(before, after):
    def cell(group, name):
        both = [figures[group][name] for figures in (before, after)]
        return " → ".join(f"{mean(values):.1f}" for values in both) if all(both) else ""

    rows = [[group, len(before[group]["recall"]), *(cell(group, name) for name in _FIGURES)] for group in before]
    table("Recall, before → after", ["Histories", "Questions", *_FIGURES.values()], rows)


def run(histories, show):
    with TemporaryDirectory() as home, model() as environment:
        with kenning(home, KENNING_DISTIL="off") as server:
            for history in histories:
                quality.store(Client(server.port, history["name"]), history)
            Client(server.port).settle()
            before = quality.score(server.port, histories)
        with kenning(home, KENNING_DISTIL="on", KENNING_DAILY_TOKENS=str(10**10), **environment) as server:
            each = [distil(Client(server.port, history["name"]), history) for history in histories]
            Client(server.port).settle()
            after = quality.score(server.port, histories)
        commits = [commit for some in each for commit in some]
        report(commits, [one for pair in zip(histories, each, strict=True) for one in cited(*pair)])
        compare(before, after)
        for change in changes(commits) if show else ():
            print(f"\n{change['action']}, {change['uri'].split('/')[-2]}: {change['text']}")
            print(*(f"  “{one['quote']}”" for one in change["evidence"]), sep="\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", help="a folder of further histories")
    parser.add_argument("--only", nargs="+", metavar="NAME", help="these histories; otherwise the held-out ones")
    parser.add_argument("--histories", type=int, metavar="N", help="at most this many histories")
    parser.add_argument("--sessions", type=int, metavar="N", help="at most this many sessions of each")
    parser.add_argument("--show", action="store_true", help="print each memory with its evidence")
    asked = parser.parse_args()
    names = asked.only or corpus.HELD_OUT | corpus.UNSEEN
    chosen = [one for one in corpus.histories(asked.data) if one["name"] in names][: asked.histories]
    if not chosen:
        parser.error("no history was chosen")
    run([shortened(one, asked.sessions) for one in chosen], asked.show)


if __name__ == "__main__":
    main()
