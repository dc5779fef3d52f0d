"""The real Claude Code and Codex, alone and with the real DSH."""

import agents
import pytest
from hooking import stored
from support import kenning, until

from kenning.hosts import registry

DECISION, QUESTION = "We decided that staging listens on 7443.", "Which port does staging listen on?"


@pytest.fixture
def claude(needs, model):
    return agents.ClaudeCode(needs("claude"), model).set_up()


@pytest.fixture
def codex(needs, model):
    return agents.Codex(needs("codex"), model).set_up()


@pytest.fixture(params=["claude", "codex"])
def agent(request):
    return request.getfixturevalue(request.param)


def test_what_one_agent_is_told_the_others_recall(claude, codex, dsh, model, shop):
    dsh.set_up("headless")
    kenning("stop")
    says = (claude.say, codex.say, dsh.headless)
    facts = {
        DECISION: QUESTION,
        "We decided that releases are cut from the harbor branch.": "Which branch are releases cut from?",
        "We decided that the job queue runs on NATS.": "What does the job queue run on?",
    }
    for tell, (fact, question) in zip(says, facts.items(), strict=True):
        tell(shop, fact)
        for ask in (say for say in says if say != tell):
            ask(shop, question)
            assert f"user: {fact}" in "\n".join(model.given())


def test_a_conversation_with_a_resume_a_restart_and_a_compaction(agent, home, model, shop):
    kenning("remember", "--general", "Reply briefly.")
    agent.say(shop, DECISION)
    model.will_say("It is 7443.")
    agent.say(shop, QUESTION)
    before = model.given()
    kenning("stop")
    model.will_say("Still 7443.")
    agent.say(shop, "Remind me, which port does staging listen on?", resume=True)
    assert model.given()[: len(before)] == before
    once = ("<memory-policy>", "note: Reply briefly.", f"user: {DECISION}")
    assert [agent.context().count(text) for text in once] == [1, 1, 1]
    assert f"user: {QUESTION}" not in agent.context()

    agent.compact_and_say(shop, "What port did we decide staging listens on?")
    assert [agent.context().count(text) for text in once] == [1, 1, 1]
    assert agent.context().index("summary") < agent.context().index("<memory-policy>")

    batches = [batch for log in agent.logs() for batch in registry.read(registry.identify(log).sources[0])]
    read = [(message.role, message.text) for batch in batches for message in batch.conversation.messages]
    assert sorted(stored(home)) == sorted(read)
    assert [text for role, text in stored(home) if role == "assistant"] == [
        *("Noted.", "It is 7443.", "Still 7443.", "Noted.")
    ]


def test_the_tools_and_what_was_said_about_a_file(agent, model, shop):
    (shop / "cart.py").write_text("total = 0\n")
    model.will_call(f"{agent.tools}memory_remember", text="Totals in cart.py are in cents, never floats.")
    model.will_call(f"{agent.tools}memory_search", query="totals in cents")
    agent.say(shop, "Remember how totals work.")
    assert f"{agent.tools}memory_search" in agent.context()
    assert "note: Totals in cart.py are in cents" in model.tool_results()[-1]
    assert "in cents" in kenning("recall", "totals", cwd=shop)

    (shop / "tax.py").write_text("rate = 0\n")
    agent.say(shop, "No, never round in tax.py: the bug was caused by rounding twice.")
    agent.will_read(shop / "tax.py")
    agent.will_read(shop / "tax.py")
    agent.say(shop, "Go on.")
    assert "rounding twice" not in str(model.requests[-3])
    assert agent.context().count("rounding twice") == 1


def test_the_largest_context_arrives_whole(agent, home, shop):
    home.settings.write_text('embedder = "none"\nprofile_tokens = 30000\nrecall_tokens = 30000\n')
    for number in range(8):
        kenning("remember", f"Rule {number}: " + f"правило{number} " * 90, cwd=shop)
    agent.say(shop, "Hello.")
    assert agent.context().count("note: Rule") >= 2
    assert agent.context().count("<memory>") == agent.context().count("</memory>") == 1


def test_trouble_is_told_and_the_turn_arrives_later(agent, home, shop):
    kenning("stop")
    home.settings.write_text("port = [")
    agent.say(shop, DECISION)
    assert agent.context().count("This is a failure, not a lack of matches") == 1
    home.settings.write_text('embedder = "none"\n')
    agent.say(shop, QUESTION)
    assert f"user: {DECISION}" in agent.context()


def test_a_subagents_brief_is_not_the_users(agent, home, model, shop):
    def briefed():
        return [request for request in model.requests if "Look around." not in str(request)]

    agent.will_delegate("Answer in JSON only.")
    model.on_request = lambda: len(model.requests) == 1 or until(briefed)  # The parent must not end first.
    agent.say(shop, "Look around.")
    assert "JSON only" in str(briefed()[0])
    assert [text for role, text in stored(home) if role == "user"] == ["Look around."]


def test_a_session_that_writes_no_log(agent, home, shop):
    agent.run(shop, *agent.unlogged, DECISION)
    assert agent.logs() == []
    assert stored(home) == [("user", DECISION), ("assistant", "Noted.")]


def test_codex_goes_on_trusting_the_hooks_after_another_setup(codex):
    assert "type /hooks" in codex.said_by_setup
    assert "type /hooks" not in kenning("setup", "codex", "--no-import") + kenning("doctor")
    assert [hook["trustStatus"] for hook in codex.hooks()] == ["trusted"] * 7
    kenning("uninstall", "codex")
    assert codex.hooks() == []
