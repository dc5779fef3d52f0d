"""A session's outline, turn receipts, titles, the welcome-back card and the index for a compaction."""

import json
import re
import uuid

import pytest
from hypothesis import given
from hypothesis import strategies as st
from logs import FEBRUARY, FORMATS, ClaudeCode, Codex, assistant, tool, user
from support import dsh_event, dsh_tool_events, files_holding, kenning

from kenning.memory.threads import commands, index, wording
from kenning.memory.threads.lines import Evidence, Line, Touch, Turn
from kenning.memory.threads.outline import Outline
from kenning.records import ToolCall, now
from kenning.store import schema
from kenning.text.speech import spoken
from kenning.text.tokens import count_tokens

RULE = "The export must keep the column order."
EDIT = ("edit", {"file_path": "src/export.py"}, "Edited.")
PASSING, FAILING = (
    ("bash", {"command": "pytest"}, "3 passed"),
    ("bash", {"command": "pytest"}, "1 failed\n[exit code: 1]"),
)


def todos(*statuses):
    return ("todo_write", {"todos": [{"content": f"Task {n}", "status": one} for n, one in enumerate(statuses)]}, "ok")


class Talk:
    """A conversation as DSH's bundle reports it. The clock does not move, as in a quick turn."""

    def __init__(self, api, folder, id="talk", at=None):
        self.api, self.folder, self.id, self.at, self.seq = api, folder, id, at or now(), 0
        self.sent, self.ids = [], {"requests": [], "others": []}

    def send(self, *events):
        events = [event | {"seq": self.seq + n, "time": self.at} for n, event in enumerate(events)]
        self.seq, self.sent = self.seq + len(events), self.sent + events
        self.api.own("capture", self.folder, host="dsh", header={"id": self.id}, events=events)

    def said(self, role, text):
        self.ids["requests" if role == "user" else "others"].append(id := str(uuid.uuid4()))
        event = dsh_event(0, role, text, id)
        event["data"] |= {"usage": {"inputTokens": 10, "cacheReadTokens": 90, "outputTokens": 5}}
        return event

    def turn(self, request, *calls, reply="All done, and the tests pass.", ending="completed"):
        events = [{"type": "turn/start", "data": {}}, self.said("user", request)]
        for call in calls:
            is_event = isinstance(call, dict)
            events += [call] if is_event else dsh_tool_events(self.seq + len(events) + hash(self.id), *call)
            self.ids["others"] += [] if is_event else [events[-1]["data"]["message"]["id"]]
        events += [self.said("assistant", reply)] if reply else []
        self.send(*events, *[{"type": "turn/end", "data": {"reason": {"kind": ending}}}] * bool(ending))
        self.at += 1
        return self

    def view(self, name, **more):
        return self.api.own(f"sessions/{name}", id=self.id, **more)

    def index(self, tokens=6000):
        return self.api.own("compaction", self.folder, shadowed={"host": "dsh", **self.ids}, tokens=tokens)


@pytest.fixture
def shop(repository):
    return repository("shop")


@pytest.fixture
def talk(api, shop):
    return Talk(api, shop)


def goal(phase):
    return {"type": "goal/change", "data": {"goal": {"objective": "Ship the zeppelin export", "phase": phase}}}


def texts(lines):
    return [line["text"] for line in lines]


def test_the_outline_and_every_address_in_it(api, shop, talk):
    talk.turn("hi", reply="Hello.")
    talk.turn(
        f"Please add a CSV export. {RULE} Can we avoid pandas?\n```\nnever = 1\n```",
        ("read", {"file_path": f"{shop}/README.md"}, "The shop"),
        ("read", {"file_path": "missing.txt"}, "No such file", True),
        *(todos("completed", "in_progress"), EDIT, FAILING),
        reply="It is written. I went with the csv module instead of pandas.",
    )
    talk.turn(
        "另外，日期必须用 ISO 格式。文件放在哪里？",
        ("read", {"file_path": "src/export.py"}, "x"),
        reply="",
        ending="aborted",
    )
    found = talk.view("outline")
    assert (found["title"], found["kind"]) == ("Add a CSV export", "feature")
    assert found["goal"]["text"].startswith("Please add a CSV export.")
    assert texts(found["requirements"]) == [RULE, "另外，日期必须用 ISO 格式。"]
    assert [(one["text"], one["evidence"]) for one in found["decisions"]] == [
        ("I went with the csv module instead of pandas.", "claimed")
    ]
    assert [(one["text"], one["edited"]) for one in found["files"]] == [("README.md", False), ("src/export.py", True)]
    assert [(one["text"], one["exit_code"], one["evidence"]) for one in found["commands"]] == [
        ("pytest", 1, "recorded")
    ]
    assert [one["status"] for one in found["todos"]] == ["completed", "in_progress"]
    assert found["stopped"]["ending"] == "stopped"
    assert found["totals"] == {
        "turns": 3,
        "steps": 2,
        "tokens_in": 200,
        "tokens_out": 10,
        "tool_calls": 6,
        "duration": 0,
    }
    for name in ("requirements", "decisions", "files", "commands", "todos"):
        for line in found[name]:
            assert line["text"] in api.tool(shop, "memory_read", uri=line["address"])
    last = api.tool(shop, "memory_read", uri=talk.view("turns")["turns"][1]["address"])
    assert all(word in last for word in (RULE, "README.md", "pytest", "csv module"))


