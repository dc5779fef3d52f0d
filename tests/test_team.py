"""Homes that are linked to a team server, each a real process, across a network that hides their disks."""

import json
import os
import time
from io import BytesIO
from zipfile import ZipFile

import logs
import pytest
from hooking import Talk
from samples import pdf
from support import Api, dsh_event, files_holding, kenning, until, web
from teams import Team

from kenning import client
from kenning import team as link_file
from kenning.errors import Invalid, KenningError

SECRET, TOKEN = "hunter42x", "ghp_" + "a1B2" * 9
PORT = "Staging listens on port 7443."
ASKED = "Which port does staging listen on?"


def converse(machine, session, *texts, at=None):
    events = [
        dsh_event(n, ("user", "assistant")[n % 2], text, f"{session}-{n}", time_ms=at and at + n)
        for n, text in enumerate(texts)
    ]
    return machine.call("capture", host="dsh", header={"id": session}, events=events)["added"]


def tool(machine, name, **arguments):
    return machine.call(f"tools/{name}", context={"host": "dsh"}, arguments=arguments)


def everyday_work(team):
    laptop, bob, desktop = team.machine("laptop", "ada"), team.machine("bob", "bob"), team.machine("desktop", "ada")
    for machine in (laptop, desktop):
        machine.run("status")  # On a busy machine, a start would outlast a hook's deadline.
    (notes := laptop.disk / "notes.md").write_text("Pinned: deploy on Tuesdays.")
    laptop.run("pin", str(notes))
    talk = Talk("claude-code", laptop.shop)
    assert "Tuesdays" in talk.start()
    talk.turn(f"{PORT} Its password is {SECRET}.", f"Noted, with {SECRET}.")
    talk.write(logs.tool("Bash", {"command": "env", "password": "plain words"}, f"GH={TOKEN}"))
    talk.turn(f"Try {SECRET} again.")
    assert converse(laptop, "d", f"Backups run on Sundays, with {TOKEN}.", "Noted.") == 2
    assert converse(laptop, "d", f"Backups run on Sundays, with {TOKEN}.", "Noted.") == 0

    assert f"{PORT} Its password is [redacted]." in Talk("codex", desktop.use().shop).prompt(ASKED)
    step = desktop.call("step", prompt=f"When do backups run? {TOKEN}", context={"host": "dsh"})
    assert "Sundays" in step["recall"]
    assert "Sundays" in tool(desktop, "memory_search", query="backups")
    assert bob.run("recall", ASKED) == "Nothing stored matches.\n"

    uri = laptop.json("remember", f"Releases are cut from the harbor branch, with {TOKEN}.")["uri"]
    assert "git.example-team-shop" in desktop.run("share", uri)
    assert "note (shared by ada): Releases are cut" in bob.run("recall", "Which branch are releases cut from?")
    assert "memory by ada" in bob.run("share")
    laptop.run("unshare", uri)
    assert "harbor" not in bob.run("recall", "Which branch are releases cut from?")

    assert team.network.carried("7443")
    for private in (SECRET, TOKEN, "plain words", "Tuesdays", laptop.home.key()):
        assert not team.network.carried(private), private
    assert files_holding(laptop.home.path, "7443") == files_holding(laptop.home.path, "Sundays") == []
    assert talk.told == []


def test_two_users_and_one_users_two_machines(team):
    everyday_work(team)


def test_the_same_on_postgresql(tmp_path, monkeypatch, repository, postgres):
    team = Team(tmp_path, monkeypatch, repository, postgres)
    try:
        everyday_work(team)
    finally:
        team.close()


