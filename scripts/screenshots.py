"""Fill a throwaway home with model-written work, and photograph Studio: screenshots.py [FOLDER].

With a folder, every page goes there, in both themes and languages and in a narrow panel. With none, the docs' pictures
are made again.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from itertools import cycle
from pathlib import Path
from urllib.parse import quote

from playwright.sync_api import sync_playwright

from kenning import client, folders
from kenning.embed import granite
from kenning.home import Home

ROOT = Path(__file__).parents[1]
sys.path.append(str(ROOT / "tests"))
import logs  # noqa: E402
from distilling import Endpoint, answer, item  # noqa: E402
from support import dsh_event, dsh_tool_events, history, kenning  # noqa: E402

NOW, DAY = time.time_ns() // 10**6, 86_400_000
DISTILLED = {
    "goes thru venue_time(performance)": "Show times go through venue_time(performance), never the visitor's zone.",
    "mass sends go on the `bulk` queue": "Mass sends go on the `bulk` queue with the broadcast stream.",
    "whenever a ticket changes hands or changes name call ticket.reissue!": (
        "Call ticket.reissue! whenever a ticket changes hands, so the old barcode is dead."
    ),
    "promoters get settled 3 working days after each show ends": "Promoters are settled 3 working days after a show.",
    "use the yaml fixtures": "Specs use the yaml fixtures, not factories.",
}
RUNBOOK = """# On-sale runbook

Nothing goes to production within **two hours** of a big on-sale. `bin/onsales` lists them.

## The waiting room

| Setting | Value |
|---|---|
| Admitted each minute | 450 |
| Basket held for | 15 minutes |

## If the site slows down

