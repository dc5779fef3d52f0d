"""How much of the needed evidence is in the block, through HTTP, under default settings."""

from collections import defaultdict
from statistics import mean
from tempfile import TemporaryDirectory

import corpus
from harness import Client, kenning, table

from kenning.text.tokens import count_tokens


def store(client, history):
    for session in history["sessions"]:
        client.say(f"{client.peer}-{history['name']}-{session['id']}", session["messages"])


def score(port, histories, project=None):
    figures = defaultdict(lambda: defaultdict(list))
    for history in histories:
        client, row = Client(port, project or history["name"]), figures[corpus.group(history)]
        texts = {message["id"]: message["text"] for message in corpus.messages(history)}
        for question in history["questions"]:
            block = client.recall(question["text"])
            row["recall"].append(100 * mean(corpus.found(block, texts[id]) for id in question["evidence"]))
            row["changed"] += row["recall"][-1:] * bool(question.get("stale"))
            row["tokens"] += [count_tokens(block)] * bool(block)
        row["silent"] += [100 * (not client.recall(prompt)) for prompt in history["silent"]]
    return figures


def run(data):
    """Returns each group's recall: by default, with no embedder, and with every history in one project."""
    histories = corpus.histories(data)
    with TemporaryDirectory() as home:
        with kenning(home) as server:
            for history in histories:
                store(Client(server.port, history["name"]), history)
                store(Client(server.port, "all"), history)
            Client(server.port).settle()
            usual, together = score(server.port, histories), score(server.port, histories, "all")
        with kenning(home, KENNING_EMBEDDER="none") as server:
            keywords = score(server.port, histories)

    def cell(values):
        return round(mean(values)) if values else ""

    recalls = {
        group: [float(mean(some[group]["recall"])) for some in (usual, keywords, together)] for group in sorted(usual)
    }
    header = ["Histories", "Questions", "Recall", "Newest fact", "Silent", "Tokens", "No embedder", "One project"]
    rows = [
        [
            group,
            len(usual[group]["recall"]),
            first,
            *(cell(usual[group][n]) for n in ("changed", "silent", "tokens")),
            *others,
        ]
        for group, (first, *others) in recalls.items()
    ]
    table("Quality", header, rows)
    return recalls