def test_documents_and_skills_are_read_here_and_leave_without_secrets(team):
    ada = team.machine("ada", "ada")
    (docs := ada.shop / "docs").mkdir()
    (docs / "ports.md").write_text(f"# Ports\n\n{PORT}\n\nDB_PASSWORD={SECRET}\n")
    (docs / "old.txt").write_text(f"Quokkas smile.\r\npassword = {SECRET}\r\n", encoding="utf-16")
    (docs / "keys.pdf").write_bytes(pdf([f"The heron has the token {TOKEN}"]))
    (docs / "plain.pdf").write_bytes(pdf(["Egrets wade."]))
    (docs / ".env").write_text("OWN=unlabelled-value")
    (docs / "cache.db").write_bytes(b"\0unlabelled-value")
    added = ada.run("add", "docs")
    assert "Skipped .env: it may hold keys" in added
    assert "Skipped cache.db: it is a binary file" in added
    assert "resources/docs: 4 added" in added
    (docs / "plain.pdf").unlink()
    assert "3 unchanged, 1 removed" in tool(ada, "memory_add_resource", source="docs")
    assert "file docs/ports.md" in ada.run("recall", ASKED)
    assert "heron has the token [redacted]" in ada.run("recall", "heron")
    assert "1 added" in ada.run("add", "docs/keys.pdf")
    assert "may hold keys" in ada.run("add", "docs/.env", ok=False)
    with pytest.raises(KenningError, match="not in this project's folder"):
        tool(ada, "memory_add_resource", source="../kenning/team.json")
    with web({f"/wiki?token={SECRET}": f"<h1>Wiki</h1><p>Ibises nest.</p><script>key = '{TOKEN}'</script>"}) as (
        url,
        _,
    ):
        assert "1 added" in ada.run("add", f"{url}/wiki?token={SECRET}")
    assert "Ibises nest" in ada.run("recall", "ibises")
    (skill := ada.disk / "release").mkdir()
    (skill / "SKILL.md").write_text(f"---\nname: release\ndescription: Ship it\n---\nUse {TOKEN}.\n")
    (skill / "logo.png").write_bytes(b"\x89PNG\0")
    ada.run("skills", "add", str(skill))
    ada.run("export", str(ada.disk / "out"))
    assert (ada.disk / "out/skills/release/logo.png").read_bytes() == b"\x89PNG\0"
    assert "Use [redacted]." in ada.run("skills", "show", "release")
    for private in (SECRET, TOKEN, "unlabelled-value", SECRET.encode("utf-16-le").decode()):
        assert not team.network.carried(private), private
    for path, body in team.network.requests:
        if path.endswith("temp_upload") and b"PK\3\4" in body:  # So the search above saw what was in each.
            assert {one.compress_type for one in ZipFile(BytesIO(body[body.index(b"PK\3\4") :])).infolist()} == {0}


def test_other_clients_of_the_local_server_are_forwarded_too(team):
    ada = team.machine("ada", "ada")
    with ada.server() as server:
        server.send("POST", "sessions/s/messages", role="user", content=f"{PORT} Its password is {SECRET}.")
        server.send("POST", "sessions/s/messages", role="assistant", content=f"I used {SECRET}.")
        assert server.send("GET", "fs/ls?uri=viking://~/sessions&simple=true") == ["viking://user/ada/sessions/s"]
        assert server.send("GET", "admin/accounts/acme/users")[0]["user_id"] == "ada"
        call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call"}
        call["params"] = {"name": "find", "arguments": {"query": f"{ASKED} {TOKEN}"}}
        headers = {"X-API-Key": ada.home.key(), "Accept": "application/json, text/event-stream"}
        server._connection.request("POST", "/mcp", json.dumps(call), headers | {"Content-Type": "application/json"})
        assert b"7443" in server._connection.getresponse().read()
    assert not (team.network.carried(SECRET) or team.network.carried(TOKEN))


def test_studio_and_the_views_of_a_session_work_through_the_link(team):
    ada = team.machine("ada", "ada")
    converse(ada, "d", f"Fix the cart. {PORT}", "It is fixed.")
    ada.call("step", prompt=ASKED, context={"host": "dsh", "session": "e"})
    converse(ada, "e", ASKED)
    assert "7443" in repr(ada.call("given", session="e"))
    assert "7443" in ada.call("inspect", query=ASKED)["text"]
    assert "Fix the cart" in ada.call("sessions/outline", id="d")["text"]
    assert "Fix the cart" in ada.call("handoff", session="d")["text"]
    assert len(ada.call("relay", host="codex")["sessions"]) == 2
    shadowed = {"host": "dsh", "requests": ["d-0"], "others": ["d-1"]}
    assert ada.call("compaction", shadowed=shadowed, tokens=2000)["whole"]
    with ada.server() as server:
        upload = server.upload("egrets.md", BytesIO(f"Egrets wade, with {TOKEN}.".encode()))
    job = ada.call("add", source="egrets.md", upload=upload)["job"]
    assert ada.call("job", id=job, seconds=60)["result"]["created"] == 1
    ada.call("settings", values={"turn_receipts": False, "llm_key": "the-models-key"})
    assert not ada.call("sessions/turns", id="d")["on"]
    assert ada.run("studio", "--print").startswith("http://127.0.0.1:")
    assert not any(map(team.network.carried, (TOKEN, "the-models-key", "/kenning/studio", "/kenning/settings")))


