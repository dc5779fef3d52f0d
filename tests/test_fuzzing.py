"""The quick, seeded form of `scripts/fuzz.py`, and what the long form has found."""

import random
import sqlite3
from contextlib import closing
from io import BytesIO
from pathlib import Path
from zipfile import ZipFile

import logs
import pytest
from fuzzing import damage, readers, routes
from support import kenning

from kenning.documents.ignoring import Rules
from kenning.errors import Invalid
from kenning.hosts import registry
from kenning.store import schema

_GROUPS = 8


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    (folder := tmp_path / "user" / "work").mkdir()
    monkeypatch.chdir(folder)
    for name in ("OPENVIKING_CONFIG_FILE", "OPENVIKING_CLI_CONFIG_FILE"):
        monkeypatch.delenv(name, raising=False)


@pytest.mark.parametrize("name", readers.TARGETS)
def test_a_reader_accepts_or_refuses_whatever_it_is_given(name):
    chance, seeds = random.Random(name), readers.TARGETS[name].seeds()
    readers.TARGETS[name].read(seeds[0])  # A seed that is refused would lead nowhere.
    for _ in range(20):
        data = chance.choice(seeds)
        for _ in range(3):
            readers.attempt(name, data := damage.mutated(data, chance))
    readers.attempt(name, damage.pumped(chance.choice(seeds), chance, 50_000))


FOUND = [
    ("gitignore", b"*" * 90 + b"x"),
    ("period", b"a/" * 5000),
    *(("own_settings", b"port = " + number) for number in (b"9" * 5000, b"0x" + b"f" * 5000, b"'%s'" % (b"9" * 5000))),
    ("own_settings", b"port = " + b"[" * 5000),
    ("url", b"https://" + b"a://b/" * 60_000),
    ("openviking_settings", b'{"storage": {"workspace": "~nobody-at-all/data"}}'),
]


@pytest.mark.parametrize(("name", "data"), FOUND, ids=[name for name, _ in FOUND])
def test_what_once_broke_a_reader_is_accepted_or_refused(name, data):
    readers.attempt(name, data)


@pytest.mark.parametrize("route", ["pin", "unpin", "vault/on", "add", "import", "workspace", "borrowed", "hook"])
def test_an_impossible_path_is_the_callers_mistake(api, route):
    Path("loop").symlink_to("loop")
    for name in ("x" * 300, "a\0b", "loop", "loop/a"):
        path = f"{Path.cwd()}/{name}"
        event = {"hook_event_name": "UserPromptSubmit", "session_id": "s", "cwd": path, "transcript_path": path}
        body = {"path": path, "source": path, "paths": [path], "host": "codex", "event": event}
        for folder in (None, {"path": path, "top": path}):
            assert api.send("POST", f"/kenning/{route}", body | {"folder": folder}).status_code < 500, name


def test_a_file_whose_name_begins_with_a_tilde_can_be_added():
    Path("~$notes.md").write_text("The heron is grey.")
    kenning("add", "~$notes.md", cwd=Path.cwd())
    assert "grey" in kenning("recall", "heron", cwd=Path.cwd())


def test_an_ignore_rule_with_many_stars_means_what_it_says():
    rules = Rules().extended("", b"*a*a*a*a*a*a*a*a*a*a*a*a*b\n")
    with readers.limited(10):
        assert [rules.ignore(name, False) for name in ("a" * 200, "a" * 200 + "b", "\udcff")] == [False, True, False]


@pytest.mark.parametrize("group", range(_GROUPS))
def test_no_request_makes_the_server_fail(home, group):
    session = routes.fuzz(home, routes.operations()[group::_GROUPS], group, 8)
    assert session.faults == {}
    assert sum(status == 200 for _, status in session.statuses) > len(session.statuses) / 10


def test_the_fuzzer_notices_a_failure_in_a_request(home, monkeypatch):
    monkeypatch.setattr("kenning.memory.memories.remember", lambda *_: 1 / 0)
    session = routes.fuzz(home, [one for one in routes.operations() if one[0].path.endswith("/remember")], 0, 10)
    assert {fault.split()[0] for fault in session.faults} == {"500", "ZeroDivisionError"}


def test_a_database_whose_rows_are_out_of_order_is_refused_and_not_read_for_ever():
    log = logs.OpenCode1("s").add(*(logs.user("x" * 300) for _ in range(100)))
    with closing(sqlite3.connect(log.path)) as database:
        (root,) = database.execute("SELECT rootpage FROM sqlite_master WHERE name = 'message'").fetchone()
    data, page = bytearray(log.path.read_bytes()), 4096 * (root - 1)
    first_child = page + int.from_bytes(data[page + 12 : page + 14])
    data[page + 8 : page + 12] = data[first_child : first_child + 4]  # Its last leaf is now its first again.
    log.path.write_bytes(data)
    with pytest.raises(Invalid, match="out of order"), readers.limited(20):
        list(registry.host(log.host).batches(log.path, {}))


def test_a_pack_holds_each_file_of_a_distilled_session_once(api):
    api.say("s", "ok")
    api.call("POST", "/sessions/s/commit", {})
    with api.memory.space.write() as rows:
        rows.update(schema.commits, {"state": "nothing"})
    names = ZipFile(BytesIO(api.send("POST", "/pack/export", {"uri": "viking://~/sessions/s"}).content)).namelist()
    assert sorted(name.rpartition("/")[2] for name in names if "archive_001/" in name) == [
        "",
        ".done",
        "messages.jsonl",
    ]
