"""Memory never fails or stalls a turn, and what was said meanwhile arrives later."""

import json
import os
import shutil
import signal
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from support import files_holding, kenning, server_pid, until

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")


def passages(folder):
    return json.loads(kenning("status", "--json", cwd=folder))["passages"]


@posix
def test_a_server_that_never_answers(dsh, model, shop, home):
    dsh.set_up("sdk")
    with dsh.sdk(shop) as harness:
        os.kill(pid := server_pid(home), signal.SIGSTOP)
        try:
            session = harness.start_session()
            assert session.run("Staging listens on 7443.").final_response == "Noted."
            assert session.run("Backups run on Sundays.").final_response == "Noted."
        finally:
            os.kill(pid, signal.SIGCONT)
        assert sum(text.startswith("Memory is unavailable") for text in model.given()) == 1
        assert sum("Memory is unavailable" in line for line in harness.client._stderr_lines) == 1
        harness.run("Which port does staging listen on?")
    assert model.recalled().count("7443") == 1
    assert passages(shop) == 6
    assert server_pid(home) == pid


def test_turns_made_while_the_server_cannot_start_arrive_later(dsh, model, shop, home):
    dsh.set_up("headless")
    kenning("stop")
    sound = home.settings.read_text()
    home.settings.write_text("embedder = ")
    model.will_call("memory_search", query="staging")
    complaint = dsh.headless(shop, "Staging listens on 7443, and its password is hunter22.")
    assert complaint.count("Memory is unavailable") == 1
    assert "not valid TOML" in complaint
    assert "This is a failure, not an empty result." in model.tool_results()[0]
    assert files_holding(home.path, "Staging") == []

    home.settings.write_text(sound)
    dsh.headless(shop, "Which port does staging listen on?")
    assert "Staging listens on 7443, and its password is [redacted]." in model.recalled()
    assert passages(shop) == 4
    assert list(home.pending.iterdir()) == []


@posix
def test_a_host_that_dies_in_its_first_turn(dsh, model, shop):
    dsh.set_up("headless")
    with subprocess.Popen([dsh.program, "headless", "Staging listens on 7443."], cwd=shop) as host:
        model.on_request = host.kill
    assert host.returncode == -signal.SIGKILL
    dsh.headless(shop, "What is the staging port?")
    assert "7443" in model.recalled()


@posix
def test_a_server_that_is_killed_is_started_again(dsh, model, shop, home):
    dsh.set_up("sdk")
    with dsh.sdk(shop) as harness:
        harness.run("Staging listens on 7443.")
        os.kill(server_pid(home), signal.SIGKILL)
        harness.run("Which port does staging listen on?")
    assert "7443" in model.recalled()


def test_another_listener_on_the_recorded_port_gets_neither_key_nor_text(dsh, model, shop, home):
    heard = []

    class Stranger(BaseHTTPRequestHandler):
        def do_GET(self):
            heard.append(f"{self.requestline} {self.headers}")
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b'{"status": "ok", "healthy": true, "proof": "00"}')

        do_POST = do_GET

    dsh.set_up("headless")
    kenning("remember", "Staging listens on 7443.", cwd=shop)
    kenning("stop")
    with HTTPServer(("127.0.0.1", 0), Stranger) as stranger:
        threading.Thread(target=stranger.serve_forever, daemon=True).start()
        home.server_record.write_text(json.dumps({"port": stranger.server_port, "pid": 0, "started": 0}))
        dsh.headless(shop, "hello")
        stranger.shutdown()
    assert "7443" in model.recalled()
    assert heard
    assert all(line.startswith("GET /health") and home.key() not in line for line in heard)


def test_loaded_twice_in_a_host_that_lacks_a_service(dsh, model, shop):
    dsh.set_up("sdk-minimal")
    shutil.copytree(dsh.home / "kenning-dsh", twin := dsh.home / "twin")
    dsh.patch(f"- insert: [{{id: twin, name: '{twin / 'index.js'}'}}]\n")
    with dsh.sdk(shop, "sdk-minimal") as harness:
        harness.run("Staging listens on 7443.")
        harness.run("Which port does staging listen on?")
        said = "\n".join(harness.client._stderr_lines)
    assert model.recalled().count("7443") == 1
    assert sum(text.startswith("<memory-policy>") for text in model.given()) == 1
    assert [tool["name"] for tool in model.requests[-1]["tools"]].count("memory_search") == 1
    assert said.count('no "skills" service') == 1
    until(lambda: passages(shop) == 4)


@pytest.mark.parametrize(("then", "now", "kept"), [("false", "true", 0), ("true", "false", 2)])
def test_catching_up_honours_the_capture_setting_of_the_time(dsh, shop, home, then, now, kept):
    dsh.set_up("headless")
    kenning("stop")
    home.settings.write_text(f"Capture = {then}\nmisspelt = 1")
    dsh.headless(shop, "The merger is with Bluefinch.")
    home.settings.write_text(f'capture = {now}\nembedder = "none"')
    assert passages(shop) == kept
    assert list(home.pending.iterdir()) == []