def test_importing_and_following(team):
    ada = team.machine("ada", "ada")
    log = logs.FORMATS["codex"]("old", str(ada.shop))
    log.add(logs.user(f"{PORT} Its password is {SECRET}."), logs.assistant("Noted."))
    assert ada.json("import", "--dry-run")["hosts"][0]["new"] == 2
    assert team.said("ada") == [] and not team.network.carried(PORT)
    assert [ada.json("import")["hosts"][0]["new"] for _ in range(2)] == [2, 0]
    log.add(logs.user("Backups run on Sundays."))
    until(lambda: len(team.said("ada")) == 3)
    assert "7443" in ada.run("recall", ASKED)
    assert "Follows  Codex" in ada.run("status")
    assert not team.network.carried(SECRET)


def test_the_beginning_of_a_name_forgets_one_session_of_the_two_stores(team):
    ada = team.machine("ada")
    converse(ada, "heron-old", "From before the link.")
    team.link("ada")
    converse(ada, "heron-new", "From after it.")
    assert "here" not in ada.call("forget", session="heron")
    assert team.said("ada") == [] and files_holding(ada.home.path, "From before the link.")


def test_a_day_offline_loses_nothing_and_spools_nothing(team):
    ada = team.machine("ada", "ada")
    ada.run("start")
    team.network.is_down = True
    talk = Talk("claude-code", ada.shop)
    talk.turn(PORT)
    talk.turn("Backups run on Sundays.", "On Sundays.")
    assert len(talk.told) == 1
    assert f"The team server at {team.network.url} cannot be reached" in talk.told[0]
    assert "cannot be reached" in ada.run("status")
    assert "problem  The team server" in ada.run("doctor", ok=False)
    ada.run("stop")
    yesterday = time.time() - 86_400
    for path in (talk.log.path, *(one for one in ada.home.path.rglob("*") if one.parent != ada.home.path)):
        os.utime(path, (yesterday, yesterday))
    until(lambda: ada.json("status")["link"]["unsent"])
    assert files_holding(ada.home.path, "7443") == []
    team.network.is_down = False
    until(lambda: len(team.said("ada")) == 4)  # Nobody has asked the local server anything.
    assert team.said("ada") == sorted([PORT, "Noted.", "Backups run on Sundays.", "On Sundays."])
    assert (ada.json("status")["gaps"], ada.json("status")["link"]["unsent"]) == ([], "")


def test_a_servers_limits_of_size_and_rate_are_honoured(team):
    ada, busy_until, early = team.machine("ada", "ada"), [], []

    def limits(path, body):
        if len(body) > 100_000:
            return 413, {"Content-Type": "text/html"}, b"<h1>Too large</h1>"
        if path.endswith("/intake") and not busy_until:
            busy_until.append(time.monotonic() + 1)
            return 429, {"Retry-After": "1"}, b""
        early.extend([path] * (path.endswith("/intake") and time.monotonic() < busy_until[0]))
        return None

    team.network.interfere = limits
    log = logs.FORMATS["codex"]("big", str(ada.shop))
    log.add(*(logs.user(f"Fact {n}: {'word ' * 200}") for n in range(300)), logs.user(f"Head {'long ' * 50_000}tail"))
    assert ada.json("import")["hosts"][0]["new"] == 301
    assert (early, len(busy_until)) == ([], 1)
    team.network.interfere = lambda *_: (429, {"Retry-After": "30"}, b"")
    assert "down or busy" in ada.run("recall", "fact", ok=False)


