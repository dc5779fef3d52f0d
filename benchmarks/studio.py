"""How soon each of Studio's pages is usable, over 100,000 passages, 2,000 memories and a 5,000-message session."""

import argparse
import shutil
import sqlite3
import time
from contextlib import closing
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from urllib.parse import quote

import corpus
import scale
from harness import Client, kenning, table
from playwright.sync_api import sync_playwright

from kenning.client import connect
from kenning.folders import Folder
from kenning.home import Home

_ROUNDS = 7
_FOLDER = vars(Folder("bench"))
# Resolves at the first frame that is painted with the content there and nothing still loading.
_USABLE = """(selector) => new Promise((done, fail) => {
  setTimeout(() => fail(new Error(`${location.hash} shows no ${selector}`)), 10000)
  const look = () => document.querySelector(selector) && !document.querySelector('[aria-busy=true]')
    ? setTimeout(() => done(performance.now())) : requestAnimationFrame(look)
  requestAnimationFrame(look)
})"""
_CLICK = f"""async ([hash, selector]) => {{
  const began = performance.now()
  location.hash = hash
  await new Promise((done) => addEventListener('hashchange', () => setTimeout(done), {{ once: true }}))
  return (await ({_USABLE})(selector)) - began
}}"""


def _event(seq, kind, data):
    return {"type": kind, "seq": seq, "time": time.time_ns() // 10**6 - 10_000 * (5000 - seq), "data": data}


def spread(home):
    """Date the sessions over two years."""
    with closing(sqlite3.connect(home.database)) as database, database:
        step = 730 * 86_400_000 // database.execute("SELECT count(*) FROM sessions").fetchone()[0]
        database.execute("UPDATE sessions SET said_at = said_at - id * ? WHERE name GLOB 's*'", [step])
        for name in ("messages", "passages"):
            said_at = "SELECT said_at FROM sessions WHERE sessions.id = session_id"
            database.execute(f"UPDATE {name} SET time = ({said_at}) WHERE ({said_at} AND name GLOB 's*')")
    shutil.rmtree(home.snapshots, ignore_errors=True)


def add_the_rest(client, writer):
    """The long session has a tool call in each turn, and its last turns have records of what they were given."""
    said = writer.messages(5000)
    for start in range(0, 5000, 100):
        events = []
        for n, one in enumerate(said[start : start + 100], start):
            message = {
                "id": f"long-{n}",
                "content": [{"type": "text", "text": one["text"]}],
                "source": {"kind": "user"},
            }
            if n % 3 == 1:
                events.append(
                    _event(n, "tool/call", {"callId": str(n), "name": "bash", "arguments": '{"command": "make test"}'})
                )
                events.append(_event(n, "tool/result", {"message": message | {"toolCallId": str(n)}}))
            else:
                events.append(_event(n, "assistant/message" if n % 3 else "user/message", message))
            if n % 3 == 0 and n >= 4960:
                context = {"host": "dsh", "session": "long"}
                client.call("POST", "/kenning/step", {"folder": _FOLDER, "prompt": one["text"], "context": context})
        client.call(
            "POST", "/kenning/capture", {"folder": _FOLDER, "host": "dsh", "header": {"id": "long"}, "events": events}
        )
    for one in writer.messages(2000):
        client.call("POST", "/kenning/remember", {"folder": _FOLDER, "text": one["text"]})
    for n in range(200):
        text = "\n\n".join(f"## Part {at}\n\n{one['text']}" for at, one in enumerate(writer.messages(2 if n else 1000)))
        client.call("POST", "/content/write", {"uri": f"viking://~/peers/bench/resources/{n}.md", "content": text})
    client.settle()


def pages(client, prompt):
    memory = client.call("POST", "/kenning/memories", {"peer": "bench"})["items"][0]["uri"]
    long = "sessions/dsh-long"
    return {
        "Home": ("", ".bars"),
        "Search": (f"?q={quote(prompt)}", ".hits"),
        "Memories, with one open": (f"memories/{quote(memory, safe='')}", ".versions"),
        "Sessions": ("sessions", ".list"),
        "Transcript": (long, ".transcript"),
        "Transcript, last page": (f"{long}?offset=5000", ".given"),
        "Outline": (f"{long}?tab=outline", ".lines"),
        "Map": (f"{long}?tab=map", ".node"),
        "Handoff card": (f"{long}?tab=handoff", ".code"),
        "Recall inspector": (f"recall?q={quote(prompt)}", ".reasons"),
        "Library, with a long file open": (
            f"library/{quote('viking://~/peers/bench/resources/0.md', safe='')}",
            ".prose",
        ),
        "Journal": ("journal", "main .card"),
        "Settings": ("settings", ".setting"),
    }


def measure(page, url, place, selector):
    """Milliseconds after a click within Studio, and after loading the address afresh."""
    page.goto(f"{url}#/settings/projects")
    page.evaluate(_USABLE, ".setting select")
    clicked = page.evaluate(_CLICK, [f"#/{place}", selector])
    page.reload(wait_until="commit")
    return clicked, page.evaluate(_USABLE, selector)


def run(home, size):
    histories = corpus.histories()
    writer, is_new = scale.Writer(histories, 7), not home.exists()
    if is_new:
        scale.build(home, size, writer)
        spread(Home(home))
    with kenning(home) as server, sync_playwright() as playwright:
        client = Client(server.port)
        if is_new:
            add_the_rest(client, writer)
        client.settle()
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        url, rows = f"http://127.0.0.1:{server.port}/studio/", []
        page.goto(f"{url}#/?project=bench&code={connect(Home(home)).call('studio/link')}")
        page.get_by_role("searchbox").wait_for()
        for name, place in pages(client, histories[0]["questions"][0]["text"]).items():
            clicked, loaded = zip(*(measure(page, url, *place) for _ in range(_ROUNDS)), strict=True)
            rows.append([name, *(f"{median(times):.0f} / {max(times):.0f}" for times in (clicked, loaded))])
    table(
        f"Studio at {size:,} passages: median / slowest of {_ROUNDS}, in ms",
        ["Page", "From a click", "From a reload"],
        rows,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=100_000)
    parser.add_argument("--keep", type=Path, help="a folder in which to keep the store for another run")
    asked = parser.parse_args()
    with TemporaryDirectory() as scratch:
        run(asked.keep or Path(scratch, "home"), asked.size)