1. Lower the tap: `bin/waiting-room 200`.
2. Pause the `bulk` queue, so that ticket emails go first.
"""
SKILL = "---\nname: release\ndescription: Check for on-sales, then tag and deploy.\n---\nRun `bin/onsales` first.\n"
PROMPT = "email all 30,000 past festival visitors that the new lineup is out"


def write_logs(name, folder):
    hosts = cycle([logs.Dsh, logs.ClaudeCode, logs.Dsh])
    for number, (session, kind) in enumerate(zip(history(name)["sessions"], hosts, strict=False)):
        began = NOW - (170 - 7 * number - number * number % 5 - len(name) % 4) * DAY
        said = [logs.Step(m["role"], m["text"], began + 95_000 * n) for n, m in enumerate(session["messages"])]
        kind(logs.uuid7(began, number), str(folder)).add(*said)


def converse(server, folder, session, turns, **header):
    """As DSH's plugin does it. A turn is a prompt, the tool calls, and a reply."""
    place = vars(folders.inspect(folder))
    for n, (prompt, calls, reply) in enumerate(turns):
        context = {"host": "dsh", "session": session, "has_policy": n > 0, "lists_skills": True}
        server.call("step", folder=place, prompt=prompt, context=context, patience=5)
        events = [dsh_event(10 * n, "user", prompt, f"{session}-{n}")]
        for at, call in enumerate(calls):
            time.sleep(0.01)
            events += [one | {"time": time.time_ns() // 10**6} for one in dsh_tool_events(10 * n + 2 * at + 1, *call)]
        time.sleep(1)
        events.append(dsh_event(10 * n + 9, "assistant", reply, f"{session}-{n}-reply"))
        server.call("capture", folder=place, host="dsh", header={"id": session, **header}, events=events)


def fill(top):
    """Return the project's folder, and the memory to show."""
    shop, other, model = top / "ticketing", top / "charging", Endpoint()
    model.otherwise = lambda prompt: answer(
        *(item(text, said) for said, text in DISTILLED.items() if said in prompt.partition("Conversation:")[2])
    )
    Home().create()
    Home().settings.write_text(model.settings.replace('"m"', '"scripted"'))
    for name, folder in (("ticketing-en", shop), ("charging-zh", other)):
        subprocess.run(["git", "init", "-q", folder], check=True)
        subprocess.run(
            ["git", "-C", folder, "remote", "add", "origin", f"git@example.com:team/{folder.name}"], check=True
        )
        write_logs(name, folder)
    for path, text in {shop / "docs/runbook.md": RUNBOOK, top / "release/SKILL.md": SKILL}.items():
        path.parent.mkdir()
        path.write_text(text)
    for words in (
        ["import"],
        ["distil", "--imported", "--yes"],
        ["distil"],
        ["add", "docs"],
        ["skills", "add", top / "release"],
        ["remember", "--general", "I like short commit subjects, in the imperative."],
        ["remember", "Deploy with bin/release, and never on a Friday."],
    ):
        kenning(*words, cwd=shop)
    kenning("remember", "充电桩的固件升级只在凌晨两点到四点之间进行。", cwd=other)
    server = client.connect(Home())
    server.send("POST", "system/wait")
    calls = [
        ("edit", {"file_path": "app/jobs/lineup_job.rb"}, "ok"),
        ("bash", {"command": "bundle exec rspec"}, "9 examples, 0 failures"),
    ]
    reply = "I added `LineupJob`. It sends in batches of 500 on the **bulk** queue, so receipts are not held up."
    later = ("and put the start hour in the subject", [], "The subject now has it, from `venue_time(performance)`.")
    converse(server, shop, "lineup", [(PROMPT, calls, reply), later, ("thanks", [], "You're welcome.")])
    converse(
        server,
        shop,
        "texts",
        [("try it as a text message instead", [], "It fits in 160 characters.")],
        parentSession="lineup",
    )
    for name, said in (("survey", "Three mailers use the default queue."), ("specs", "The mailer specs pass.")):
        converse(server, shop, name, [("Look into it.", [], said)], parentSession="lineup", origin="subagent")
    kenning("distil", cwd=shop)
    uri = next(one["uri"] for one in server.call("memories", all_projects=True)["items"] if "bulk" in one["text"])
    server.call(
        "memory/edit", uri=uri, text="Mass emails go on the `bulk` queue with the broadcast stream, in batches of 500."
    )
    server.call("memory/pin", uri=uri)
    server.send("POST", "system/wait")
    return shop, uri, server.call("search", query="runbook", kind="document", all_projects=True)[0]["file"]


def pages(memory, document):
    session = "sessions/dsh-lineup"
    return {
        "home": "",
        "search": "?q=which queue for mass email",
        "memories": f"memories/{quote(memory, safe='')}",
        "sessions": "sessions",
        "transcript": session,
        **{tab: f"{session}?tab={tab}" for tab in ("outline", "receipt", "map", "commits", "handoff")},
        "prompts": "recall",
        "recall": f"recall?q={PROMPT}",
        "library": f"library/{quote(document, safe='')}",
        "journal": "journal",
        **{name or "settings": f"settings/{name}" for name in ("", "models", "hosts", "projects", "borrowed")},
    }


def photograph(browser, shop, places, target, theme, language, width):
    page = browser.new_page(viewport={"width": width, "height": 800}, color_scheme=theme, locale=language)
    page.on("console", lambda message: message.type == "error" and print(page.url, message.text))
    page.on("pageerror", lambda error: print(page.url, error))
    page.goto(kenning("studio", "--print", cwd=shop).strip())
    page.get_by_role("searchbox").wait_for()
    for name, place in places.items():
        page.evaluate(f"location.hash = {json.dumps(f'#/{place}')}")
        page.wait_for_timeout(500)
        page.wait_for_function("() => !document.querySelector('[aria-busy=true]')")
        if name == "transcript":
            page.locator(".given summary").nth(1).click()
        page.screenshot(path=target(name))
    page.close()


def main(folder):
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        os.environ.setdefault("HF_HOME", str(granite.folder().parents[2]))
        for name in [name for name in os.environ if name.startswith(("KENNING_", "DSH_", "CLAUDE_", "CODEX_", "XDG_"))]:
            del os.environ[name]
        os.environ.update(HOME=scratch, USERPROFILE=scratch, KENNING_PORT="0")
        try:
            shop, *shown = fill(Path(scratch))
            places = pages(*shown)
            if not folder:
                for theme, names in {"light": "memories home transcript", "dark": "recall map"}.items():
                    some = {name: places[name] for name in names.split()}
                    photograph(browser, shop, some, lambda name: ROOT / f"docs/studio-{name}.png", theme, "en-GB", 1280)
                return
            looks = [(theme, language, 1280) for theme in ("light", "dark") for language in ("en-GB", "zh-CN")]
            for look in [*looks, ("light", "en-GB", 380)]:
                suffix = "-".join(map(str, look))
                photograph(browser, shop, places, lambda name, end=suffix: Path(folder, f"{name}-{end}.png"), *look)
        finally:
            client.stop(Home())


main(sys.argv[1] if sys.argv[1:] else None)
