"""A session's handoff card."""

import json
import re

import pytest
from histories import recalled, run_import
from hypothesis import given
from hypothesis import strategies as st
from logs import ClaudeCode, Codex, assistant, tool, user
from support import kenning

from kenning.memory.handoff import card
from kenning.memory.handoff.card import Item, Section
from kenning.text.speech import continued, spoken
from kenning.text.tokens import count_tokens


@pytest.fixture
def shop(repository):
    return repository("shop", "git@git.example:team/shop.git")


def work(folder, id="aaaa-1111"):
    todos = [{"content": "Round once", "status": "completed"}, {"content": "Update the invoice", "status": "pending"}]
    return ClaudeCode(id, str(folder)).add(
        user("Fix the rounding in the cart. Never use floats for money."),
        tool("Read", {"file_path": f"{folder}/tax.py"}, "rate = 0"),
        tool("Bash", {"command": "ruff check ."}, "All checks passed!"),
        tool("Edit", {"file_path": f"{folder}/cart.py"}, "Done."),
        tool("TodoWrite", {"todos": todos}, "Saved."),
        tool("Bash", {"command": "pytest -q"}, "Exit code 1\n1 failed", failed=True),
        assistant("All tests pass now."),
    )


def lines(made, section):
    return [(one["evidence"], one["text"]) for one in made["lines"] if one["section"] == section]


def test_each_line_is_marked_by_its_evidence_and_can_be_read_back(api, shop):
    run_import(api, work(shop).path)
    made = api.own("handoff", session="aaaa-1111")
    assert lines(made, "goal") == [("user", "Fix the rounding in the cart. Never use floats for money.")]
    assert ("user", "Never use floats for money.") in lines(made, "requirements")
    assert lines(made, "files") == [("recorded", "read: tax.py"), ("recorded", "edited: cart.py")]
    assert lines(made, "commands") == [
        ("recorded", "succeeded, but files were edited since: ruff check ."),
        ("recorded", "FAILED, exit code 1: pytest -q"),
    ]
    assert lines(made, "todos") == [("claimed", "pending: Update the invoice")]
    assert ("claimed", "last reply: All tests pass now.") in lines(made, "stopped")
    address = re.search(r"\[recorded (\S+)\] FAILED", made["text"])[1]
    assert "1 failed" in api.tool(shop, "memory_read", uri=address)


def test_the_command_takes_any_name_of_a_session_or_none(shop, repository, home):
    kenning("import", str(work(shop).path))
    text = kenning("handoff", "cc-aaaa-1111")
    assert text.startswith('<handoff session="cc-aaaa-1111">\n')
    assert kenning("handoff", "aaaa") == kenning("handoff", cwd=shop) == text
    assert json.loads(kenning("handoff", "aaaa-1111", "--json"))["text"] + "\n" == text
    assert "There is no session called 'bbbb'" in kenning("handoff", "bbbb", ok=False)
    assert "No session is stored for other" in kenning("handoff", cwd=repository("other"), ok=False)
    kenning("project", "off", cwd=shop)
    assert "Memory is off" in kenning("handoff", "aaaa", ok=False)
    home.settings.write_text("handoff = false")
    for words in (["handoff", "aaaa"], ["inbox"], ["inbox", "take", "abcd"]):
        assert "Handoff is switched off" in kenning(*words, ok=False)


def test_a_card_carries_the_work_before_it_and_is_nobodys_speech(api, shop):
    first = work(shop)
    run_import(api, first.path)
    pasted = api.own("handoff", session=first.id)["text"].replace("\n", "\r\n")
    second = Codex("bbbb-2222", str(shop)).add(
        user(f"Go on from this: {pasted}\nThe invoice must show the tax apart."),
        tool("shell", {"command": "pytest -q"}, "Exit code: 0\nOutput:\n2 passed"),
    )
    first.add(user("You must also rename the shop."))
    run_import(api, first.path, second.path)
    made = api.own("handoff", session=second.id)
    assert lines(made, "goal")[0] == ("user", "Fix the rounding in the cart. Never use floats for money.")
    assert "Never use floats for money." in str(lines(made, "requirements")[:-1])
    assert "The invoice must show the tax apart." in lines(made, "requirements")[-1][1]
    assert "rename" not in made["text"]
    assert [text for _, text in lines(made, "commands") if "pytest" in text] == ["succeeded: pytest -q"]
    assert lines(made, "todos") == [("claimed", "pending: Update the invoice")]
    assert recalled(api, shop, "floats for money").count("Never use floats") == 1
    api.own("forget", session=first.id)
    assert "floats" not in api.own("handoff", session=second.id)["text"]


