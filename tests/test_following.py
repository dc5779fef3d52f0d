import errno
import shutil
import time

import logs
import pytest
from histories import run_import, stored
from logs import ClaudeCode, Codex, user
from support import Api, kenning, until

from kenning.memory.history.watching import Watcher
from kenning.records import now


@pytest.mark.parametrize("kind", logs.FORMATS.values(), ids=logs.FORMATS)
def test_new_turns_and_new_sessions_arrive_unasked(api, kind):
    log = kind("ses_1").add(user("First"))
    run_import(api)
    api.settle()
    log.add(user("Second"))
    until(lambda: "Second" in stored(api))
    kind("ses_2", "/src/blog").add(user("Third"))
    until(lambda: stored(api) == ["First", "Second", "Third"])


def test_following_keeps_to_the_filters_across_a_restart(home, repository):
    shop, blog = repository("shop"), repository("blog")
    mine, other, unasked = ClaudeCode("a", str(shop)), ClaudeCode("b", str(blog)), Codex("c", str(shop))
    mine.add(user("First"))
    with Api(home) as api:
        run_import(api, project=str(shop))
    for log in (mine, other, unasked):
        log.add(user(f"Staging of {log.id} listens on 7443."))
    with Api(home) as api:
        until(lambda: len(stored(api)) > 1)
        api.settle()
        assert stored(api) == ["First", "Staging of a listens on 7443."]


def test_a_path_a_dry_run_and_a_past_period_start_no_following(api):
    log = ClaudeCode("a").add(user("First"))
    for result in (run_import(api, log.path), run_import(api, dry_run=True), run_import(api, until=now() - 1)):
        assert result["following"] == api.own("follow") == []


def test_a_host_that_is_switched_off_stays_off(api):
    log = ClaudeCode("a").add(user("First"))
    run_import(api)
    api.own("follow", host="claude-code", on=False)
    assert run_import(api)["following"][0]["on"] is False
    log.add(user("Second"))
    api.settle()
    assert stored(api) == ["First"]
    api.own("follow", on=True)
    until(lambda: stored(api) == ["First", "Second"])


def test_what_is_said_while_capture_is_off_is_left_to_an_import(api, home):
    log = ClaudeCode("a").add(user("First"))
    run_import(api)
    home.settings.write_text('embedder = "none"\ncapture = false\n')
    log.add(user("Private", now()))
    api.settle()
    time.sleep(0.02)  # A file's date is coarser than the clock.
    home.settings.write_text('embedder = "none"\n')
    log.add(user("Public", now()))
    api.settle()
    assert stored(api) == ["First", "Public"]
    run_import(api)
    assert stored(api) == ["First", "Private", "Public"]


def test_with_no_watches_left_it_polls(api, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOSPC, "inotify watch limit reached")

    monkeypatch.setattr(Watcher, "_schedule", refuse)
    ClaudeCode("a").add(user("First"))
    run_import(api)
    api.settle()
    ClaudeCode("b").add(user("Second"))
    until(lambda: stored(api) == ["First", "Second"])


def test_a_history_that_is_deleted_and_begun_again_is_still_followed(api):
    log = ClaudeCode("a").add(user("First"))
    run_import(api)
    api.settle()
    shutil.rmtree(log.path.parents[1])
    ClaudeCode("b").add(user("Second"))
    until(lambda: stored(api) == ["First", "Second"])


def test_an_unreadable_log_is_reported_and_stops_no_other(api):
    log = ClaudeCode("a").add(user("First"))
    run_import(api)
    log.path.with_name("junk.jsonl").write_text("Not JSON\n")
    log.add(user("Second"))
    until(lambda: stored(api) == ["First", "Second"] and api.own("follow")[0]["unreadable"])


def test_the_command_switches_each_host():
    assert kenning("follow") == "Nothing is followed. `kenning import` starts that.\n"
    assert "Codex was never imported" in kenning("follow", "codex", "on", ok=False)
    assert "There is no host called 'clod'" in kenning("follow", "clod", ok=False)
    ClaudeCode("a").add(user("First"))
    Codex("b").add(user("First"))
    kenning("import")
    kenning("follow", "codex", "off")
    assert kenning("follow") == "Claude Code (claude-code) is followed.\nCodex (codex) is not followed.\n"
    assert "Follows  Claude Code\n" in kenning("status")


def test_old_talk_that_arrives_by_following_counts_as_imported(api):
    ClaudeCode("a").add(user("First"))
    run_import(api)
    ClaudeCode("b").add(user("Synced from elsewhere")).add(user("Said today", now()))
    until(lambda: len(stored(api)) == 3)
    found = api.own("status")["distillation"]
    assert (found["imported"], found["pending"]) == (2, 1)


def test_a_restored_backup_keeps_to_the_pauses_since(home, repository, tmp_path):
    shop, blog = repository("shop"), repository("blog")
    log = ClaudeCode("a", str(shop)).add(user("First"))
    Codex("b", str(shop)).add(user("Second"))
    kenning("import")
    kenning("backup", str(backup := tmp_path / "backup.db"))
    kenning("follow", "codex", "off")
    for folder in (shop, blog):
        kenning("project", "off", cwd=folder)
    log.add(user("Private", now()))
    time.sleep(0.01)
    kenning("project", "on", cwd=shop)
    log.add(user("Public", now()))
    kenning("stop")
    kenning("restore", str(backup))
    with Api(home) as api:
        api.settle()
        assert sorted(stored(api)) == ["First", "Public", "Second"]
        assert {one["host"]: one["on"] for one in api.own("follow")} == {"claude-code": True, "codex": False}
        assert [api.own("status", folder)["project"]["mode"] for folder in (shop, blog)] == ["on", "off"]
