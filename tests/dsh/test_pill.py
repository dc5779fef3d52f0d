"""The pill under DSH's message box, and its commits."""

import re
import threading

from browsing import configure, send
from distilling import answer, id_of, item
from playwright.sync_api import expect
from support import kenning

HARBOR = "Releases are cut from the <b>harbor</b> branch."
QUAY = "Releases are now cut from the quay branch."


def test_each_state_of_the_pill_and_the_commits_behind_it(dsh, model, home, open_web):
    configure(home, "distil = false")
    dsh.set_up("web")
    page = open_web()
    pill, panel = page.get_by_title("Memory of this conversation"), page.get_by_role("dialog")
    state = pill.locator(".kn-state")

    def commit(text):
        page.keyboard.press("Escape")
        send(page, model, text)
        pill.click()
        panel.get_by_role("button", name="Commit now").click()

    send(page, model, "Hello.")
    expect(state).to_have_text("not committed")
    configure(home, 'borrow_model = "never"')
    expect(state).to_have_text(re.compile(r"^\d+/20k$"))
    commit(HARBOR)
    expect(state).to_have_text("waiting for a model")
    expect(panel).to_contain_text("no model: set llm_url")

    released = threading.Event()
    model.distil = lambda prompt: released.wait(60) and "I would rather not."
    configure(home)
    page.keyboard.press("Escape")
    expect(pill).to_be_focused()
    send(page, model, "Thanks.")
    expect(state).to_have_text("distilling")
    released.set()
    expect(state).to_have_text("failed")
    pill.press("Enter")
    expect(panel).to_be_focused()
    expect(panel).to_contain_text(re.compile(r"JSON.*Failed \w+ \d+, \d+:\d\d.* · took [\d.]+ sec · next try"))

    model.distil = lambda prompt: answer(item(HARBOR))
    panel.get_by_role("button", name="Try now").click()
    expect(panel.get_by_role("listitem")).to_contain_text([f"keptadded{HARBOR}"])
    expect(state).to_have_text(re.compile(r"^1 commit · \d+/20k$"))
    model.distil = lambda prompt: answer(item(QUAY, replaces=id_of(prompt, "harbor")))
    commit(QUAY)
    expect(panel.get_by_role("listitem").first).to_contain_text(f"added{QUAY}removed{HARBOR}")
    for count in (3, 4):
        commit("Thanks.")
        expect(state).to_have_text(f"{count} commits")
    expect(panel.get_by_role("listitem")).to_contain_text(["Commit 4", "Commit 3", "Commit 2"])
    expect(panel.get_by_role("listitem")).to_have_count(3)
    panel.get_by_role("button", name="Show all 4").click()
    expect(panel.get_by_role("listitem")).to_have_count(4)

    kenning("stop")
    expect(state).to_have_text("unavailable")
    expect(panel.get_by_role("alert")).to_contain_text("its server is not running")
    panel.get_by_role("button", name="Start it").click()
    expect(state).to_have_text("4 commits")
