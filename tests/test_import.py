import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import logs
import pytest
from histories import listed, new, recalled, run_import, stored, with_origin
from logs import FEBRUARY, ClaudeCode, Codex, CursorEditor, CursorTranscript, Step, assistant, tool, user
from support import Api, files_holding, kenning, until

from kenning import client
from kenning.cli import history
from kenning.memory import accounts
from kenning.records import now
from kenning.store import schema

DAY = 86_400_000
SHOP = "git@git.example:team/shop.git"
every = pytest.mark.parametrize("kind", logs.FORMATS.values(), ids=logs.FORMATS)


@pytest.fixture
def api(api, monkeypatch):
    """Nothing is followed, so that each count is the import's own."""
    monkeypatch.setattr(api.service.follower, "refresh", lambda: None)
    return api


def talk():
    return [
        user("Which port does staging use?"),
        tool("Bash", {"command": "make port"}, "ok"),
        assistant("It is 7443."),
    ]


@every
def test_each_message_is_stored_once_whatever_is_imported_again(api, kind, tmp_path):
    steps = talk()
    log = kind("ses_1").add(*steps, *(Step(name, "Answer in JSON only") for name in logs.NOT_SPEECH))
    assert new(api, dry_run=True) == 3
    assert (stored(api), new(api)) == ([], 3)
    (again,) = run_import(api)["hosts"]
    assert (again["unchanged"], again["read"]) == (1, 0)
    (more,) = (log.add(user("Thanks")), run_import(api))[1]["hosts"]
    assert more["new"] == 1
    assert new(api, shutil.copytree(Path.home(), tmp_path / "copy")) == 0
    kind("ses_2", parent="ses_1").add(*steps, user("Try bun"))
    assert new(api) == 1
    log.clear()
    assert (new(api), stored(api)) == (0, ["Which port does staging use?", "It is 7443.", "Thanks", "Try bun"])


@every
def test_what_was_deleted_never_comes_back(api, home, kind, tmp_path):
    first, secret = user("Who is the client?"), assistant("The client is Bluefinch, who must not be named.")
    log = kind("ses_1").add(first, secret)
    new(api)
    with api.memory.space.read() as rows:
        (id,) = rows.column(schema.passages, "id", text=secret.text)
    api.own("forget", uri=f"viking://~/p/{id}")
    log.clear()
    log.add(user("A line that moves the others."), first, secret)
    new(api)
    new(api, shutil.copytree(Path.home(), tmp_path / "copy"))
    assert secret.text not in stored(api)
    assert files_holding(home.path, "Bluefinch") == []
    api.own("forget", session=log.name)
    log.add(user("One more thing."))
    assert (new(api), listed(api)) == (0, [])


def test_a_wider_import_picks_up_what_a_narrower_one_passed_over(api, repository):
    shop, blog = repository("shop"), repository("blog")
    ClaudeCode("a", str(shop)).add(
        user("Old", FEBRUARY), user("Middle", FEBRUARY + DAY), user("New", FEBRUARY + 2 * DAY)
    )
    ClaudeCode("b", str(blog)).add(user("Blog", FEBRUARY + DAY + 1))
    logs.Pi("c", str(shop)).add(user("Pi", FEBRUARY + DAY + 2))
    narrow = {"hosts": ["claude-code"], "project": str(shop), "since": FEBRUARY + DAY, "until": FEBRUARY + 2 * DAY}
    assert run_import(api, **narrow)["hosts"][0]["skipped"] == {"outside the filters": 3}
    assert (stored(api), run_import(api, **narrow)["hosts"][0]["unchanged"]) == (["Middle"], 2)
    assert (new(api, project="BLOG"), new(api)) == (1, 3)
    assert stored(api) == ["Old", "Middle", "Blog", "Pi", "New"]


@pytest.mark.parametrize("mode", ["off", "read-only"])
def test_a_closed_project_is_not_imported_into(api, repository, mode):
    shop = repository("shop")
    api.own("project", shop, mode=mode)
    ClaudeCode("a", str(shop / "gone")).add(user("Before"), user("Meanwhile", now()))
    assert (new(api), listed(api)) == (0, [])
    api.own("project", shop, mode="on")
    assert (new(api), stored(api)) == (1, ["Before"])


