"""History, editing, undoing and replacing, with no model."""

import json
import time
from datetime import date, datetime, timedelta

from support import kenning

from kenning.records import now


def remember(text, *more, cwd):
    return json.loads(kenning("remember", "--json", text, *more, cwd=cwd))["uri"]


def test_remember_replaces_a_memory_and_undo_brings_it_back(repository):
    shop = repository("shop")
    old = remember("The queue is on Redis.", cwd=shop)
    new = remember("Jobs go through NATS.", "--replaces", old, cwd=shop)
    lines = kenning("recall", "queue", cwd=shop).splitlines()
    assert [lines[1], lines[4]] == [
        "note: Jobs go through NATS.",
        f"note (outdated since {date.today()}): The queue is on Redis.",
    ]
    assert f"replaced by {new}" in kenning("history", old)
    assert kenning("undo", new) == f"Removed {new}: Jobs go through NATS.\n"
    assert kenning("recall", "queue", cwd=shop).endswith("]\nnote: The queue is on Redis.\n")


def test_edit_history_undo_and_as_of(repository):
    shop = repository("shop")
    uri = remember("Staging listens on 7443.", cwd=shop)
    time.sleep(0.01)
    between = datetime.now().isoformat()
    kenning("edit", "viking://~/p/1", "Staging listens on 8443.")
    kenning("edit", uri, "-", input="Staging listens on 9443.\r\n")
    versions = json.loads(kenning("history", uri, "--json"))["versions"]
    assert [(one["action"], one["text"][-5:-1]) for one in versions] == [
        ("add", "7443"),
        ("edit", "8443"),
        ("edit", "9443"),
    ]
    assert kenning("recall", "staging", "--as-of", between, cwd=shop).endswith("note: Staging listens on 7443.\n")
    assert (
        kenning("recall", "staging", "--as-of", str(date.today() - timedelta(1)), cwd=shop)
        == "Nothing stored matches.\n"
    )
    assert [kenning("undo", "viking://~/p/1")[-6:-2] for _ in range(2)] == ["8443", "7443"]
    assert "7443" in kenning("recall", "staging", cwd=shop)
    assert "takes a date" in kenning("recall", "x", "--as-of", "March", ok=False)
    assert "no terminal" in kenning("edit", uri, ok=False)
    assert "no commit 9" in kenning("undo", "9", ok=False)


def test_a_file_written_through_the_api_has_versions_too(api):
    uri = "viking://~/memories/profile.md"
    api.write(uri, "Ada.")
    api.write(uri, " Backend.", mode="append")
    api.call("POST", "/fs/mv", {"from_uri": uri, "to_uri": (uri := "viking://~/memories/notes/ada.md")})
    assert [one["text"] for one in api.own("memory/history", uri=uri)["versions"]] == ["Ada.", "Ada. Backend."]
    api.own("memory/undo", uri=uri)
    assert api.read(uri) == "Ada."


def test_the_model_replaces_what_was_said_but_only_in_its_project(api, repository):
    shop, other = repository("shop"), repository("other")
    api.converse(shop, "a", "The queue is on Redis.")
    assert api.tool(other, "memory_remember", text="Kafka.", replaces="viking://~/p/1").startswith("Error")
    api.tool(shop, "memory_remember", text="Jobs go through NATS.", replaces="viking://~/p/1")
    block = api.step(shop, "Is the queue on Redis?", has_policy=True)["recall"]
    assert block.index("note: Jobs go through NATS.") < block.index("user (outdated since")
    assert "not a memory" in api.refusal("POST", "/kenning/memory/edit", {"uri": "viking://~/p/1", "text": "x"})[2]


def test_a_chain_of_replacements_leads_to_its_end(api, tmp_path):
    uri, times = None, []
    for text in (
        "The queue is on Redis.",
        "Jobs go through NATS.",
        "Kafka carries everything.",
        "The queue is on Redis.",
    ):
        uri = api.own("remember", tmp_path, text=text, replaces=uri)["uri"]
        assert api.own("recall", tmp_path, query="queue Redis")["entries"][0]["text"] == f"note: {text}"
        times.append(now())
        time.sleep(0.005)
    assert api.own("recall", tmp_path, query="NATS", as_of=times[2])["entries"][0]["text"].endswith("everything.")


def test_a_memory_that_names_a_file_which_has_left_is_marked(api, repository):
    shop = repository("shop")
    (shop / "src").mkdir()
    (shop / "src/pay.py").touch()
    api.own("remember", shop, text="Refunds live in pay.py, run on Node.js, and will move to refunds/new.py.")
    assert "note: Refunds" in api.step(shop, "hello")["profile"]
    (shop / "src/pay.py").unlink()
    marked = "note (no longer in the repository: src/pay.py): Refunds"
    assert marked in api.step(shop, "hello")["profile"]
    assert marked in api.own("recall", shop, query="refunds")["rendered"]
