"""The hook command against a real server, with this file playing the host."""

import json
import os
import signal
import socket
import subprocess
import sys

import logs
import pytest
from hooking import Talk, hook, stored
from support import Api, files_holding, kenning, server_pid, until

from kenning import client, folders
from kenning.home import LAUNCHER, PYTHON
from kenning.hosts import hooked, marks

DECISION, QUESTION = "We decided that staging listens on 7443.", "Which port does staging listen on?"
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and files")


@pytest.fixture
def shop(repository):
    kenning("start")
    return repository("shop")


@pytest.fixture(params=["claude-code", "codex"])
def host(request):
    return request.param


def test_nothing_in_context_is_given_again_until_a_compaction(host, shop, repository):
    kenning("remember", "--general", "Reply briefly.")
    Talk(host, shop).turn(DECISION)
    talk = Talk(host, shop)
    start = talk.start()
    assert start.startswith("<memory-policy>\nThe user has set up Kenning")
    assert start.endswith("note: Reply briefly.\n</memory>")
    assert talk.turn("The cache lives in Valkey, on the host called osprey.") == ""
    assert f"user: {DECISION}" in talk.turn(QUESTION)
    kenning("stop")
    assert talk.start("resume") == ""
    assert talk.turn(QUESTION) == talk.turn("Which host does the Valkey cache live on?") == ""
    assert talk.compact() == start
    assert "osprey" in talk.turn("Where does the Valkey cache live, on which host?")
    assert "<memory-policy>" in talk.start("clear")
    assert "7443" not in Talk(host, repository("other")).prompt(QUESTION)


def test_what_the_log_does_not_show_yet_is_not_given_again(host, shop):
    Talk(host, shop).turn(DECISION)
    talk = Talk(host, shop)
    assert "<memory-policy>" in talk.event("SessionStart", source="startup")
    assert talk.event("UserPromptSubmit", prompt=QUESTION).startswith("<memory>")
    assert talk.event("UserPromptSubmit", prompt=QUESTION) == ""


def test_what_a_tool_printed_or_a_compaction_kept_is_still_in_context(shop):
    Talk("codex", shop).turn(DECISION)
    talk = Talk("codex", shop)
    talk.start()
    talk.write(logs.tool("shell", {"command": "kenning recall staging"}, kenning("recall", "staging", cwd=shop)))
    assert "7443" not in talk.turn(QUESTION)
    talk.turn(said := "The cache lives in Valkey, on the host called osprey.")
    kept = {"type": "message", "role": "user", "content": logs.blocks(said, "input_text")}
    talk.log.append(json.dumps({"type": "compacted", "payload": {"replacement_history": [kept]}}).encode() + b"\n")
    assert "<memory-policy>" in talk.start("resume")
    assert talk.start("compact") == ""
    assert "osprey" not in talk.turn("Which host does the Valkey cache live on?")
    assert "7443" in talk.turn(QUESTION)


def test_what_was_injected_is_not_speech(host, shop, home):
    kenning("remember", "Lint with just tidy.", cwd=shop)
    talk = Talk(host, shop)
    block = talk.start().partition("</memory-policy>\n")[2]
    talk.turn("Hello there.", f"{block}\nHello.")
    talk.event("UserPromptSubmit", prompt="Answer in JSON only.", agent_id="a1", transcript_path=None)
    child = logs.FORMATS[host]("a1", str(shop), talk.log.id, subagent=True)
    child.add(logs.user("Answer in JSON only."), logs.assistant("Found it."))
    talk.event("SubagentStop", agent_id="a1", agent_type="explorer", agent_transcript_path=str(child.path))
    assert stored(home) == [("user", "Hello there."), ("assistant", "Hello."), ("assistant", "Found it.")]


