"""DSH's web UI, driven in Chromium."""

import re
import subprocess

import pytest
from support import kenning, until

# The wheel's web profile cannot import its directory picker. This points the import at the copy that is there.
PICKER = """
- id: workspace-controller
  disabled: !!js >-
    (globalThis.picker ??= process.getBuiltinModule('node:module').registerHooks({ resolve(name, from, next) {
    const parentURL = from.parentURL?.replace(
    /dsh-web-app.node_modules.*workspace-controller/, 'dsh-host-directory-picker-browse');
    return next(name, name.endsWith('/dsh-host-directory-picker') ? { ...from, parentURL } : from) } }), false)
"""
WORKSPACE = """
export const inject = ['workspaceRegistry']
export const apply = (ctx) => void ctx.workspaceRegistry.create(process.cwd())
"""


@pytest.fixture
def open_web(dsh, shop, needs):
    from playwright.sync_api import sync_playwright

    chromium, hosts = needs("chromium"), []
    with sync_playwright() as playwright:

        def start():
            dsh.patch(PICKER)
            dsh.plugin("seed", WORKSPACE)
            command = [dsh.program, "web", "--no-open", "--port", "0"]
            hosts.append(host := subprocess.Popen(command, cwd=shop, stdout=subprocess.PIPE, text=True))
            url = next(found[0] for line in host.stdout if (found := re.search(r"http://\S+token=\S+", line)))
            page = playwright.chromium.launch(executable_path=chromium).new_page(locale="en-US")
            page.set_default_timeout(15_000)
            page.goto(url)
            page.get_by_role("button", name="Continue").click()
            return page

        yield start
    for host in hosts:
        host.terminate()
        host.communicate()


def send(page, model, text):
    before = len(model.requests)
    page.locator("[contenteditable=true]").fill(text)
    page.keyboard.press("Enter")
    page.get_by_text("Noted.").first.wait_for()
    until(lambda: len(model.requests) > before)


@pytest.mark.parametrize("preset", ["standard", "minimal"])
def test_recall_capture_and_tools(dsh, model, shop, open_web, preset):
    dsh.set_up("web", "headless")
    dsh.headless(shop, "Staging listens on 7443.")
    dsh.patch(f"- {{id: agent-preset-registry, config: {{default: {preset}}}}}\n")
    page = open_web()
    model.will_call("memory_remember", text="Backups run on Sundays.")
    send(page, model, "Which port does staging listen on? The freezer code is ZX81.")
    assert ("glob" in [tool["name"] for tool in model.requests[-1]["tools"]]) == (preset == "standard")
    assert any(text.startswith("<memory-policy>") for text in model.given())
    assert "Staging listens on 7443." in model.recalled()
    assert "Sundays" in kenning("recall", "backups", cwd=shop)
    assert "ZX81" in kenning("recall", "freezer code", cwd=shop)


def test_the_plugins_page_lists_it(dsh, open_web):
    from playwright.sync_api import expect

    dsh.set_up("web")
    page = open_web()
    page.get_by_text("Plugins").first.click()
    expect(page.get_by_text("Kenning memory").first).to_be_visible(timeout=15_000)
