"""What is particular to one host, finding sources, and readers from elsewhere."""

import json
import os
import re
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import logs
import pytest
from dsh.conftest import Dsh, model  # noqa: F401
from logs import FEBRUARY, Step, assistant, blocks, tool, user, uuid7
from support import ROOT
from test_readers import SAID, Reading, clock, default_places, read, talk  # noqa: F401

from kenning.hosts import registry


def append(log, *records):
    log.append(b"".join(log.dump(record) + b"\n" for record in records))
    return log


@pytest.mark.parametrize(
    ("variable", "name"),
    [
        *(("DSH_HOME", "dsh"), ("CLAUDE_CONFIG_DIR", "claude-code"), ("CODEX_HOME", "codex"), ("GROK_HOME", "grok")),
        *(("XDG_DATA_HOME", "opencode-1"), ("XDG_DATA_HOME", "opencode-files"), ("PI_CODING_AGENT_DIR", "pi")),
    ],
)
def test_a_hosts_variable_moves_its_place(variable, name, monkeypatch, tmp_path):
    monkeypatch.setenv(variable, str(tmp_path / "else [where]"))
    log = logs.FORMATS[name]("ses_1").add(user("Hello"))
    assert log.path.is_relative_to(tmp_path / "else [where]")
    assert [source.path for source in registry.discover([log.host]).sources] == [log.path]


@pytest.mark.parametrize(
    ("system", "folder"),
    [("linux", ".config"), ("darwin", "Library/Application Support"), ("win32", "AppData/Roaming")],
)
def test_cursors_editor_is_found_on_each_system(system, folder, monkeypatch):
    registry.readers()
    monkeypatch.setattr(sys, "platform", system)
    logs.CursorEditor("a").add(user("Hello"))
    (source,) = registry.discover().sources
    assert source.path == Path.home() / folder / "Cursor/User/globalStorage/state.vscdb"


def test_a_folder_gives_every_hosts_sources_and_names_the_strangers(home, tmp_path):
    written = {(log.host, log.path) for kind in logs.FORMATS.values() if (log := kind("ses_1").add(*talk()))}
    (tmp_path / "notes.md").write_text("Not a history")
    (stranger := tmp_path / "metrics.jsonl").write_text('{"cpu": 1}\n')
    home.database.write_bytes(b"")
    found = registry.identify(tmp_path)
    missing = written - {(source.host, source.path) for source in found.sources}
    assert sorted((host, path.name) for host, path in missing) == [
        ("cursor", "ses_1.jsonl"),
        ("dsh", "session.v4.jsonl"),
    ]
    assert [problem.split(" is no history")[0] for problem in found.problems] == [str(stranger)]


def test_a_path_that_holds_nothing_is_reported(tmp_path):
    (empty := tmp_path / "empty").mkdir()
    assert registry.identify(empty).problems == [f"{empty} holds no history of any host that Kenning knows."]
    assert registry.identify(empty / "gone").problems == [f"{empty / 'gone'} does not exist."]


def test_dsh_live_capture_and_its_newest_log_agree():
    log = logs.PackedDsh("s").add(*talk())
    log.path.with_name("session.jsonl").write_text("old")
    log.path.with_name("session.v3.jsonl.zstd").write_text("old")
    assert [source.path for source in registry.discover().sources] == [log.path]
    _, *events = registry.host("dsh").read(log.path)
    assert registry.host("dsh").parse({"id": "s"}, events).messages == read(log).messages


def test_a_log_that_the_real_dsh_wrote(needs, model, tmp_path):  # noqa: F811
    (tmp_path / "a.txt").write_text("okapi")
    model.will_call("read", file_path="a.txt")
    model.will_say("It says okapi.")
    Dsh(needs("dsh"), model).headless(tmp_path, "Read a.txt")
    (source,) = registry.discover().sources
    reading = Reading(list(registry.read(source)))
    assert (reading.said, reading.skipped) == (["Read a.txt", "read", "It says okapi."], {})
    assert reading.conversations[0].cwd == str(tmp_path)


def test_claude_codes_wrappers_queued_prompts_titles_and_first_folder():
    log = logs.ClaudeCode("a").add(
        user("<command-name>/clear</command-name>\n  <command-args>x</command-args>"),
        user("<bash-stdout>a</bash-stdout><bash-stderr></bash-stderr>"),
        user("[Request interrupted by user]"),
        user("<system-reminder>Rules</system-reminder>Keep <skill>this</skill>"),
    )
    log.cwd = "/src/shop/web"
    queued = log.records(user(""))[0] | {"type": "attachment"}
    append(
        log,
        queued | {"attachment": {"type": "queued_command", "prompt": "And the docs"}},
        queued | {"attachment": {"type": "queued_command", "prompt": "Done", "commandMode": "task-notification"}},
        {"type": "custom-title", "customTitle": "Mine"},
        {"type": "ai-title", "aiTitle": "The model's"},
    )
    reading = read(log)
    assert reading.said == ["Keep <skill>this</skill>", "And the docs"]
    assert [(one.cwd, one.title) for one in reading.conversations] == [("/src/shop", "Mine")]
    assert read(log.add(user("More")), reading).conversations[0].cwd == "/src/shop"