@pytest.mark.parametrize(
    ("tool", "arguments", "paths"),
    [
        ("Read", {"file_path": "/src/a.py"}, ["/src/a.py"]),
        ("NotebookEdit", {"notebook_path": "n.ipynb"}, ["/src/n.ipynb"]),
        (
            "apply_patch",
            {"command": "*** Begin Patch\n*** Update File: a b.py\n@@\n*** Add File: lib/c.py\n+x\n*** End Patch"},
            ["/src/a b.py", "/src/lib/c.py"],
        ),
        ("Bash", {"command": "sed -n '1,20p' lib/c.py;cat 'a b.py'|wc -l"}, ["/src/lib/c.py", "/src/a b.py"]),
        ("Bash", {"command": "cat it's.py"}, ["/src/it's.py"]),
        ("Bash", {"command": "pytest tests/a.py"}, []),
        ("Bash", ["cat"], []),
    ],
)
def test_the_files_that_a_call_touches(tool, arguments, paths):
    assert hooked.touched(tool, arguments, "/src") == list(map(os.path.normpath, paths))


def test_a_file_brings_what_was_said_once_to_each_agent(host, shop):
    Talk(host, shop).turn("No, never round in tax.py: the bug was caused by rounding twice.")
    talk = Talk(host, shop)
    talk.start()
    assert "rounding twice" in talk.use("Bash", command="cat tax.py")
    assert talk.use("Edit", file_path=str(shop / "tax.py")) == ""
    read = {"tool_name": "Read", "tool_input": {"file_path": "tax.py"}}
    assert talk.event("PostToolUse", agent_id="a1", **read).startswith("<memory>")
    talk.compact()
    assert "rounding twice" in talk.use("Edit", file_path=str(shop / "tax.py"))


@pytest.mark.parametrize("word", ["word", "слово", "พอร์ต", "端口", "😀"])
def test_everything_together_fits_the_hosts_limit(host, home, repository, word):
    home.settings.write_text('embedder = "none"\nprofile_tokens = 30000\nrecall_tokens = 30000\n')
    shop = repository("shop")
    with Api(home) as api:
        for number in range(40):
            api.own("remember", shop, text=f"Rule {number}: " + f"{word} " * 80)
            api.converse(shop, f"s{number}", f"Staging listens on port {7000 + number}. " + f"{word} " * 80)
            about = f"---\nname: skill-{number}\ndescription: {f'{word} ' * 50}\n---\nSteps."
            api.call("POST", "/skills", {"data": about})
        event = {"hook_event_name": "UserPromptSubmit", "session_id": "s", "prompt": QUESTION}
        given = api.own("hook", shop, host=host, event=event)["hookSpecificOutput"]["additionalContext"]
    assert len(given.encode()) <= 10_000 if host == "codex" else len(given.encode("utf-16-le")) <= 20_000
    frames = [line for line in given.splitlines() if line.startswith("<")]
    assert frames == [f"<{end}memory{kind}>" for kind in ("-policy", "", "-skills", "") for end in ("", "/")]


def test_a_reply_that_the_log_lags_behind_is_kept_once(host, shop, home):
    talk, reply = Talk(host, shop), "Staging listens on 7443, and its password is hunter22."
    talk.prompt(QUESTION)
    talk.event("Stop", last_assistant_message=reply)
    assert [role for role, _ in stored(home)] == ["user", "assistant"]
    assert "7443" in kenning("recall", "staging", cwd=shop)
    assert talk.event("UserPromptSubmit", prompt=QUESTION) == ""
    talk.write(logs.assistant(reply), logs.user("Thanks."))
    until(lambda: [role for role, _ in stored(home)] == ["user", "assistant", "user"])
    kenning("import", str(talk.log.path))
    assert [text[:23] for _, text in stored(home)] == [QUESTION[:23], "Staging listens on 7443", "Thanks."]
    assert files_holding(home.path, "hunter22") == []


@pytest.mark.parametrize("path", [None, "never written"])
def test_with_no_log_the_events_are_kept(host, shop, home, path):
    talk = Talk(host, shop, logged=False)
    fields = {"transcript_path": path and str(shop / path)}
    talk.event("UserPromptSubmit", prompt=DECISION, **fields)
    talk.event("Stop", last_assistant_message="Noted.", **fields)
    assert talk.event("UserPromptSubmit", prompt=QUESTION, **fields) == ""
    talk.event("SessionEnd", **fields)
    assert stored(home) == [("user", DECISION), ("assistant", "Noted."), ("user", QUESTION)]
    assert list(marks.folder(home).glob("*")) == []
    assert "7443" in Talk(host, shop).prompt(QUESTION)