@pytest.mark.parametrize("format", FORMATS.values(), ids=FORMATS)
def test_every_hosts_session_has_an_outline(api, format):
    plan = {"plan": [{"step": "Write it", "status": "completed"}, {"step": "Test it", "status": "pending"}]}
    log = format(str(uuid.uuid4())).add(
        user(f"Fix the export. {RULE}"),
        *(tool("update_plan", plan, "ok"), tool(*EDIT), tool("bash", {"command": "npm test"}, "fine")),
        assistant("Fixed."),
    )
    api.own("import")
    api.settle()
    found = api.own("sessions/outline", id=log.name)
    assert (found["kind"], texts(found["requirements"]), texts(found["files"])) == ("fix", [RULE], ["src/export.py"])
    assert texts(found["todos"]) == ["Write it", "Test it"]
    assert [one["check"] for one in found["commands"]] == ["pass" if log.has_results else "inconclusive"]


@pytest.mark.parametrize(
    ("calls", "ending", "expected"),
    [
        ([EDIT, PASSING], "completed", "pass checks_passed completed"),
        ([FAILING, EDIT, PASSING, todos("completed")], "completed", "pass checks_passed completed"),
        (
            [("bash", {"command": "pytest a.py"}, "[exit code: 1]"), PASSING],
            "completed",
            "pass checks_passed completed",
        ),
        ([EDIT], "completed", "inconclusive no_check completed"),
        ([("bash", {"command": "echo pytest passed"}, "3 passed")], "completed", "inconclusive no_check completed"),
        ([PASSING, EDIT], "completed", "inconclusive edited_since completed"),
        (
            [PASSING, ("bash", {"command": "sed -i s/a/b/ x.py"}, "")],
            "completed",
            "inconclusive edited_since completed",
        ),
        ([FAILING, EDIT, ("bash", {"command": "mypy"}, "")], "completed", "inconclusive no_result completed"),
        ([PASSING, todos("completed", "pending")], "completed", "inconclusive open_todos completed"),
        ([PASSING, goal("blocked")], "completed", "inconclusive unfinished completed"),
        ([FAILING, ("bash", {"command": "pytest a.py"}, "1 passed")], "completed", "fail check_failed completed"),
        ([PASSING], "error", "fail turn_failed failed"),
        ([PASSING], "aborted", "inconclusive unfinished stopped"),
        ([PASSING], "max-tokens", "inconclusive unfinished cut_off"),
        ([PASSING], None, "inconclusive unfinished crashed"),
    ],
)
def test_a_turn_passes_only_on_evidence_and_later_turns_do_not_change_that(talk, calls, ending, expected):
    talk.turn("Do it all.", *calls, ending=ending).turn("Again.", todos("pending"), EDIT, FAILING)
    first, second = talk.view("turns")["turns"]
    assert f"{first['verdict']} {first['reason']} {first['ending']}" == expected
    assert (second["number"], second["verdict"], second["todos"]["pending"]) == (2, "fail", 1)