def test_messages_keep_their_dates_and_one_with_none_is_not_todays(api, repository):
    shop = repository("shop")
    ClaudeCode("a", str(shop)).add(user("We rotated the certificate yesterday.", FEBRUARY + DAY // 8))
    CursorTranscript("b", str(shop)).add(user("The zeppelin is moored."))
    new(api)
    assert "[2026-02-10 " in recalled(api, shop, "certificate")
    assert "[undated " in recalled(api, shop, "zeppelin")
    assert [one["time"] for one in api.own("sessions", shop)["sessions"]] == [FEBRUARY + DAY // 8, None]


def test_a_folder_that_is_gone_keeps_its_project(api, repository, git, tmp_path):
    shop = repository("shop", SHOP)
    git(shop, "worktree", "add", tmp_path / "hotfix")
    shutil.rmtree(tmp_path / "hotfix")
    for id, cwd in enumerate([shop / "web/src", shop / ".claude/worktrees/x", tmp_path / "hotfix/web"]):
        ClaudeCode(str(id), str(cwd)).add(user("Hello"))
    Codex("origin", "/nowhere/at/all").add(user("Hello"))
    ClaudeCode("namesake", "/nowhere/shop").add(user("Hello"))
    for id, cwd in enumerate([Path.home(), "/Users/somebody", "C:\\Users\\somebody"]):
        ClaudeCode(f"home{id}", str(cwd)).add(user("Hello"))
    new(api)
    assert sorted(listed(api, shop)) == ["cc-0", "cc-1", "cc-2", "cx-origin"]
    assert sorted(listed(api, Path.home())) == ["cc-home0", "cc-home1", "cc-home2"]


def test_a_later_clone_meets_what_was_imported_and_keeps_it_under_a_new_remote(api, repository, git):
    Codex("a", "/nowhere/shop").add(user("Hello"))
    ClaudeCode("b", "/nowhere/shop").add(user("Hello"))
    new(api)
    api.own("remember", shop := repository("clone", SHOP), text="Use pnpm.")
    git(shop, "remote", "set-url", "origin", "git@git.example:team/renamed.git")
    assert sorted(listed(api, shop)) == ["cc-b", "cx-a"]


def test_a_log_neither_joins_nor_displaces_the_repository_that_took_its_folder(api, repository):
    blog = repository("work", "git@git.example:team/blog.git")
    api.converse(blog, "live", "Hello")
    Codex("shop", str(blog)).add(user("Hello"))
    with_origin(Codex("nested", str(blog / "gone")).add(user("Hello")), "git@git.example:team/other.git")
    with_origin(Codex("renamed", str(blog)).add(user("Hello", now() + 5)), "git@git.example:team/old-name.git")
    new(api)
    assert sorted(listed(api, blog)) == ["cx-renamed", "dsh-live"]
    assert listed(api, repository("shop", SHOP)) == ["cx-shop"]


def test_a_log_with_no_origin_joins_the_repository_that_stood_there_then(api, repository, tmp_path):
    old = repository("work", SHOP)
    api.converse(old, "live", "Hello")
    ClaudeCode("a", str(old)).add(user("Hello", now()))
    old.rename(tmp_path / "moved")
    until(lambda began=now(): now() > began + 20)  # noqa: B008
    blog = repository("work", "git@git.example:team/blog.git")
    new(api)
    assert (listed(api, blog), sorted(listed(api, tmp_path / "moved"))) == ([], ["cc-a", "dsh-live"])


def test_cursor_transcripts_that_open_alike_in_two_projects_keep_their_own(api, repository):
    for name in ("shop", "blog"):
        CursorTranscript(name, str(repository(name))).add(user("Fix the tests"), assistant(f"Fixed the {name}."))
    assert new(api) == 4
    assert api.own("sessions/show", id="blog")["messages"] == 2


def test_a_cursor_chat_that_is_named_twice_is_stored_once(api):
    transcript, editor = (kind("a").add(user("Hello")) for kind in (CursorTranscript, CursorEditor))
    assert new(api, transcript.path, editor.path) == 1


def test_a_codex_summary_that_was_read_as_a_reply_is_withdrawn(api):
    log = Codex("a").add(user("Go on"), assistant("So far we chose pnpm."))
    new(api)
    log.add(Step("summary", "Another model wrote this.\nSo far we chose pnpm."), assistant("Done."))
    new(api)
    assert stored(api) == ["Go on", "Done."]
    assert api.own("recall", query="pnpm", all_projects=True)["entries"] == []


def test_trouble_is_named_and_loses_nothing_else(api):
    torn = ClaudeCode("a").add(user("Before"), Step("bad"), Step("unknown"), user("After"))
    (line,) = torn.lines(user("Torn"))
    torn.append(line[:30])
    locked = logs.OpenCode1("ses_1").add(user("Locked"))
    (junk := torn.path.with_name("junk.jsonl")).write_text("Not JSON\n")
    with closing(sqlite3.connect(locked.path, isolation_level=None)) as holder:
        holder.executescript("PRAGMA journal_mode=DELETE; BEGIN EXCLUSIVE")
        claude, opencode = run_import(api)["hosts"]
    assert claude["skipped"] == {"bad record": 1, "unknown type hologram": 1, "unfinished last line": 1}
    assert f"{junk} holds no record" in claude["unreadable"][0]
    assert f"{locked.path} is locked" in opencode["unreadable"][0]
    torn.append(line[30:])
    assert (new(api), stored(api)) == (2, ["Before", "After", "Torn", "Locked"])


def test_an_overlong_line_keeps_its_ends(api):
    ClaudeCode("a").add(user(f"Alpha {'x' * 20_000_000} omega"), user("After"))
    new(api)
    long, after = stored(api)
    assert (long[:5], long[-5:], "[cut from 20,000,012 characters]" in long, after) == ("Alpha", "omega", True, "After")


def test_an_import_goes_on_after_a_restart(home):
    log = ClaudeCode("a").add(*(user(f"Step {n}") for n in range(20_000)))
    with Api(home) as api:
        id = api.own("import", paths=[str(log.path)])["job"]
        until(lambda: stored(api))
    with Api(home) as api:
        job = api.own("job", id=id, seconds=60)
        assert (job["status"], len(stored(api))) == ("completed", 20_000)
        assert job["result"]["hosts"][0]["read"] < 20_000


def test_only_the_homes_own_key_may_have_the_disk_read(home):
    with Api(home, "keys") as api:
        with api.service.space.write() as rows:
            accounts.create(rows, "acme")
            accounts.add_user(rows, "acme", "ada", "admin", "the-key-of-ada")
        api.http.headers["X-API-Key"] = "the-key-of-ada"
        for route in ("import", "histories", "follow"):
            assert api.refusal("POST", f"/kenning/{route}", {})[0] == 403


def test_the_command_reports_in_a_table(home, monkeypatch, tmp_path):
    assert "No history was found" in kenning("import")
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path / "unknown to the server"))
    ClaudeCode("a").add(*talk(), Step("bad"))
    assert kenning("import", "--dry-run", "--until", "2026-02-12").splitlines() == [
        "Host         Files  Unchanged  Unreadable  Messages read  New  Already stored  Skipped",
        "Claude Code      1          0           0              3    3               0        1",
        "Skipped in Claude Code: 1 bad record.",
        "This was a dry run: nothing was stored.",
    ]
    assert "Claude Code (claude-code) is followed since 2026-01-01." in kenning("import", "--since", "2026-01-01")
    assert json.loads(kenning("import", "--json"))["hosts"][0]["unchanged"] == 1
    assert "does not exist" in kenning("import", "missing.jsonl", ok=False)
    assert "There is no host called 'clod'" in kenning("import", "--host", "clod", ok=False)
    assert "takes a date such as" in kenning("import", "--since", "01/02/2026", ok=False)
    assert "The period is empty" in kenning("import", "--since", "2026-03-01", "--until", "2026-02-01", ok=False)


def test_setup_offers_once_and_imports_only_if_told(home, capsys):
    def offer(flag):
        history.offer(server, flag)
        return capsys.readouterr().out

    server = client.connect(home)
    assert offer(True) == ""
    Codex("a").add(*talk())
    asked = offer(None)
    assert all(words in asked for words in ("Codex  1 file", "model provider", "Nothing was imported"))
    assert server.call("sessions", all_projects=True)["total"] == 0
    assert "Codex (codex) is followed." in offer(True)
    assert (offer(True), server.call("sessions", all_projects=True)["total"]) == ("", 1)
    assert [history.stop_following(server, host) for host in ("dsh", "codex", "codex")] == [False, True, False]