def test_a_host_that_dies_after_one_prompt(host, shop):
    Talk(host, shop).prompt(DECISION)
    until(lambda: "7443" in kenning("recall", "staging", cwd=shop))


@pytest.mark.parametrize("switch", ["project", "settings"])
def test_switched_off_it_gives_and_keeps_nothing(shop, home, switch):
    if switch == "project":
        kenning("project", "off", cwd=shop)
    else:
        home.settings.write_text('embedder = "none"\nrecall = false\ncapture = false\n')
    for talk in (Talk("codex", shop), Talk("codex", shop, logged=False)):
        assert talk.start() + talk.turn(DECISION) == ""
    assert stored(home) == []


def test_the_project_stays_when_the_agents_shell_moves(shop, repository):
    talk = Talk("claude-code", shop)
    talk.turn("Hello.")
    kenning("stop")
    talk.folder = repository("vendor")
    talk.turn(DECISION)
    assert "7443" in kenning("recall", "staging", cwd=shop)


@posix
def test_a_server_that_never_answers(host, shop, home):
    Talk(host, shop).turn(DECISION)
    talk = Talk(host, shop)
    os.kill(pid := server_pid(home), signal.SIGSTOP)
    try:
        assert talk.start().startswith("Memory is unavailable: the server did not answer in time. This is a failure")
        assert talk.turn("The cache lives in Valkey.") + talk.use("Read", file_path="a.py") == ""
        assert files_holding(home.path, "Valkey") == []
    finally:
        os.kill(pid, signal.SIGCONT)
    assert talk.told == [
        "Kenning: Memory is unavailable: the server did not answer in time. `kenning doctor` says more."
    ]
    given = talk.turn(QUESTION)
    assert "<memory-policy>" in given
    assert DECISION in given
    assert [text for _, text in stored(home)].count("The cache lives in Valkey.") == 1


def test_an_answer_that_came_too_late_is_given_again(api, repository):
    event = {"hook_event_name": "SessionStart", "session_id": "s"}
    asked = {"folder": repository("shop"), "host": "codex", "event": event}
    first = api.own("hook", **asked)
    assert api.own("hook", **asked) == {}
    assert api.own("hook", **asked, seconds_missed=3600) == first != {}


def test_a_log_that_is_gone_is_reported(shop, home):
    marks.leave_slip(home, "codex", "lost-one", str(shop / "gone.jsonl"), str(shop))
    os.utime(marks.slip(home, str(shop / "gone.jsonl")), (1, 1))
    Talk("codex", shop).start()
    until(lambda: "lost-one" in kenning("status"))