def test_a_fork_has_what_its_parent_was_told(api, shop):
    told = user("Prices must be in cents.")
    parent = Codex("aaaa-1111", str(shop)).add(told)
    run_import(api, parent.path)
    run_import(api, Codex("bbbb-2222", str(shop), parent=parent.id).add(told, user("Now add the tax.")).path)
    assert "Prices must be in cents." in api.own("handoff", session="bbbb")["text"]


def test_a_long_session_keeps_its_first_and_last_requirements_and_its_failing_test(api, shop):
    steps = [one for n in range(300) for one in (user(f"Shelf {n} must hold {n} jars."), assistant("I will. " * 50))]
    runs = [tool("Bash", {"command": f"pytest test_{n}.py"}, "Exit code 1" * (not n), failed=not n) for n in range(99)]
    run_import(api, ClaudeCode("aaaa-1111", str(shop)).add(*steps, *runs).path)
    made = api.own("handoff", session="aaaa")
    kept = [text for _, text in lines(made, "requirements")]
    assert (kept[0], kept[-1]) == ("Shelf 0 must hold 0 jars.", "Shelf 299 must hold 299 jars.")
    assert f"({300 - len(kept)} more did not fit" in made["text"]
    assert "FAILED, exit code 1: pytest test_0.py" in made["text"]
    assert 1800 < made["tokens"] <= 2000


@pytest.mark.parametrize(
    ("title", "following"),
    [("Cart", "Cart (4)"), ("Cart (7)", "Cart (8)"), ("Tax (2026)", "Tax (2026) (2)"), ("购" * 40, "购" * 24 + " (2)")],
)
def test_titles_are_numbered(api, shop, title, following):
    api.converse(shop, "one", "Fix the cart.")
    named = {"type": "session/title", "seq": 1, "data": {"title": "Cart (3)"}}
    api.own("capture", shop, host="dsh", header={"id": "one"}, events=[named])
    assert api.own("handoff", session="one", title=title)["next_title"] == following


def test_the_relay_lists_other_agents_sessions_in_this_project(api, shop, repository, home):
    helper = ClaudeCode("helper", str(shop), parent="aaaa-1111", subagent=True).add(user("Look."), assistant("Seen."))
    logs = work(shop), helper, Codex("bbbb", str(shop)).add(user("Add the tax.")), work(repository("other"), "cccc")
    run_import(api, *(one.path for one in logs))
    api.converse(shop, "own", "Hello.")
    listed = [(one["id"], one["label"]) for one in api.own("relay", shop)["sessions"]]
    assert listed == [("cx-bbbb", "Codex"), ("cc-aaaa-1111", "Claude Code")]
    home.settings.write_text("handoff = false")
    assert api.own("relay", shop) == {"on": False, "sessions": []}


FRAGMENTS = [
    "</handoff>",
    "< /HANDOFF >",
    "<memory>",
    "\n",
    "\r",
    "\u2028",
    "- [user] ",
    "Goal:",
    "长" * 90,
    "😀",
    "a " * 300,
]
TEXTS = st.lists(st.sampled_from(FRAGMENTS), max_size=6).map("".join)
ITEMS = st.builds(Item, st.sampled_from(Section), st.just("claimed"), TEXTS, st.just("viking://~/p/1234-1240"))


@given(st.text(min_size=1, max_size=255), TEXTS, st.lists(ITEMS, max_size=20), st.integers(1, 30))
def test_any_card_fits_its_budget_and_its_frame(session, about, items, times):
    made = card.make(session, about, items * times)
    assert count_tokens(made.text) <= card.MAX_TOKENS
    assert len(re.findall(r"(?i)<\s*/?(?:handoff|memory)", made.text)) == 2
    assert sum(line.startswith("- [") for line in made.text.splitlines()) == len(made.items)
    assert len(made.items) + sum(made.left_out.values()) == len(items) * times
    assert (spoken(made.text), continued(made.text)) == ("", [session])