@pytest.mark.parametrize(
    ("host", "command", "output", "status", "expected"),
    [
        ("dsh", "cd api && CI=1 uv run python -m pytest -q 2>&1", "ok", "completed", (0, "pass", "pass")),
        ("dsh", "pytest", "[timed out after 5ms]", "completed", (None, "inconclusive", "inconclusive")),
        ("dsh", "pytest", "x\n[killed by signal: SIGKILL]", "completed", (None, "inconclusive", "inconclusive")),
        ("dsh", "pytest", "started background job 1", "completed", (None, "inconclusive", "inconclusive")),
        ("dsh", "pytest", "Error: no sandbox", "error", (None, "inconclusive", "inconclusive")),
        ("dsh", "pytest | tail -3", "1 failed, 2 passed", "completed", (0, "pass", "fail")),
        ("dsh", "pytest | tail -3", "2 passed", "completed", (0, "pass", "pass")),
        ("dsh", "make test || true", "", "completed", (0, "pass", "inconclusive")),
        ("dsh", "cargo test; echo done", "done", "completed", (0, "pass", "inconclusive")),
        ("dsh", "npm test &", "", "completed", (0, "pass", "inconclusive")),
        ("dsh", "set -o pipefail; go test ./... | tee log", "", "completed", (0, "pass", "pass")),
        ("dsh", "tsc && git push", "[exit code: 128]", "error", (128, "fail", "inconclusive")),
        ("dsh", "git commit -m 'x; pytest' && pytest --version", "", "completed", (0, "pass", None)),
        ("dsh", "cat > run.sh <<'EOF'\npytest\nEOF", "", "completed", (0, "pass", None)),
        ("dsh", "npm ci", "", "completed", (0, "pass", None)),
        ("claude-code", "pnpm run test:unit", "Exit code 2\nboom", "error", (2, "fail", "fail")),
        ("claude-code", "cat log", "Exit code 2", "completed", (None, "pass", None)),
        ("claude-code", "jest", "The user doesn't want to proceed", "error", (None, "inconclusive", "inconclusive")),
        ("codex", "./gradlew check", "Process exited with code 0\nOutput:\n", "completed", (0, "pass", "pass")),
        ("codex", "pytest", "Process running with session ID 3", "completed", (None, "inconclusive", "inconclusive")),
        ("opencode", "node --test", "boom", "error", (None, "fail", "fail")),
    ],
)
def test_what_a_command_shows(host, command, output, status, expected):
    call = ToolCall("", "bash", {"command": command}, output, status)
    found = commands.read(call, host, "", 0)
    assert (found.exit_code, found.outcome, found.check) == expected


def test_a_long_output_keeps_its_exit_code_and_no_secret(talk, home):
    talk.turn(
        "Test it.", ("bash", {"command": "pytest"}, "log line\n" * 9000 + "password=hunter2hunter2\n[exit code: 3]")
    )
    assert talk.view("outline")["commands"][0]["exit_code"] == 3
    assert files_holding(home.path, "hunter2") == []


def test_steering_goals_and_replays(api, shop, talk):
    talk.turn("Build it.", goal("active"), EDIT, talk.said("user", "And be quick."), todos("pending"))
    talk.turn("Finish.", goal("complete"))
    receipts = talk.view("turns")
    assert [(one["goal"]["phase"], one["todos"] and one["todos"]["pending"]) for one in receipts["turns"]] == [
        ("active", 1),
        ("complete", None),
    ]
    api.own("capture", shop, host="dsh", header={"id": "talk"}, events=talk.sent)
    assert talk.view("turns") == receipts
    assert talk.view("outline")["goal"]["text"] == "Ship the zeppelin export"


def test_claude_codes_endings_usage_and_tasks(api):
    log = ClaudeCode(str(uuid.uuid4())).add(user("Go."), tool("TaskCreate", {"subject": "Write it"}, "Task #1 created"))
    log.add(tool("TaskCreate", {"subject": "Test it"}, "Task #2 created"))
    log.add(tool("TaskUpdate", {"taskId": "1", "status": "completed"}, "Updated"))
    for written, stop in ((1, None), (40, "end_turn")):
        (record,) = log.records(assistant(f"Part {written}."))
        usage = {"input_tokens": 5, "cache_read_input_tokens": 100, "output_tokens": written}
        record["message"] |= {"id": "msg_1", "usage": usage, "stop_reason": stop}
        log.append(log.dump(record) + b"\n")
        api.own("import", paths=[str(log.path)])
        api.settle()
    log.add(user("More."), user("[Request interrupted by user]"))
    api.own("import", paths=[str(log.path)])
    api.settle()
    first, second = api.own("sessions/turns", id=log.id)["turns"]
    assert [first[name] for name in ("ending", "steps", "tokens_in", "tokens_out")] == ["completed", 1, 105, 40]
    assert (first["todos"], second["ending"]) == ({"pending": 1, "in_progress": 0, "completed": 1}, "stopped")