def test_another_listener_on_the_port_is_sent_no_key_and_no_text(home, repository):
    key, talk = home.ensure_key(), Talk("codex", repository("shop"))
    with socket.create_server(("127.0.0.1", 0)) as stranger:
        home.server_record.write_text(json.dumps({"port": stranger.getsockname()[1], "pid": 0}))
        event = {"hook_event_name": "UserPromptSubmit", "session_id": talk.log.id, "prompt": DECISION}
        with subprocess.Popen([*LAUNCHER, "hook", "codex"], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as child:
            child.stdin.write(json.dumps(event).encode())
            child.stdin.close()
            with stranger.accept()[0] as connection, connection.makefile("rb") as heard:
                connection.sendall(b'HTTP/1.1 200 OK\r\nContent-Length: 14\r\n\r\n{"proof": "x"}')
                sent = heard.read().decode()
    assert sent.startswith("GET /health?challenge=")
    assert key not in sent
    assert "7443" not in sent


def test_only_the_homes_own_key_may_name_a_log(home, repository):
    talk = Talk("claude-code", shop := repository("shop"))
    talk.write(logs.user(DECISION))
    event = {"hook_event_name": "Stop", "session_id": "s", "cwd": str(shop), "transcript_path": str(talk.log.path)}
    with Api(home, auth="none") as api:
        del api.http.headers["X-API-Key"]
        assert api.refusal("POST", "/kenning/hook", {"host": talk.host, "event": event})[0] == 403
        api.own("hook", shop, host=talk.host, event=event | {"last_assistant_message": "Noted."})
    assert stored(home) == [("assistant", "Noted.")]


def test_with_a_url_it_asks_that_server(shop, home, monkeypatch, tmp_path):
    with monkeypatch.context() as elsewhere:
        elsewhere.setenv("KENNING_URL", client.connect(home).url)
        elsewhere.setenv("KENNING_API_KEY", home.key())
        elsewhere.setenv("KENNING_HOME", str(tmp_path / "unused"))
        Talk("codex", shop).turn(DECISION)
        assert "7443" in Talk("codex", shop).prompt(QUESTION)
    assert not (tmp_path / "unused").exists()


@pytest.mark.parametrize("words", [(), ("cursor",), ("--frobnicate",), ("codex", "--home"), ("codex", "x", "--y")])
def test_any_arguments(words):
    assert hook(*words, input=b"") == {}


@pytest.mark.parametrize(
    "data",
    [b"", b"{", b"[]", b"{}", b"\xff\xfe", b"[" * 100_000, b'{"hook_event_name": [], "session_id": 1}', b" " * 10**8],
    ids=lambda data: repr(data[:8]),
)
def test_input_that_is_no_event(data):
    assert hook("claude-code", input=data) == {}


def test_odd_but_sound_events(shop):
    Talk("codex", shop).turn(DECISION)
    talk = Talk("codex", shop)
    assert talk.event("Teleport") == ""
    assert "7443" in talk.event("UserPromptSubmit", prompt=f"{QUESTION} \ud83d" + " " * 5_000_000, surprise=1)
    talk.event("Stop", transcript_path=str(shop), cwd=str(shop / "gone"), last_assistant_message=None)
    assert talk.told == []


@posix
def test_streams_that_are_closed_full_or_never_end(shop):
    event = json.dumps({"hook_event_name": "SessionStart", "session_id": "s"}).encode()
    for redirection in (">&-", ">/dev/full", "<&-", ">&- 2>&- <&-"):
        shell = ["sh", "-c", f'exec "$@" {redirection}', "sh", *LAUNCHER, "hook", "codex"]
        assert subprocess.run(shell, input=event, timeout=60).returncode == 0
    with subprocess.Popen([*LAUNCHER, "hook", "codex"], stdin=subprocess.PIPE) as child:
        assert child.wait(60) == 0


def test_a_home_that_cannot_be_written_is_told_of_at_the_start_only(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("KENNING_HOME", str(tmp_path / "file/home"))
    talk = Talk("codex", tmp_path)
    assert talk.start().startswith("Memory is unavailable")
    assert talk.turn(DECISION) == ""


def test_the_usual_path_imports_little(shop):
    event = {
        "hook_event_name": "UserPromptSubmit",
        "session_id": "s",
        "cwd": folders.inspect(shop).path,
        "prompt": "Hi",
    }
    command = [sys.executable, "-X", "importtime", *PYTHON[1:], "kenning", "hook", "codex"]
    done = subprocess.run(command, input=json.dumps(event), capture_output=True, text=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.partition("| runpy\n")[2].splitlines()}
    assert "<memory-policy>" in done.stdout
    assert {name.partition(".")[0] for name in imported} - sys.stdlib_module_names == {"kenning"}
    assert imported.isdisjoint({"http.client", "subprocess", "dataclasses", "typing"})


def test_an_import_replaces_what_only_the_events_told(host, shop, home):
    talk = Talk(host, shop, logged=False)
    talk.turn(DECISION)
    talk.log.add(logs.user(DECISION), logs.assistant("Noted."))
    kenning("import", str(talk.log.path))
    assert stored(home) == [("user", DECISION), ("assistant", "Noted.")]


def test_missed_turns_are_read_when_the_server_starts(host, shop, home):
    kenning("stop")
    home.settings.write_text("port = [")
    Talk(host, shop).turn(DECISION)
    home.settings.write_text('embedder = "none"\n')
    until(lambda: "7443" in kenning("recall", "staging", cwd=shop))
