"""Studio in Chromium, on a real server."""

import shutil

import pytest
from support import dsh_event, kenning

from kenning import client, folders


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import expect, sync_playwright

    program = shutil.which("chromium") or pytest.skip("needs the program chromium")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


class Work:
    """An agent at work in one project."""

    def __init__(self, home, folder):
        self.home, self.folder, self._count = home, folder, 0

    def call(self, route, **body):
        return client.connect(self.home).call(route, folder=vars(folders.inspect(self.folder)), **body)

    def turn(self, session, prompt, reply="Noted.", seen=(), **header):
        added = self.call("step", prompt=prompt, context={"host": "dsh", "session": session, "addresses": seen})
        self.say(session, prompt, reply, **header)
        return added

    def say(self, session, *texts, **header):
        first, self._count = self._count, self._count + len(texts)
        events = [
            dsh_event(n, ("user", "assistant")[(n - first) % 2], text, f"m{n}") for n, text in enumerate(texts, first)
        ]
        self.call("capture", host="dsh", header={"id": session, **header}, events=events)


@pytest.fixture
def work(home, repository):
    return Work(home, repository("shop"))


@pytest.fixture
def studio(browser, work):
    """Gives what opens a page, as in `studio("sessions")`. An uncaught error or a policy breach fails the test."""
    contexts, errors = [], []

    def visit(place="", **looks):
        contexts.append(context := browser.new_context(**{"locale": "en-US"} | looks))
        context.set_default_timeout(30_000)
        page = context.new_page()
        page.on("pageerror", lambda error: errors.append(error.stack))
        page.on("console", lambda said: "Content Security Policy" in said.text and errors.append(said.text))
        page.goto(kenning("studio", "--print", cwd=work.folder).strip())
        page.get_by_role("searchbox").wait_for()
        page.evaluate("place => location.hash = `#/${place}`", place)
        return page

    yield visit
    for context in contexts:
        context.close()
    assert not errors
