"""Compaction, turn receipts and `/continue`, in the real DSH."""

import json
import re
from itertools import count, pairwise

import agents
import pytest
from browsing import send
from support import kenning, until

from kenning import client

RULE = "Every amount must be stored as integer cents, and never as a float."
FIRST = f"Build the ledger.\n\n{RULE}  The currency is 人民币."
LONG = "A long answer. " * 2000
# The SDK can run no command and stop no turn, so this does what a file asks for, and answers in another.
REMOTE = """
import { existsSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs'
export const inject = ['commands']
export function apply(ctx) {
  const [asked, draft, answer] = ['asked', 'draft', 'answer'].map((name) => new URL(name, import.meta.url))
  let agent
  ctx.on('agent/created', (event) => void (agent = event.agent))
  const timer = setInterval(async () => {
    if (!(agent && existsSync(asked))) return
    const line = readFileSync(asked, 'utf8')
    rmSync(asked)
    if (line === 'stop') agent.cancel({ kind: 'user' })
    await agent.whenIdle()
    const done = line === 'stop' ? {} : await ctx.commands.execute(agent, line, [], new AbortController().signal)
    await agent.whenIdle()
    writeFileSync(draft, JSON.stringify(done?.result ?? null))
    renameSync(draft, answer)
  }, 20)
  ctx.effect(() => () => clearInterval(timer))
}
"""


@pytest.fixture
def do(dsh):
    dsh.set_up("sdk")
    dsh.plugin("remote", REMOTE)

    def do(line):
        (answer := dsh.home / "answer").unlink(missing_ok=True)
        (dsh.home / "asking").write_text(line)
        (dsh.home / "asking").rename(dsh.home / "asked")
        until(answer.exists)
        return json.loads(answer.read_text())

    return do


def configure(home, text):
    home.settings.write_text(f'embedder = "none"\ndistil = false\n{text}\n')


def is_summary(request):
    return "compaction engine" in json.dumps(request["messages"][-1])


def indexes(model):
    return [text for text in model.given() if "<memory-index>" in text]


def grows(earlier, later):
    same = (later.get("system"), later["tools"]) == (earlier.get("system"), earlier["tools"])
    return same and json.dumps(later["messages"]).startswith(json.dumps(earlier["messages"])[:-1])


@pytest.mark.parametrize("mode", ["both", "index"])
def test_three_compactions_lose_nothing(dsh, do, model, shop, home, mode):
    configure(home, f'compaction = "{mode}"')
    (shop / "rates.txt").write_text("The rate for Zone Q is 4417 cents.\n")
    with dsh.sdk(shop) as harness:
        session = harness.start_session("long")
        model.will_call("read", file_path="rates.txt")
        session.run(FIRST)
        (shop / "rates.txt").unlink()
        stretches, happened = [0], []
        for n in range(3):
            model.will_say(LONG)
            session.run(f"Write part {n}.")
            session.run("Thanks.")
            if mode == "both":
                model.will_say(f"The model's summary number {n}.")
            assert do("/compact")["kind"] == "success"
            stretches.append(len(model.requests))
            session.run(f"What follows part {n}?")
            (index,) = indexes(model)
            happened.append(index.partition("# What happened")[2].partition("</memory-index>")[0])
        assert f"user: {FIRST}\n" in index
        assert "4417" not in json.dumps(model.requests[-1])
        assert ("The model's summary number 2." in "".join(model.given())) == (mode == "both")
    with dsh.sdk(shop) as harness:
        model.will_call("memory_read", uri=re.search(r"(\S+) read: rates.txt", index)[1])
        harness.resume_session("long").run("Look up what that file held.")
    assert "The rate for Zone Q is 4417 cents." in model.tool_results()[-1]
    assert len(indexes(model)) == 1
    assert all(later.startswith(earlier) for earlier, later in pairwise(happened))
    assert sum(map(is_summary, model.requests)) == 3 * (mode == "both")
    for start, end in pairwise([*stretches, None]):
        steps = [request for request in model.requests[start:end] if not is_summary(request)]
        assert len(steps) > 2
        assert all(grows(*pair) for pair in pairwise(steps))


@pytest.mark.parametrize("mode", ["both", "index"])
def test_a_server_that_is_down_during_a_compaction(dsh, do, model, shop, home, mode):
    configure(home, f'compaction = "{mode}"')
    with dsh.sdk(shop) as harness:
        session = harness.start_session()
        model.will_say(LONG)
        session.run(FIRST)
        client.stop(home)
        configure(home, f'compaction = "{mode}"\nno_such_setting = 1')  # So it cannot be started again.
        session.run("The report is due on Friday.")
        model.will_say("The model's summary.")
        assert do("/compact")["kind"] == "success"
        session.run("What now?")
        assert "The model's summary." in "".join(model.given())
        assert [(FIRST in text, "due on Friday" in text, "viking://" in text) for text in indexes(model)] == [
            (True, True, False)
        ]
        configure(home, f'compaction = "{mode}"')
        kenning("start")
        session.run("And now?")
        assert re.search(r"viking://\S+\]\nuser: The report is due on Friday", indexes(model)[1])
        assert grows(*model.requests[-2:])


