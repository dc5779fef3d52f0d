"""The server as a process: starting, stopping, dying, and running out of things."""

import json
import os
import shutil
import signal
import socket
import sqlite3
import stat
import subprocess
import sys
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

import pytest
from support import ROOT, Api, kenning, server_pid, until

from kenning import client
from kenning.errors import KenningError
from kenning.home import LAUNCHER

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and file modes")
linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's /proc and prlimit")
WRITER = """
import sys
from kenning import client, errors, home
for number in range(100):
    while True:
        try:
            client.connect(home.Home()).call("remember", text=f"fact {sys.argv[1]}x{number}")
            break
        except errors.Unavailable:
            pass
    print(f"fact {sys.argv[1]}x{number}", flush=True)
"""


def servers(home):
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if (process / "cmdline").read_bytes().endswith(b"kenning\0serve\0") and (
                process / "cwd"
            ).resolve() == home.path:
                found.append(int(process.name))
        except OSError:
            continue
    return found


@linux
def test_twenty_clients_of_two_releases_get_one_server_and_again_after_a_kill(home, tmp_path):
    shutil.copytree(ROOT / "src/kenning", tmp_path / "other/kenning")
    (tmp_path / "other/kenning/__init__.py").write_text('__version__ = "0.0.1"\n')
    releases = [os.environ, os.environ | {"PYTHONPATH": str(tmp_path / "other")}]
    for _ in range(2):
        clients = [
            subprocess.Popen([*LAUNCHER, "start"], env=releases[n % 2], stdout=subprocess.PIPE) for n in range(20)
        ]
        assert len({one.communicate()[0] for one in clients}) == 1
        assert [one.returncode for one in clients] == [0] * 20
        assert servers(home) == [server_pid(home)]
        os.kill(server_pid(home), signal.SIGKILL)
        until(lambda: not servers(home))


@posix
def test_every_acknowledged_fact_survives_a_killed_writer_and_a_killed_server(home):
    writers = [
        subprocess.Popen([sys.executable, "-c", WRITER, str(n)], stdout=subprocess.PIPE, text=True) for n in range(6)
    ]
    acknowledged = [writers[0].stdout.readline().strip() for _ in range(20)]
    writers[0].kill()
    os.kill(server_pid(home), signal.SIGKILL)
    for writer in writers:
        acknowledged += writer.stdout.read().splitlines()
        writer.wait()
    assert len(acknowledged) >= 520
    server = client.connect(home)
    assert [
        fact for fact in acknowledged if f"note: {fact}\n" not in server.call("recall", query=fact)["rendered"]
    ] == []


@posix
def test_the_key_and_the_data_are_private(tmp_path, monkeypatch, home):
    kenning("remember", "x")
    modes = [stat.S_IMODE(path.stat().st_mode) for path in (home.path, home.key_file, home.database, home.log)]
    assert modes == [0o700, 0o600, 0o600, 0o600]


def test_a_busy_port(home, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"Port {port} is in use" in kenning("serve", "--port", str(port), ok=False)
        monkeypatch.setenv("KENNING_PORT", str(port))
        assert kenning("start").strip() != f"http://127.0.0.1:{port}"
        assert "Remembered" in kenning("remember", "x")


def test_stopping_and_a_second_server(home):
    assert "not running" in kenning("stop")
    kenning("start")
    assert "already running" in kenning("serve", ok=False)
    assert "Stopped" in kenning("stop")
    assert not client.is_locked(home)
    assert not home.server_record.exists()


def test_auth_none_needs_no_key_but_still_refuses_web_pages(home, monkeypatch, tmp_path):
    with subprocess.Popen([*LAUNCHER, "serve", "--auth", "none"], stdout=subprocess.PIPE, text=True) as server:
        try:
            url = server.stdout.readline().split()[-1]
            for headers, status in (
                ({}, 200),
                ({"Origin": "https://page.example"}, 403),
                ({"Host": "page.example"}, 403),
            ):
                with closing(HTTPConnection(url.removeprefix("http://"))) as connection:
                    connection.request("GET", "/api/v1/sessions", headers=headers)
                    assert connection.getresponse().status == status
            monkeypatch.setenv("KENNING_URL", url)
            monkeypatch.setenv("KENNING_HOME", str(tmp_path / "unused"))
            assert json.loads(kenning("status", "--json"))["home"] == str(home.path)
            assert not (tmp_path / "unused").exists()
        finally:
            server.terminate()


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("CREATE TABLE about (format); INSERT INTO about VALUES (99)", "written by a newer Kenning"),
        ("CREATE TABLE recipes (name)", "another program's database"),
        (None, "damaged or is not a database"),
    ],
)
def test_a_database_that_must_not_be_touched(home, script, cause):
    if script:
        with closing(sqlite3.connect(home.database)) as database:
            database.executescript(script)
    else:
        home.database.write_bytes(b"garbage " * 999)
    before = home.database.read_bytes()
    for command in ("status", "serve"):
        complaint = kenning(command, ok=False)
        assert cause in complaint
        assert complaint.count("\n") == 1
    assert home.database.read_bytes() == before


@linux
def test_a_full_disk_is_a_sentence_and_harms_nothing(home):
    import resource

    server = client.connect(home)
    server.call("remember", text="Staging listens on 7443.")
    resource.prlimit(server.pid, resource.RLIMIT_FSIZE, (400_000, resource.RLIM_INFINITY))
    kept = 1
    with pytest.raises(KenningError, match="is full or cannot be written"):
        while server.call("remember", text=f"{kept} " + "filler " * 1000):
            kept += 1
    assert "7443" in kenning("recall", "staging")
    resource.prlimit(server.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    server.call("remember", text="There is room again.")
    kenning("stop")
    assert json.loads(kenning("status", "--json"))["memories"] == kept + 1


def test_a_home_that_cannot_be_made(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("KENNING_HOME", str(tmp_path / "file/home"))
    assert str(tmp_path / "file") in kenning("status", ok=False)


def test_a_repository_cannot_shadow_our_imports(tmp_path):
    (tmp_path / "click.py").write_text("raise SystemExit('shadowed')")
    assert "Server" in kenning("status", cwd=tmp_path)


@pytest.mark.parametrize("format", [1, 2])
def test_a_store_of_each_format_opens_whole(home, format):
    with closing(sqlite3.connect(home.database)) as database:
        database.executescript((ROOT / f"tests/formats/{format}.sql").read_text(encoding="utf-8"))
    with Api(home) as api:
        assert "user: Staging listens on 7443." in api.block("staging", "shop")
        assert "note: Reply briefly." in api.step(None, "hello")["profile"]
        assert len(api.call("GET", "/sessions/s/archives/archive_001")["messages"]) == 2
        assert api.say("s", "Staging listens on 7443.", peer="shop", at="2026-02-10T12:00:00Z")["added"] == 0
        assert api.find("Fridays", tags=["team=core"]) == ["# Deploys\n\nLantern ships on Fridays."]
        assert api.call("GET", "/skills/release")["description"] == "Ship it."
        assert api.with_key("the-key-of-ada").call("GET", "/system/status")["user"] == "ada"
        assert api.say("s", "Something new.")["added"] == 1