def test_what_is_off_on_this_machine_sends_nothing(team, repository):
    ada = team.machine("ada")
    ada.run("project", "off")
    team.link("ada")
    ada.run("start")
    talk = Talk("claude-code", ada.shop)
    assert talk.start() + talk.turn("The client is Bluefinch.") == ""
    converse(ada, "d", "The client is Bluefinch.", at=(said_at := time.time_ns() // 1_000_000))
    for words in (("recall", "Bluefinch"), ("remember", "Bluefinch")):
        assert "Memory is off" in ada.run(*words, ok=False)
    ada.run("import")
    assert not (team.network.carried("Bluefinch") or team.network.carried("shop"))
    ada.run("project", "on")
    assert converse(ada, "d", "The client is Bluefinch.", PORT, at=said_at) == 0
    assert converse(ada, "f", PORT) == 1
    team.machine("desktop", "ada").run("project", "off")
    assert (converse(ada, "e", "Egrets wade."), ada.json("project")["mode"]) == (0, "off")


def test_setup_names_each_trouble_and_changes_nothing(team):
    ada, url = team.machine("ada"), team.network.url

    def refusal(*words):
        said = kenning("setup", *words, ok=False)
        assert not ada.home.team.exists()
        return said

    good = ("--url", url, "--key", team.keys["ada"])
    assert "refused the key" in refusal("--url", url, "--key", "wrong")
    assert "root key" in refusal("--url", url, "--key", "the-root-key")
    assert "--key" in refusal("--url", url)
    older = {"status": "error", "error": {"message": "Kenning does not serve POST /api/v1/kenning/link/hello."}}
    with web({}) as (elsewhere, visits):
        for answer, words in (
            ((404, {"Content-Type": "application/json"}, json.dumps(older).encode()), "runs an older Kenning"),
            ((307, {"Location": elsewhere}, b""), "redirects"),
            ((302, {"Location": elsewhere}, b""), "redirects"),
            ((200, {"Content-Type": "text/html"}, b"Welcome"), "not a Kenning server"),
            ((502, {}, b""), "down or busy"),
        ):
            team.network.interfere = lambda *_, answer=answer: answer
            assert words in refusal(*good)
    assert visits == []
    team.network.interfere, team.network.is_down = lambda *_: None, True
    assert "cannot be reached" in refusal(*good)
    team.network.is_down = False
    assert "as acme/ada" in kenning("setup", "--url", f"{url}/", "--key", "-", input=f"\ufeff{team.keys['ada']}\r\n")
    assert os.name != "posix" or ada.home.team.stat().st_mode & 0o777 == 0o600
    assert files_holding(ada.home.path, team.keys["ada"]) == ["team.json"]
    assert f"Team     {url}, as acme/ada" in ada.run("status")
    assert "still linked to a team server" in ada.run("uninstall")
    assert "knows you as acme/ada" in ada.run("doctor", ok=False)
    team.keys["ada"] = team.admin("POST", "/acme/users/ada/key")["user_key"]
    assert "refused the key" in ada.run("recall", ASKED, ok=False)
    assert "--no-copy" in ada.run("setup", "--local", ok=False)
    ada.run("setup", "--local", "--no-copy")
    assert ada.json("status")["link"] is None


@pytest.mark.parametrize("url", ["http://kenning.example", "HTTP://127.0.0.1.example", "http://localhost.example:1"])
def test_a_key_crosses_no_network_in_clear_unless_the_user_says(url):
    with pytest.raises(Invalid, match="--allow-http"):
        link_file.Team(url, "key")
    assert link_file.Team(url, "key", allow_http=True).url == url


@pytest.mark.parametrize(
    "url", ["", "kenning.example", "ftp://a", "https://u:p@a", "https://a?b", "https://a:x", "https://["]
)
def test_an_address_must_be_plain(url):
    with pytest.raises(Invalid, match="must be like"):
        link_file.Team(url, "key")


def test_a_damaged_link_is_never_taken_for_none(home):
    home.team.write_text('{"url": 1}')
    with pytest.raises(KenningError, match=r"team\.json is damaged"):
        client.connect(home)
    kenning("setup", "--local")
    assert not home.team.exists()


def test_a_server_looks_at_no_path_that_a_user_names(home, repository):
    shop = repository("shop")
    (shop / "deploy.sh").touch()
    with Api(home, "keys") as server:
        made = server.call("POST", "/admin/accounts", {"account_id": "acme", "admin_user_id": "ada"})
        people = (server, server.with_key(made["user_key"]))
        for one in people:
            one.own("remember", shop, text="Releases go out with deploy.sh.")
        (shop / "deploy.sh").unlink()
        assert ["no longer in the repository" in one.step(shop, "")["profile"] for one in people] == [True, False]
