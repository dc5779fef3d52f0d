"""DSH's web UI in Chromium."""

import re
import subprocess
from contextlib import contextmanager

from support import until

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


@contextmanager
def web_ui(dsh, folder, chromium):
    """Yields what starts DSH and returns its page. An error that the page does not catch fails the test."""
    from playwright.sync_api import expect, sync_playwright

    hosts, errors = [], []
    expect.set_options(timeout=60_000)

    def start():
        dsh.patch(PICKER)
        dsh.plugin("seed", WORKSPACE)
        command = [dsh.program, "web", "--no-open", "--port", "0"]
        hosts.append(host := subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True))
        url = next(found[0] for line in host.stdout if (found := re.search(r"http://\S+token=\S+", line)))
        page = playwright.chromium.launch(executable_path=chromium).new_context(locale="en-US").new_page()
        page.context.set_default_timeout(60_000)
        page.on("pageerror", lambda error: errors.append(error.stack))
        page.on("console", lambda said: re.match("kenning:|slot entry crashed", said.text) and errors.append(said.text))
        page.goto(url)
        page.get_by_role("button", name="Continue").click()
        return page

    try:
        with sync_playwright() as playwright:
            yield start
    finally:
        for host in hosts:
            host.terminate()
            host.communicate()
    assert not errors


def send(page, model, text, reply="Noted."):
    before, replies = len(model.requests), page.get_by_text(reply, exact=True)
    shown = replies.count()
    page.locator("[contenteditable=true]").fill(text)
    page.keyboard.press("Enter")
    replies.nth(shown).wait_for()
    until(lambda: len(model.requests) > before)


def configure(home, *lines):
    home.settings.write_text("\n".join(('embedder = "none"', *lines, "")))


def open_settings(page):
    page.get_by_text(re.compile("^(More|更多)$")).click()
    page.get_by_role("menuitem", name=re.compile("Settings|设置")).click()
    return page.get_by_role("dialog")


def restyle(page, theme, language):
    """As DSH's own settings do it."""
    dialog = open_settings(page)
    dialog.get_by_role("button", name=re.compile({"dark": "Dark|深色", "light": "Light|浅色"}[theme])).click()
    dialog.get_by_role("button", name=re.compile("English|中文")).click()
    page.get_by_role("menuitem", name=language).click()
    page.keyboard.press("Escape")
    dialog.wait_for(state="hidden")