def test_claude_codes_records_go_to_the_session_that_they_name():
    log = logs.ClaudeCode("a").add(user("Old"))
    log.id = "b"
    reading = read(log.add(user("New")))
    assert [(one.name, one.parent, one.messages[0].text) for one in reading.conversations] == [
        ("cc-a", None, "Old"),
        ("cc-b", "cc-a", "New"),
    ]
    assert reading.batches[0].cursor == {}


def test_codexs_origin_patches_commands_context_and_summary():
    patch = "*** Begin Patch\n*** Update File: a.py\n@@\n*** Add File: b.py\n+x\n*** End Patch"
    failure = json.dumps({"output": "no rule", "metadata": {"exit_code": 2}})
    reading = read(
        logs.Codex("a").add(
            user("<environment_context>\n<cwd>/src</cwd>\n</environment_context>"),
            user("# Context from my IDE setup:\n## Open tabs\n## My request for Codex:\nFix it"),
            tool("apply_patch", {"input": patch}, "Done"),
            tool("shell", {"command": ["bash", "-lc", "make all"]}, failure),
            assistant("So far we fixed it."),
            Step("summary", "Here is the summary:\nSo far we fixed it."),
        )
    )
    assert reading.conversations[0].origin == "https://git.example/team/shop.git"
    assert reading.said == ["Fix it", "apply_patch", "shell"]
    assert [call.input["file_path"] for call in reading.messages[1].tools] == ["a.py", "b.py"]
    (shell,) = reading.messages[2].tools
    assert (shell.input, shell.output, shell.status) == ({"command": "make all"}, "no rule", "error")


def test_codexs_inherited_turns_keep_their_date_in_a_fork_and_are_left_out_of_a_subagent():
    parent, child, old = uuid7(FEBRUARY), uuid7(FEBRUARY + 9000), user("Rotated yesterday", FEBRUARY + 5)
    steps = [old, assistant("Noted."), user("Go on", FEBRUARY + 9001), assistant("Own")]
    assert read(logs.Codex(child, parent=parent).add(*steps)).messages[0].time == FEBRUARY + 5
    assert read(logs.Codex(uuid7(FEBRUARY + 9000, 1), parent=parent, subagent=True).add(*steps)).said == ["Own"]


def test_groks_last_chunks_wait_for_the_rest_or_for_quiet(clock):  # noqa: F811
    log = logs.Grok("a").add(user("Which port?"))
    start, rest, _ = log.lines(assistant("It is 7443."))
    log.append(start)
    first = read(log)
    log.append(rest)
    second = read(log, first)
    clock[0] = 2 * FEBRUARY
    assert (first.said, second.said, read(log, second).said) == (["Which port?"], [], ["It is 7443."])


def test_pis_shell_commands_unless_kept_from_the_model():
    ran = {"role": "bashExecution", "command": "make", "output": "no rule", "exitCode": 2}
    messages = (ran, ran | {"excludeFromContext": True})
    log = append(logs.Pi("b", parent="a").add(), *({"type": "message", "message": one} for one in messages))
    (conversation,) = read(log).conversations
    assert conversation.parent == "pi-a"
    assert [(one.tools[0].input, one.tools[0].status) for one in conversation.messages] == [
        ({"command": "make"}, "error")
    ]


def test_opencodes_generations_give_each_message_one_key():
    steps = talk()
    keys = read(logs.OpenCodeFiles("ses_1").add(*steps)).keys
    assert read(logs.OpenCode1("ses_1").add(*steps)).keys == keys
    logs.OpenCode1("ses_old").add(user("Never migrated"))
    reading = read(logs.OpenCode2("ses_1").add(*steps))
    assert (reading.said, reading.keys[1:]) == (["Never migrated", *SAID], keys)


def test_opencodes_running_tool_is_read_when_it_ends(clock):  # noqa: F811
    class Running(logs.OpenCode2):
        def dump(self, record):
            del record["time"]["completed"]
            record["content"][0]["state"]["status"] = "running"
            return super().dump(record)

    step = tool("bash", {"command": "make"}, "built", time=FEBRUARY)
    log = Running("ses_1").add(step)
    clock[0] += 60 * 60 * 1000
    first = read(log)
    with closing(log.connect()) as connection, connection:
        *_, (*_, data) = logs.OpenCode2("ses_1").rows([step])
        connection.execute("UPDATE session_message SET data = ?", [data])
    assert (first.said, read(log, first).said) == ([], ["bash"])


