"""What an operator relies on: readiness, metrics, the log, limits, unloading and stopping."""

import json
import logging
import signal
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx2
import pytest
from prometheus_client.parser import text_string_to_metric_families
from support import ROOT_KEY, Api, until

from kenning.errors import Unavailable
from kenning.home import LAUNCHER
from kenning.memory import indexer, residence
from kenning.memory.embedding import State
from kenning.server import logs
from kenning.store import schema

MARK = "xanthic"


def configure(home, **values):
    lines = (f"{name} = {json.dumps(value)}\n" for name, value in ({"embedder": "none"} | values).items())
    home.settings.write_text("".join(lines))


def users(server, *names):
    keys = (server.call("POST", "/admin/accounts/default/users", {"user_id": name})["user_key"] for name in names)
    return [server.with_key(key) for key in keys]


def scraped(api):
    families = text_string_to_metric_families(api.http.get("/metrics").text)
    return {(one.name, *sorted(one.labels.values())): one.value for family in families for one in family.samples}


@contextmanager
def served(home, *options, before=""):
    """A real process, and a client of it with the home's key. `before` is Python for it to run first."""
    program = f"{before}\nfrom kenning.__main__ import main\nmain()"
    command = [LAUNCHER[0], "-c", program, "serve", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as server:
        try:
            address = (server.stdout.readline() or pytest.fail(server.stderr.read())).split()[-1]
            with httpx2.Client(
                base_url=address, headers={"X-API-Key": home.key()}, trust_env=False, timeout=60
            ) as http:
                yield server, http
        finally:
            server.kill()


def test_ready_means_that_requests_can_be_served(api, monkeypatch):
    def checks():
        response = api.with_key("").http.get("/ready")
        assert (response.status_code, response.json()["status"]) in ((200, "ready"), (503, "not_ready"))
        return response.status_code, *response.json()["checks"].values()

    api.settle()
    assert checks() == (200, "ok", "off", "ok")
    api.service.embedding.state = State("downloading")
    assert checks() == (200, "ok", "downloading", "ok")
    api.home.settings.write_text('embedder = "none"\nauth = "keys"\npublic_url = "https://memory.example.com"\n')
    for stage, status in (("downloading", 503), ("failed", 200), ("off", 200)):
        api.service.embedding.state = State(stage)
        assert checks() == (status, "ok", stage, "ok")
    with api.service.space.write() as rows:
        rows.update(schema.about, {"format": 99})
    assert checks() == (503, "upgraded", "off", "ok")

    released, asked = threading.Event(), []

    def hang():
        asked.append(released.wait())
        raise Unavailable(f"No database at {MARK}.")

    monkeypatch.setattr("kenning.server.operations._PATIENCE", 0.05)
    monkeypatch.setattr(api.service.space, "read", hang)
    assert [api.http.get("/ready").json()["checks"]["database"] for _ in range(3)] == ["slow"] * 3
    released.set()
    assert len(until(lambda: asked)) == 1
    until(lambda: api.http.get("/ready").json()["checks"]["database"] == "unreachable")


def test_metrics_count_by_pattern_and_name_nobody(api):
    (ada,) = users(api, f"{MARK}-ada")
    for number in range(3):
        ada.say(f"{MARK}{number}", f"The heron is {MARK}.")
        ada.http.get(f"/{MARK}/{number}")
        ada.http.request(f"{MARK}{number}".upper(), "/api/v1/sessions")
    api.with_key(MARK).send("GET", "/sessions")
    assert ada.find("heron")
    found, route = scraped(api), "/api/v1/sessions/{id}/messages/batch"
    assert MARK not in api.http.get("/metrics").text.lower()
    assert found["kenning_requests_total", route, "200", "POST"] == found["kenning_request_seconds_count", route] == 3
    assert found["kenning_requests_total", "404", "GET", "none"] == 3
    assert found["kenning_requests_total", "401", "GET", "none"] == 1
    assert found["kenning_requests_total", "/api/v1/sessions", "405", "other"] == 3
    assert (found["kenning_database_up",], found["kenning_embedder", "off"], found["kenning_indexes_loaded",]) == (
        1,
        1,
        3,
    )
    assert [one.http.get("/metrics").status_code for one in (api.with_key(""), ada, api.with_key(ROOT_KEY))] == [
        401,
        403,
        200,
    ]


FAULTS = f"""
import logging, threading, warnings
from kenning.memory import memories

class Litter:
    def __del__(self):
        raise ValueError("{MARK}")

def remember(rows, text, *_):
    logging.getLogger("library").error(f"Cannot parse {{text}}")
    warnings.warn(text)
    Litter()
    (thread := threading.Thread(target=int, args=[text])).start()
    thread.join()
    try:
        open(text)
    except OSError as error:
        raise ExceptionGroup(text, [KeyError(text)]) from error

memories.remember = remember
"""


@pytest.mark.parametrize("to", ["file", "stderr"])
def test_the_log_tells_of_each_failure_and_holds_no_text_of_a_users(home, to):
    configure(home, log_requests=True, log_to=to)
    with served(home, before=FAULTS) as (server, http):
        failed = http.post("/api/v1/kenning/remember", json={"text": f"/no/such/{MARK}"})
        http.get(f"/api/v1/sessions/{MARK}", params={"q": MARK}, headers={"X-Request-Id": MARK})
        http.get(f"/{MARK}", headers={"X-API-Key": MARK})
        server.terminate()
        said = server.stderr.read() + (home.log.read_text() if to == "file" else "")
    assert MARK not in said + failed.text and str(home.path) not in said
    lines = [json.loads(line) for line in said.splitlines()]
    failures = {one["event"]: [(e["type"], e.get("code")) for e in one["errors"]] for one in lines if "errors" in one}
    assert failures == {
        "A clean-up failed": [("ValueError", None)],
        "A thread failed": [("ValueError", None)],
        "A request failed": [("ExceptionGroup", None), ("KeyError", None), ("FileNotFoundError", "ENOENT")],
    }
    assert "own/everyday.py" in said and {"library", "py.warnings"} < {one["source"] for one in lines}
    requests = [(one["route"], one["status"], one["user"], one["id"]) for one in lines if one["event"] == "Request"]
    assert requests[0] == ("/api/v1/kenning/remember", 500, "default/default", failed.headers["x-request-id"])
    assert [one[:3] for one in requests[1:]] == [("/api/v1/sessions/{id}", 404, "default/default"), ("none", 401, None)]
    assert (lines[0]["event"], lines[-1]["event"]) == ("Started", "Stopped")


def test_every_event_in_the_source_is_a_literal():
    """The formatter trusts them."""
    import ast
    from pathlib import Path

    calls = [
        node
        for file in Path(logs.__file__).parents[1].rglob("*.py")
        for node in ast.walk(ast.parse(file.read_bytes()))
        if isinstance(node, ast.Call) and ast.unparse(node.func).split(".")[-2:-1] == ["log"]
        if node.func.attr in ("log", "exception", *map(str.lower, logging.getLevelNamesMapping()))
    ]
    assert len(calls) > 10
    assert [
        ast.unparse(c)
        for c in calls
        if not isinstance(c.args[-1], ast.Constant) or len(c.args) > 1 + (c.func.attr == "log")
    ] == []


def test_a_users_rate_is_their_own_and_recovers(home, monkeypatch):
    configure(home, user_requests=5)
    with Api(home) as api:
        ada, bob = users(api, "ada", "bob")
        answers = [ada.send("GET", "/sessions") for _ in range(7)]
        assert [one.status_code for one in answers] == [200] * 5 + [429] * 2
        assert answers[-1].json()["error"]["code"] == "RESOURCE_EXHAUSTED"
        wait = int(answers[-1].headers["retry-after"])
        assert 0 < wait <= 12
        assert {one.send("GET", "/sessions").status_code for one in (bob, *[api] * 10)} == {200}
        later = type("Clock", (), {"monotonic": lambda: time.monotonic() + wait})
        monkeypatch.setattr("kenning.server.rates.time", later)
        assert [ada.send("GET", "/sessions").status_code for _ in range(2)] == [200, 429]


SLOW = """
import time
from kenning.memory import memories

def slowly(rows, text, *more, remember=memories.remember):
    print(flush=True)
    time.sleep(float(text.split()[0]))
    return remember(rows, text, *more)

memories.remember = slowly
"""


def test_one_user_cannot_take_every_thread(home):
    configure(home, user_requests=1000)
    with served(home, before=SLOW) as (server, http), ThreadPoolExecutor(45) as pool:
        ada, bob = (
            {
                "X-API-Key": http.post("/api/v1/admin/accounts/default/users", json={"user_id": name}).json()["result"][
                    "user_key"
                ]
            }
            for name in ("ada", "bob")
        )
        http.get("/api/v1/sessions", headers=bob)
        for _ in range(45):
            pool.submit(http.post, "/api/v1/kenning/remember", json={"text": "600 seconds"}, headers=ada)
        try:
            until(lambda: "kenning_requests_under_way 46.0" in http.get("/metrics").text)
            assert http.get("/api/v1/sessions", headers=bob).status_code == 200
        finally:
            server.kill()


def test_stopping_turns_the_balancer_away_first_and_finishes_what_was_begun(home):
    configure(home, drain_seconds=2)
    with served(home, before=SLOW) as (server, http), ThreadPoolExecutor() as pool:
        assert http.get("/ready").status_code == 200
        slow = pool.submit(http.post, "/api/v1/kenning/remember", json={"text": "2.5 herons stand here"})
        server.stdout.readline()
        server.send_signal(signal.SIGTERM)
        until(lambda: http.get("/ready").json()["checks"]["server"] == "stopping")
        assert http.get("/api/v1/sessions").status_code == 200
        assert (slow.result().status_code, server.wait(30), server.stderr.read()) == (200, 0, "")
    with Api(home) as api:
        assert api.find("herons") == ["2.5 herons stand here"]


def test_a_request_that_outlasts_the_stop_is_told_to_try_again(home):
    with served(home, before=SLOW) as (server, http), ThreadPoolExecutor() as pool:
        slow = pool.submit(http.post, "/api/v1/kenning/remember", json={"text": "3.5 seconds"})
        server.stdout.readline()
        server.terminate()
        assert (slow.result().status_code, server.wait(30)) == (503, 0)


def loaded(api):
    return {one.space.owner for one in api.service.residence.sizes()} - {"", "default"}


def test_the_longest_unused_indexes_make_way_and_answer_the_same_afterwards(home, monkeypatch):
    configure(home, index_megabytes=1)
    with Api(home) as api:
        monkeypatch.setattr(
            api.service.residence, "trim", lambda trim=api.service.residence.trim: bool(trimming and trim())
        )
        trimming, people, found = False, users(api, "a", "b", "c", "d"), []
        for number, one in enumerate(people):
            for batch in range(11):
                one.say(f"s{batch}", *(" ".join(f"w{number}x{batch}x{n}x{k}" for k in range(8)) for n in range(100)))
        found = [one.find(f"w{number}x3x5x1") for number, one in enumerate(people)]
        sizes = api.service.residence.sizes()
        fitting = 1_000_000 // max(sizes.values())
        assert all(found) and 0 < fitting < 4
        trimming = True
        monkeypatch.setattr(residence, "_IN_USE_SECONDS", 600)
        api.service.residence.trim()
        assert loaded(api) == set("abcd")
        monkeypatch.setattr(residence, "_IN_USE_SECONDS", 0)
        api.service.residence.trim()
        assert loaded(api) == set("abcd"[-fitting:])
        trimming = False
        monkeypatch.setattr(indexer, "analyse", None)  # They come back from their snapshots.
        assert [one.find(f"w{number}x3x5x1") for number, one in enumerate(people)] == found


def test_an_idle_index_goes_by_itself_but_never_the_homes_own(home):
    configure(home, unload_seconds=1)
    with Api(home) as api:
        (ada,) = users(api, "ada")
        for one in (api, ada):
            one.say("s", "The heron is grey.")
            assert one.find("heron")
        until(lambda: not loaded(api))
        assert (scraped(api)["kenning_indexes_loaded",], api.memory.indexer.is_ready()) == (2, True)
        ada.call("DELETE", "/sessions/s")
        ada.say("t", "The heron is white.")
        assert ada.find("heron") == ["The heron is white."]


def test_an_erased_users_index_leaves_memory(api):
    (ada,) = users(api, "ada")
    ada.say("s", "The heron is grey.")
    assert ada.find("heron")
    index = api.service.memory("default", "ada").indexer
    api.service.erase("default", "ada")
    assert index.size() == 0


def test_unloading_never_hides_a_write(api):
    (ada,) = users(api, "ada")
    index, done = api.service.memory("default", "ada").indexer, threading.Event()

    def unload():
        count = 0
        while not done.wait(0.0005):
            count += index.unload()
        return count

    with ThreadPoolExecutor() as pool:
        unloads = pool.submit(unload)
        try:
            for number in range(60):
                ada.say("s", f"heron{number}x is here")
                hits = ada.call("POST", "/search/find", {"query": f"heron{number}x"})["memories"]
                assert f"heron{number}x is here" in [hit["abstract"] for hit in hits]
        finally:
            done.set()
    assert unloads.result() > 10


def test_a_full_user_is_refused_whole_and_can_still_read_and_make_room(home):
    configure(home, user_megabytes=1)
    with Api(home) as api:
        (ada, bob), big = users(api, "ada", "bob"), "Reeds sway. " * 25_000
        ada.say("s", f"The heron is {MARK}. {big}", at="2026-01-01T00:00:00Z")
        ada.write("viking://~/resources/a.md", big)
        ada.add("b.md", big, parent="viking://~/resources")
        said = {"messages": [{"role": "user", "content": text} for text in ("Quokkas smile.", big)]}
        refusals = [
            ada.refusal("POST", "/sessions/t/messages/batch", said),
            ada.refusal(
                "POST", "/content/write", {"uri": "viking://~/resources/a.md", "content": big, "mode": "append"}
            ),
            ada.refusal(
                "POST", "/fs/cp", {"from_uri": "viking://~/resources/a.md", "to_uri": "viking://~/resources/c.md"}
            ),
        ]
        assert {one[:2] for one in refusals} == {(429, "RESOURCE_EXHAUSTED")} and "1 MB" in refusals[0][2]
        assert (ada.find("quokkas"), ada.read("viking://~/resources/a.md")) == ([], big)
        for other in (bob, *[api] * 4):
            other.call("POST", "/sessions/t/messages/batch", said)
        ada.say("s", f"The heron is {MARK}. {big}", at="2026-01-01T00:00:00Z")  # A replay adds nothing.
        ada.write("viking://~/resources/a.md", big.replace("Reeds", "Weeds"))
        ada.own("forget", text=MARK)
        assert ada.call("POST", "/sessions/t/messages/batch", said)


def test_waiting_uploads_have_the_same_limit(home):
    configure(home, user_megabytes=1)
    with Api(home) as api:
        (ada,) = users(api, "ada")
        sent = [ada.http.post("/api/v1/resources/temp_upload", files={"file": ("a", bytes(400_000))}) for _ in range(3)]
        assert [one.status_code for one in sent] == [200, 200, 429]
        assert api.upload("a", bytes(2_000_000))