@pytest.mark.parametrize("setting", ['compaction = "off"', 'compaction = "index"\ncapture = false'])
def test_dsh_compacts_by_itself_when_it_is_off_or_nothing_is_stored(dsh, do, model, shop, home, setting):
    configure(home, setting)
    with dsh.sdk(shop) as harness:
        session = harness.start_session()
        model.will_say(LONG)
        session.run(FIRST)
        session.run("Thanks.")
        assert do("/compact")["kind"] == "success"
        session.run("What now?")
    assert (sum(map(is_summary, model.requests)), indexes(model)) == (1, [])


def test_the_users_threshold_compacts_in_the_middle_of_a_turn(dsh, do, model, shop, home):
    configure(home, 'compaction = "index"\ncompact_at = 10')
    (shop / "a.txt").write_text("a\n")
    with dsh.sdk(shop) as harness:
        session = harness.start_session()
        model.will_say(LONG * 6)
        session.run(FIRST)
        model.will_say(LONG * 4)
        session.run("More.")
        assert not indexes(model)
        model.will_call("write", file_path="b.txt", content=LONG * 5)
        model.will_call("read", file_path="a.txt")
        assert session.run("And more.").finish_reason == "completed"
    (index,) = indexes(model)
    assert FIRST in index
    assert sum(not grows(*pair) for pair in pairwise(model.requests)) == 1


def turns(shop, name):
    return json.loads(kenning("sessions", "turns", "--json", name, cwd=shop))["turns"]


def test_continue_and_receipts_after_a_stop_and_a_crash(dsh, do, model, shop, home):
    from deepseek_harness.errors import TransportClosedError

    configure(home, "")
    plan = [{"content": "Write it", "status": "completed"}, {"content": "Test it", "status": "in_progress"}]
    asked = count()
    with dsh.sdk(shop) as harness:
        session = harness.start_session("work")
        model.will_call("todo_write", todos=plan)
        model.on_request = lambda: next(asked) == 1 and do("stop")
        assert session.run(FIRST).finish_reason != "completed"
        until((dsh.home / "answer").exists)
        assert do("/continue") == {"kind": "success", "text": "Continuing the turn that was stopped."}
        assert re.search("(?s)which was stopped.*Open todos:\n- Test it", "".join(model.given()))
        assert do("/continue") == {"kind": "error", "text": "There is nothing to continue: the last turn finished."}
        model.on_request = lambda: harness.client._proc.kill()
        with pytest.raises(TransportClosedError):
            session.run("Now the report.")
    model.on_request = lambda: None
    with dsh.sdk(shop) as harness:
        session = harness.resume_session("work")
        assert do("/continue")["text"] == "Continuing the turn that was interrupted by a crash."
        model.will_call("memory_outline", receipts=True)
        session.run("How did it go?")
    assert re.findall(r"turn (\d), (\w+).*?ending: (\w+)", model.tool_results()[-1])[-4:] == [
        ("4", "inconclusive", "completed"),
        ("3", "inconclusive", "crashed"),
        ("2", "inconclusive", "completed"),
        ("1", "inconclusive", "stopped"),
    ]
    live = until(lambda: (found := turns(shop, "work"))[-1]["ending"] == "completed" and found)
    assert (live[0]["todos"], live[0]["tokens_in"]) == ({"pending": 0, "in_progress": 1, "completed": 1}, 10)
    kenning("import", "--host", "dsh")
    assert turns(shop, "work") == live


SELECT = """
export const inject = ['sessionController']
export function apply(ctx) {
  ctx.on('session/event', (session, { type, data }) => {
    if (type !== 'turn/end' || data.turn !== 2) return
    const { provider } = session.requestHeader().config
    setTimeout(() => session.append('model/selection', { provider, model: 'the-other-one' }))
  })
}
"""


def test_on_the_web_the_threshold_holds_and_the_selected_model_summarises(dsh, model, home, open_web):
    dsh.set_up("web")
    dsh.plugin("select", SELECT)
    configure(home, "compact_at = 10")
    page = open_web()
    model.will_call("memory_browse", unread=LONG * 9)
    send(page, model, FIRST)
    model.will_call("memory_browse", unread=LONG * 5)
    model.will_say("The model's summary.")
    send(page, model, "More.")
    assert (sum(map(is_summary, model.requests)), FIRST in indexes(model)[0]) == (1, True)
    page.locator("[contenteditable=true]").fill("/compact")
    page.keyboard.press("Enter")
    until(lambda: is_summary(model.requests[-1]))
    assert model.requests[-1]["model"] == "the-other-one" != model.requests[0]["model"]


@pytest.mark.parametrize(("host", "program"), [(agents.ClaudeCode, "claude"), (agents.Codex, "codex")])
def test_other_agents_turns_have_endings_and_tokens(needs, model, shop, host, program):
    agent = host(needs(program), model).set_up()
    (shop / "a.txt").write_text("a\n")
    agent.will_read(shop / "a.txt")
    agent.say(shop, FIRST)
    agent.say(shop, "More.", resume=True)
    kenning("import")
    (session,) = json.loads(kenning("sessions", "--json", cwd=shop))["sessions"]
    found = [(one["ending"], one["steps"], one["tool_calls"], one["tokens_out"]) for one in turns(shop, session["id"])]
    assert found == [("completed", 2, 1, 10), ("completed", 1, 0, 5)]