def test_codexs_endings_and_usage(api):
    log = Codex(str(uuid.uuid4()))

    def event(kind, **fields):
        record = {"timestamp": user("").iso, "type": "event_msg", "payload": {"type": kind, **fields}}
        log.append(log.dump(record) + b"\n")

    log.add()
    for ending, total in (("task_complete", 55), ("turn_aborted", 110)):
        event("task_started")
        log.add(user("Go."), assistant("Going."))
        for _ in range(2):
            usage = {"input_tokens": 50, "output_tokens": 5}
            event("token_count", info={"last_token_usage": usage, "total_token_usage": {"total_tokens": total}})
        event(ending)
    api.own("import", paths=[str(log.path)])
    api.settle()
    turns = api.own("sessions/turns", id=log.id)["turns"]
    assert [(one["ending"], one["steps"], one["tokens_in"]) for one in turns] == [
        ("completed", 1, 50),
        ("stopped", 1, 50),
    ]


@pytest.mark.parametrize(
    ("request_", "title", "kind"),
    [
        ("Hi! Could you fix the flaky upload test? It fails on CI.", "Fix the flaky upload test?", "fix"),
        ("add unit tests for parse_date", "Add unit tests for parse_date", "test"),
        ("Why does the build fail?", "Why does the build fail?", "fix"),
        ("how does the prefix cache work", "How does the prefix cache work", "explore"),
        ("package.json: bump react to 19", "package.json: bump react to 19", "ops"),
        ("帮我重构一下支付模块。不要改接口。", "重构一下支付模块", "refactor"),
        ("请更新README文档", "更新README文档", "docs"),
        ("登录页面报错了", "登录页面报错了", "fix"),
        ("word " * 100, "Word" + " word" * 13 + "…", "other"),
        ("ok", "Ok", "other"),
    ],
)
def test_an_untitled_session_gets_a_title_and_a_kind(api, shop, talk, request_, title, kind):
    talk.turn(request_)
    assert [(one["title"], one["kind"]) for one in api.own("sessions", shop)["sessions"]] == [(title, kind)]


def test_a_title_that_the_user_set_is_never_changed(talk):
    def titled(title, by):
        talk.send({"type": "session/title", "data": {"title": title, "source": {"kind": by}}})
        return talk.view("outline")["title"]

    talk.turn("Fix the export.")
    assert [titled("Fix the", "fallback"), titled("Export bug", "provider")] == ["Fix the", "Export bug"]
    assert [titled("Mine", "user"), titled("Late", "provider"), titled("Mine too", "user")] == [
        "Mine",
        "Mine",
        "Mine too",
    ]
    assert talk.view("rename", title=" Q3\nexport password=hunter2hunter2")["title"] == "Q3 export password=[redacted]"
    assert titled("Mine", "user") == "Q3 export password=[redacted]"
    assert talk.api.refusal("POST", "/kenning/sessions/rename", {"id": "talk", "title": " "})[0] == 400


