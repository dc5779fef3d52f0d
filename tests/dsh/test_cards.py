"""The Relay chip, context use, the cards and turn receipts, in DSH's web UI."""

import re
import sqlite3
from contextlib import closing

from browsing import configure, send
from logs import ClaudeCode, assistant, user
from playwright.sync_api import expect
from support import kenning, until

ASKED = "Fix the <b>rounding</b> in the cart. Never use floats for money."
# DSH's own shell needs a sandbox that few test machines have.
SHELL = """
export const inject = ['tools']
export const apply = (ctx) => void ctx.tools.register({
  name: 'shell', description: 'Run', parameters: { type: 'object', properties: {} },
  output: { schema: { type: 'string' }, render: (_, text) => [{ type: 'text', text }] },
  execute: async ({ prints }) => prints })
"""


def has_card(model):
    return any(text.startswith("<handoff ") and "Never use floats for money." in text for text in model.given())


def todos(model, *statuses):
    model.will_call("todo_write", todos=[{"content": f"Part {n}", "status": one} for n, one in enumerate(statuses)])


def test_the_chip_continues_another_agents_session_and_a_typed_handoff_is_followed(dsh, model, home, shop, open_web):
    dsh.set_up("web")
    page = open_web()
    chip, panel = page.get_by_role("button", name="Relay"), page.get_by_role("dialog")
    chip.click()
    expect(panel).to_contain_text("No other agent has a session in this project.")
    page.keyboard.press("Escape")
    kenning("import", str(ClaudeCode("aaaa-1111", str(shop)).add(user(ASKED), assistant("Half done.")).path))
    model.will_say("Carrying on.")
    chip.press("Enter")
    expect(panel.get_by_role("listitem")).to_contain_text([re.compile("<b>rounding</b>.*Claude Code.*2 messages")])
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Carrying on.", exact=True)).to_be_visible()
    assert has_card(model)

    model.will_say("In the fresh one.")
    page.locator("[contenteditable=true]").fill("/handoff Now the tax.")
    page.keyboard.press("Enter")
    expect(page.get_by_text("In the fresh one.", exact=True)).to_be_visible()
    expect(page.get_by_text("Carrying on.", exact=True)).to_be_hidden()
    configure(home, "handoff = false")
    page.reload()
    expect(page.get_by_title("Memory of this conversation")).to_be_visible()
    expect(chip).to_be_hidden()


def test_the_pill_shows_context_use_and_near_the_threshold_a_handoff_is_offered(dsh, model, home, open_web):
    dsh.set_up("web")
    page = open_web()
    model.used = 380_000
    send(page, model, ASKED)
    pill, card = page.get_by_title("Memory of this conversation"), page.get_by_label("The context is nearly full")
    expect(pill).to_contain_text("context 38%/80%")
    expect(card).to_be_hidden()
    pill.click()
    page.get_by_label("Compact at").select_option("40")
    expect(pill).to_contain_text("context 38%/40%")
    assert "compact_at = 40" in home.settings.read_text()
    page.keyboard.press("Escape")
    model.used = 10
    model.will_say("In the fresh one.")
    card.get_by_role("button", name="Hand off").click()
    expect(page.get_by_text("In the fresh one.", exact=True)).to_be_visible()
    assert has_card(model)
    expect(pill).to_contain_text("context 0%/40%")
    expect(card).to_be_hidden()
    configure(home, 'compaction = "off"\ncompact_at = 40')
    page.reload()
    expect(pill).to_contain_text("%/80%")  # DSH's own threshold.


def test_receipts_outlast_later_turns_and_a_card_welcomes_the_user_back(dsh, model, home, open_web):
    dsh.set_up("web")
    dsh.plugin("stand-in", SHELL)
    page = open_web()
    receipts, card = page.get_by_label("Turn receipt"), page.get_by_role("region", name="Welcome back")
    todos(model, "completed", "pending")
    model.will_call("shell", command="pytest -q", prints="1 failed\n[exit code: 1]")
    send(page, model, ASKED)
    todos(model, "completed", "completed")
    model.will_call("shell", command="pytest -q", prints="2 passed")
    send(page, model, "Try again.")
    send(page, model, "Thanks.")
    todos(model, "completed", "in_progress")
    model.on_request = lambda: len(model.requests) < 9 or until(lambda: stopped)
    stopped = False
    page.locator("[contenteditable=true]").fill("Now the invoice.")
    page.keyboard.press("Enter")
    until(lambda: len(model.requests) == 9)
    page.get_by_role("button", name="Stop").click()
    stopped = True
    lines = [
        "failA check failed · 1 of 2 todos done",
        "passThe checks passed, after the last edit · 2 of 2 todos done",
        "inconclusiveIt was stopped · 1 of 2 todos done",
    ]
    expect(receipts.locator("summary")).to_have_text(lines)
    receipts.first.locator("summary").press("Enter")
    expect(receipts.first.get_by_role("listitem")).to_have_text("pytest -qfail · exit code 1", use_inner_text=False)
    expect(card).to_be_hidden()

    with closing(sqlite3.connect(home.database)) as database, database:
        database.execute("UPDATE sessions SET said_at = said_at - 3 * 3600000")
    page.reload()
    expect(receipts.locator("summary")).to_have_text(lines)
    expect(card).to_contain_text(re.compile("3 hours ago.*<b>rounding</b>.*Now the invoice.*Part 1.*It was stopped"))
    model.will_say("Carrying on.")
    card.get_by_role("button", name="Continue").click()
    expect(page.get_by_text("Carrying on.", exact=True)).to_be_visible()
    expect(card).to_be_hidden()
