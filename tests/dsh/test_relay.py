"""Handing work on, in the real DSH."""

import json
import re

import pytest
from browsing import send
from logs import ClaudeCode, assistant, user
from support import kenning, until
from test_long_work import do  # noqa: F401

ASKED = "Fix the rounding in the cart. Never use floats for money."
# After the first turn the user's default model is another, and that conversation may only read.
CHANGES = """
import { writeFileSync } from 'node:fs'
export const inject = ['agentDefaultModel', 'permissionPresets']
let turns = 0
export const apply = (ctx) => ctx.on('agent/status', async ({ agent: { session }, status }) => {
  if (status !== 'idle') return
  const [usual, allowed] = [ctx.agentDefaultModel.currentSelection(), ctx.permissionPresets.current(session)]
  if (turns++) return writeFileSync('state', `${usual.model} ${allowed}`)
  await new Promise(setImmediate)
  ctx.permissionPresets.set(session, 'read-only')
  await ctx.agentDefaultModel.saveSelection({ ...usual, model: 'deepseek-v4-pro' })
  writeFileSync('state', 'changed')
})
"""


def cards(model):
    return [text for text in model.given() if text.startswith("<handoff ")]


@pytest.fixture
def logged(shop):
    log = ClaudeCode("aaaa-1111", str(shop)).add(user(ASKED), assistant("Half done."))
    kenning("import", str(log.path))
    return log


def post(page, route, **body):
    answer = page.request.post(f"{page.url.partition('?')[0].rstrip('/')}/api/kenning/{route}", data=body)
    return answer.json()


def sessions(shop):
    return {one["title"]: one["host_id"] for one in json.loads(kenning("sessions", "--json", cwd=shop))["sessions"]}


def test_handoff_on_the_web_begins_a_numbered_conversation_that_can_be_handed_off_again(dsh, model, shop, open_web):
    dsh.set_up("web")
    dsh.patch("- {id: agent-preset-registry, config: {default: minimal}}\n")
    dsh.plugin("changes", CHANGES)
    page = open_web()
    send(page, model, ASKED)
    page.get_by_text("A title", exact=True).first.wait_for()
    until((shop / "state").exists)
    page.locator("[contenteditable=true]").fill("/handoff Totals must show the tax.")
    page.keyboard.press("Enter")
    page.get_by_text("A title (2)", exact=True).first.wait_for()
    (card,) = until(lambda: cards(model))
    assert re.search(r"- \[user viking://\S+\] Never use floats for money\.", card)
    assert ASKED not in model.given()
    assert "Totals must show the tax." in model.given()
    assert "glob" not in [tool["name"] for tool in model.requests[-1]["tools"]]
    assert model.requests[-1]["model"] == model.requests[0]["model"] != "deepseek-v4-pro"
    until(lambda: (shop / "state").read_text() == "deepseek-v4-pro read-only")

    second = until(lambda: sessions(shop).get("A title (2)"))
    until(lambda: post(page, "handoff", sessionId=second).get("title") == "A title (3)")
    (card,) = until(lambda: [one for one in cards(model) if second in one])
    assert card.index("Never use floats for money.") < card.index("Totals must show the tax.")


def test_a_relay_on_the_web_from_a_claude_code_log_and_from_the_inbox(dsh, model, shop, logged, open_web, home):
    home.settings.write_text(f"embedder = 'none'\ninbox = '{home.path}'\n")
    (shop / "cart.py").write_text("total = 0\n")
    sent = json.loads(kenning("handoff", "aaaa", "--send", "--json", cwd=shop))
    (shop / "cart.py").unlink()
    dsh.set_up("web")
    page = open_web()
    page.locator("[contenteditable=true]").fill("/relay aaaa")
    page.keyboard.press("Enter")
    page.get_by_text("Noted.", exact=True).wait_for()
    assert cards(model) == [kenning("handoff", "aaaa").strip()]

    own = until(lambda: next((id for title, id in sessions(shop).items() if title.endswith("(2)")), None))
    listed = post(page, "relay", sessionId=own)
    assert [[one["id"] for one in listed[kind]] for kind in ("sessions", "cards")] == [[logged.name], [sent["id"]]]
    assert post(page, "handoff", sessionId=own, card=sent["id"])["sessionId"] != own
    until(lambda: any("kenning inbox apply" in card for card in cards(model)))
    assert not (shop / "cart.py").exists()
    assert "taken before" in post(page, "handoff", sessionId=own, card=sent["id"])["error"]
    assert "no session called" in post(page, "handoff", sessionId=own, **{"from": "nonesuch"})["error"]


def test_handoff_as_a_command_outside_the_web(dsh, model, shop, do):  # noqa: F811
    with dsh.sdk(shop) as harness:
        harness.run(ASKED, session_id="one")
        assert do("/handoff")["text"].startswith("Continued in “")
        assert "Never use floats for money." in until(lambda: cards(model))[0]
        assert ASKED not in model.given()


def test_the_words_work_as_a_prompt_and_outlive_a_compaction(dsh, model, shop, logged, home, do):  # noqa: F811
    with dsh.sdk(shop) as harness:
        harness.run("/relay", session_id="one")
        assert any("cc-aaaa-1111 · Claude Code · Fix the rounding" in text for text in model.given())
        harness.run("/relay aaaa Now the invoice.", session_id="one")
        (card,) = cards(model)
        model.will_say("A long answer. " * 2000)
        harness.run("Go on.", session_id="one")
        assert do("/compact")["kind"] == "success"
        for _ in range(2):
            harness.run("And the tax?", session_id="one")
            assert "/relay" not in model.given()
            assert cards(model) == [card]
        harness.run("/handoff", session_id="one")
        assert any("begin one with: /relay dsh-one" in text for text in model.given())
        home.settings.write_text("handoff = false")
        harness.run("/relay aaaa", session_id="two")
        assert not cards(model)


def test_it_is_suggested_once_before_the_context_is_compacted(dsh, model, shop, home):
    def suggestions():
        return sum("/handoff continues this work" in text for text in model.given())

    home.settings.write_text("embedder = 'none'\ncompact_at = 10\n")  # Of a million tokens.
    dsh.set_up("sdk")
    with dsh.sdk(shop) as harness:
        for prompt in (ASKED, "abc " * 70_000, "Go on."):
            harness.run(prompt, session_id="one")
        assert suggestions() == 0
        until(lambda: harness.run("abc " * 3000, session_id="one") and suggestions())
        harness.run("Go on.", session_id="one")
        assert suggestions() == 1
        assert ASKED in model.given()