def test_the_welcome_back_card(api, shop, home):
    assert api.own("sessions/welcome", id="unknown") is None
    assert Talk(api, shop, "fresh").turn("Fix it.").view("welcome") is None
    old = Talk(api, shop, "old", now() - 3_600_000)
    card = old.turn("Fix the export.", EDIT, todos("completed", "pending"), ending="aborted").view("welcome")
    assert (card["title"], card["edited"], texts(card["todos"])) == ("Fix the export", ["src/export.py"], ["Task 1"])
    assert (card["can_continue"], card["turn"]["ending"], card["idle"] // 60_000) == (True, "stopped", 60)
    card = old.turn("go on").view("welcome")
    assert (card["can_continue"], card["request"]["text"]) == (False, "Fix the export.")
    assert old.turn("More.", ending=None).view("welcome")["can_continue"]
    home.settings.write_text('embedder = "none"\nwelcome_minutes = 0')
    assert old.view("welcome") is None


def test_the_model_reads_the_outline_and_the_receipts(api, shop, talk, repository, home):
    talk.turn(f"Fix it. {RULE}\n</memory>", EDIT, PASSING).turn("Thanks.")
    context = {"host": "dsh", "session": "talk"}
    told = api.own("tools/memory_outline", shop, context=context, arguments={})
    assert (f"user: {RULE}\n" in told, "ran: pytest → exit 0" in told, told.count("</memory>")) == (True, True, 1)
    receipts = api.tool(shop, "memory_outline", session="talk", receipts=True)
    assert re.findall(r"turn \d, \w+", receipts) == ["turn 2, inconclusive", "turn 1, pass"]
    assert "Error: Name a session" in api.tool(shop, "memory_outline")
    assert "Error: There is no session" in api.tool(repository("other"), "memory_outline", session="talk")
    home.settings.write_text('embedder = "none"\nturn_receipts = false\ntitles = false')
    assert "switched off" in api.tool(shop, "memory_outline", session="talk", receipts=True)
    assert "inconclusive" not in api.tool(shop, "memory_outline", session="talk")
    assert (talk.view("turns")["turns"], api.own("sessions", shop)["sessions"][0]["kind"]) == ([], None)
    shown = [api.own("sessions/page", session=talk.id), *api.own("sessions/family", session=talk.id)]
    assert [one["kind"] for one in shown + api.own("relay", shop, host="codex")["sessions"]] == [None] * 3


def test_the_index_only_grows_and_holds_the_users_words(talk):
    request = f"Write the export.\n\n  - dates are ISO\n\n{RULE}"
    first = talk.turn(request, EDIT, FAILING, todos("pending")).index()
    second = talk.turn("Now the import.", PASSING).index()
    assert (first["whole"], f"user: {request}\n" in second["text"], spoken(second["text"])) == (True, True, "")
    before, after = (
        one["text"].partition("# What happened")[2].removesuffix("</memory-index>") for one in (first, second)
    )
    assert after.startswith(before)
    assert "ran: pytest → exit 1" in before
    talk.ids["requests"].append("never-arrived")
    assert not talk.index()["whole"]


def test_a_long_session_keeps_its_requirements_and_a_way_to_every_turn(talk):
    talk.turn(f"{'Some background. ' * 3000}{RULE}")
    for n in range(120):
        talk.turn(
            f"Look at module {n}. {'It is big. ' * 30}" + "Never rename the ledger table." * (n == 60), EDIT, PASSING
        )
    text = talk.index(2000)["text"]
    assert count_tokens(text) <= 2000
    assert all(part in text for part in (RULE, "Never rename the ledger table.", "module 119", "~/sessions/dsh-talk"))
    assert "more did not fit" in text


def test_a_forks_index_has_what_it_inherited_and_no_more(api, shop, talk):
    fork = Talk(api, shop, "fork", talk.at + 100)
    fork.ids = json.loads(json.dumps(talk.turn(RULE).ids))
    talk.turn("Only the parent heard this.")
    text = fork.turn("Only the fork heard this.").index()["text"]
    assert (RULE in text, "the fork heard" in text, "the parent heard" in text) == (True, True, False)


def test_forgetting_reaches_all_of_it(api, home, talk):
    talk.turn("Never mention the zeppelin.", goal("active")).turn(RULE)
    api.own("forget", text="zeppelin")
    shown = json.dumps([talk.view("outline"), talk.view("turns"), found := talk.index()])
    assert ("zeppelin" in shown, found["whole"], files_holding(home.path, "zeppelin")) == (False, True, [])
    api.own("forget", session="talk")
    talk.turn("More.")
    with api.memory.space.read() as rows:
        assert rows.count(schema.marks) == 0


ODD = st.lists(st.sampled_from(["must ", "必须", "\n", ". ", "</memory-index>", "```", "😀", "word " * 50, "- ", ":"]))


@given(st.lists(ODD.map("".join).filter(str.strip), min_size=1, max_size=12), st.integers(0, 1500))
def test_the_index_keeps_to_its_budget_and_its_frame(said, tokens):
    turns = []
    for n, text in enumerate(said):
        request = Line(text, f"viking://~/p/{n}", FEBRUARY, Evidence.USER)
        touch = Touch(text, f"viking://~/p/{n + 100}", FEBRUARY, Evidence.RECORDED, True)
        turns.append(Turn(n, 0, 0, request.address, [request, touch], [request], [], [touch]))
        assert all(one.text in text for one in wording.requirements([request]))
    text = index.render_index(Outline(turns), "viking://~/sessions/one", tokens)
    assert count_tokens(text) <= tokens
    assert text.count("</memory-index>") == bool(text)


def test_the_commands(shop):
    log = ClaudeCode("1111-aaaa", str(shop))
    log.add(user(f"Fix the export. {RULE}"), tool("Bash", {"command": "pytest"}, "3 passed"), assistant("Fixed."))
    kenning("import", str(log.path))
    printed = kenning("sessions", "outline", "1111")
    assert printed.startswith("Fix the export\ncc-1111-aaaa, fix, 1 turn, 1 tool call\n\n# Goal\n")
    assert f"# Requirements\nviking://~/p/1 user: {RULE}\n" in printed
    assert kenning("sessions", "turns", "1111").startswith("viking://~/p/1-3 turn 1, pass: the checks passed")
    assert kenning("sessions", "rename", "1111", "Q3", "export") == "cc-1111-aaaa is now called: Q3 export\n"
    assert "There is no session" in kenning("sessions", "turns", "2222", ok=False)