def workspace(folder, *chats):
    storage = logs.CursorEditor("").path.parents[1] / "workspaceStorage" / str(len(folder))
    storage.mkdir(parents=True)
    (storage / "workspace.json").write_text(json.dumps({"folder": folder}))
    with closing(sqlite3.connect(storage / "state.vscdb")) as connection, connection:
        connection.execute("CREATE TABLE ItemTable (key, value)")
        listed = json.dumps({"allComposers": [{"composerId": chat} for chat in chats]})
        connection.execute("INSERT INTO ItemTable VALUES ('composer.composerData', ?)", [listed])


def test_cursors_folder_is_given_only_when_it_is_certain(tmp_path):
    (shop := tmp_path / "my.shop").mkdir()
    log = logs.CursorTranscript("a", str(shop)).add(user("Hello"))
    assert read(log).conversations[0].cwd == str(shop)
    (tmp_path / "my" / "shop").mkdir(parents=True)
    assert read(log).conversations[0].cwd is None
    workspace("file:///c%3A/gone/web%20app", "b")
    assert read(logs.CursorTranscript("c", "c/gone/web app").add(user("Hi"))).conversations[0].cwd == "c:/gone/web app"
    assert read(logs.CursorEditor("b", cwd=None).add(user("Hi"))).conversations[0].cwd == "c:/gone/web app"


def test_a_cursor_chat_is_read_from_the_editor_rather_than_from_its_transcript():
    editor, _, alone = (
        kind(id).add(user("Hello"))
        for kind, id in ((logs.CursorEditor, "a"), (logs.CursorTranscript, "a"), (logs.CursorTranscript, "b"))
    )
    assert [source.path for source in registry.discover().sources] == [editor.path, alone.path]


def test_cursors_older_chats_hold_their_bubbles_and_have_no_times():
    log = logs.CursorEditor("a")
    bubbles = [{"type": 1 + at % 2, "bubbleId": str(at), "text": text} for at, text in enumerate(["Go", "Ok", "Go"])]
    with closing(log.connect()) as connection, connection:
        rows = [("composerData:a", log.dump({"conversation": bubbles, "createdAt": FEBRUARY})), ("bubbleId:x:y", None)]
        connection.executemany("INSERT INTO cursorDiskKV VALUES (?, ?)", rows)
    reading = read(log)
    assert (reading.said, len(set(reading.keys)), reading.skipped) == (["Go", "Ok", "Go"], 3, {})
    assert (reading.messages[0].time, reading.conversations[0].time) == (None, FEBRUARY)


def test_workbuddys_summary_may_quote_a_query():
    log = logs.WorkBuddy("a")
    text = "<cb_summary>\n<user_query>Old</user_query>\n</cb_summary>\n<user_query>New</user_query>"
    assert read(append(log, log.records(user(""))[0] | {"content": blocks(text)})).said == ["New"]


def test_the_manuals_reader_installs_and_runs_beside_a_broken_one(needs, tmp_path):
    manual = (ROOT / "docs/readers.md").read_text(encoding="utf-8")
    files = dict(re.findall(r"`([\w./~]+)`:\n\n```\w+\n(.*?)```", manual, re.DOTALL))
    project, module = tmp_path / "project", "src/kenning_quill/__init__.py"
    (project / module).parent.mkdir(parents=True)
    (project / module).write_text(files[module])
    (project / "pyproject.toml").write_text(files["pyproject.toml"] + 'broken = "kenning_quill:MISSING"\n')
    (Path.home() / ".quill").mkdir()
    (Path.home() / ".quill/monday.jsonl").write_text(files["~/.quill/monday.jsonl"])
    # uv has this build backend inside it, so nothing is downloaded.
    install = [needs("uv"), "pip", "install", "--offline", "--no-deps", "--python", sys.executable]
    subprocess.run([*install, "--target", tmp_path / "site", project], check=True)
    path = os.pathsep.join(map(str, (tmp_path / "site", ROOT / "src")))
    script = re.findall(r"```python\n(.*?)```", manual, re.DOTALL)[0]
    printed = subprocess.check_output([sys.executable, "-c", script], env=os.environ | {"PYTHONPATH": path}, text=True)
    problem, *said = printed.splitlines()
    assert problem.startswith("The reader broken (kenning_quill:MISSING) is left out: AttributeError")
    assert said == ["ql-monday /src/shop user Use pnpm", "ql-monday /src/shop assistant Noted."]
