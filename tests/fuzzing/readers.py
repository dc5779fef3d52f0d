"""Every reader and parser of ours, as a function of bytes, with sound inputs to start from.

Each may raise a `KenningError`, and nothing else. They write in the working directory and the home, which must be
throwaway ones.
"""

import json
import shutil
import signal
from collections import Counter
from collections.abc import Callable
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from datetime import date
from functools import cache, partial
from io import BytesIO
from pathlib import Path
from types import SimpleNamespace

import logs
import samples
from logs import FORMATS, NOT_SPEECH, Step, assistant, tool, user

from kenning import settings
from kenning.distil import answer, claims
from kenning.documents import archives, formats, ignoring, listing, urls
from kenning.errors import Invalid, KenningError
from kenning.folders import Folder
from kenning.hosts import configuration, hooked, openviking, registry, window
from kenning.hosts.borrow import declarations, launch
from kenning.hosts.borrow import skills as borrowed
from kenning.hosts.claude_code import hooks as claude_code
from kenning.hosts.codex import hooks as codex
from kenning.hosts.dsh import upload
from kenning.memory import addresses, block, sessions
from kenning.memory.forgetting.needles import Needle
from kenning.memory.handoff import card as card_of
from kenning.memory.handoff import inbox, making
from kenning.memory.library import grep, skills
from kenning.memory.markdown import cards, notes
from kenning.memory.threads import outline, render, views
from kenning.records import LAST_TIME
from kenning.search import index, query, snapshot
from kenning.server.wire import carry
from kenning.store.space import Space
from kenning.store.sqlite import SQLite
from kenning.text import calendar, dates, front_matter, markup, redact, speech, split
from kenning.text.jsonish import parse_json

TODAY = date(2026, 2, 10)
SKILL = (
    "---\nname: release\ndescription: >\n  Ship it.\ntags: [a, b]\nallowed-tools: Bash(git *), Read\n---\n# Go\nNow.\n"
)
PROSE = (
    "Ada: We moved the queue to NATS last Tuesday, 3 weeks ago, on 2026-02-03 and in March 2025. Never use `yarn`!\n"
    "上周三发布前先跑migrate_v7脚本。2025年3月5日 <system-reminder>x</system-reminder> <memory>\n[2026-02-10 viking://~/p/1]\n"
)
SECRETS = (
    'password = "hunter2hunter2" postgres://me:s3cret@db/x Authorization: Bearer abc.DEF123456789ghi\n'
    '{"api_key": "sk-abcdefghijklmnopqrstuv12"} curl -u me:pw --token=x9x9x9x9x9 密码是 abc123xyz\n'
    "-----BEGIN PRIVATE KEY-----\nMIIabc\n-----END PRIVATE KEY-----\n"
)
MARKDOWN = "---\nt: x\n---\n# A\nSee [a](b) ![c](d) *e* `f`.\n\nB\n===\n```py\n# c\n```\n- g\n\n| a |\n|---|\n<!--h-->"
CODE = '"""Doc."""\n@x\nclass A(B):\n    def f(self):\n        pass\n\nexport function g() {\n}\n/* d */\n'
PAGE = (
    '<html><head><meta charset="gbk"><title>T</title></head><body><nav>n</nav><main><h1>H</h1><p>a '
    '<a href="b">c</a></p><ol start="2"><li>d</li></ol><table><tr><td colspan="2">e</td></tr></table>'
    '<pre><code class="language-py">f</code></pre>'
)
SERVER = {"command": "x", "args": ["${A:-b}"], "env": {"K": "${K}"}, "cwd": ".", "startup_timeout_sec": 5}
SERVERS = {"mcpServers": {"a": SERVER, "b": {"type": "http", "url": "https://${H}/", "headers": {"A": "b"}}}}
CODEX_SERVERS = (
    '# c\n[mcp_servers.a]\ncommand = "x"\nargs = ["b"]\nenv = {K = "v"}\nenv_vars = ["L"]\ntool_timeout_sec = 5\n'
    '[mcp_servers.b]\nurl = "https://b/"\nbearer_token_env_var = "T"\n[projects."/a"]\ntrust_level = "trusted"\n'
)


@dataclass(frozen=True)
class Target:
    read: Callable[[bytes], object]
    seeds: Callable[[], list[bytes]]


TARGETS: dict[str, Target] = {}


class Hang(BaseException):
    pass


@contextmanager
def limited(seconds):
    """Of the processor's time, so that a busy machine does not look like a hang."""

    def stop(*_):
        raise Hang

    if hasattr(signal, "setitimer"):
        signal.signal(signal.SIGVTALRM, stop)
        signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
    try:
        yield
    finally:
        if hasattr(signal, "setitimer"):
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)


def attempt(name, data, seconds=10):
    with suppress(KenningError), limited(seconds):
        TARGETS[name].read(data)


def target(*seeds, name=None):
    def register(read):
        made = [
            one if isinstance(one, bytes) else (one if isinstance(one, str) else json.dumps(one)).encode()
            for one in seeds
        ]
        TARGETS[name or read.__name__] = Target(read, lambda: made)
        return read

    return register


def storable(value):
    json.dumps(value, ensure_ascii=False, allow_nan=False, default=asdict).encode()


def saved(name, data):
    (path := Path(name).absolute()).write_bytes(data)
    return path


def text_of(data):
    return data.decode(errors="replace")


def _talk():
    todos = {"todos": [{"content": "Ship", "status": "pending"}]}
    calls = [tool("bash", {"command": "pytest -q | tail"}, "exit code: 1", True), tool("todo_write", todos, "ok")]
    return [user("Use pnpm."), *calls, *(Step(what, "text") for what in NOT_SPEECH), assistant("Done.")]


def _written(kind, records=None):
    """A conversation in this format, with these in place of its records. Returns it, and its records."""
    made, left = [], iter(records or ())

    class Log(kind):
        def dump(self, record):
            made.append(text_of(next(left, b"")).encode() if records else super().dump(record))
            return made[-1]

    log = Log("fuzzed")
    shutil.rmtree(getattr(log, "storage", None) or log.path.parent, ignore_errors=True)
    log.add(*_talk())
    if isinstance(log, logs.Lines):
        log.append(b"\n".join(left))
    return log, made


def _read_log(log):
    assert not [problem for problem in registry.identify(log.path).problems if "Error" in problem]
    batches = list(registry.host(log.host).batches(log.path, {}))
    list(registry.host(log.host).batches(log.path, json.loads(json.dumps(batches[-1].cursor))))
    for conversation in filter(None, (batch.conversation for batch in batches)):
        storable([conversation.name, conversation.parent, conversation.cwd, conversation.origin, conversation.title])
        for message in conversation.messages:
            assert message.time is None or 0 <= message.time <= LAST_TIME
            storable(cleaned := sessions.clean(message, set()))
            storable([sessions.describe(call) for call in cleaned.tools])
    for host in (claude_code.HOOKS, codex.HOOKS):
        if host.name == log.host:
            window.Window(host).follow(log.path)


def _records(kind, data):
    _read_log(_written(kind, data.split(b"\n"))[0])


def _file(kind, data):
    (log := _written(kind)[0]).path.write_bytes(data)
    _read_log(log)


for _name, _kind in FORMATS.items():
    if _name != "dsh-zstd":
        TARGETS[_name] = Target(partial(_records, _kind), lambda kind=_kind: [b"\n".join(_written(kind)[1])])
for _name, _kind in (("zstd", logs.PackedDsh), ("sqlite", logs.OpenCode1)):
    TARGETS[_name] = Target(partial(_file, _kind), lambda kind=_kind: [_written(kind)[0].path.read_bytes()])


def _document(name, data):
    found = formats.read(name, data)
    storable([found.text, found.lead, found.sections])


for _name, _seed in {"md": MARKDOWN, "py": CODE, "txt": PROSE.encode("utf-16"), "html": PAGE}.items():
    target(_seed, name=_name)(partial(_document, f"a.{_name}"))
target(samples.pdf(["One\nTwo", ""]), name="pdf")(partial(_document, "a.pdf"))
target(samples.docx("# One", "- two", [["a", "b"]]), name="docx")(partial(_document, "a.docx"))


@target(samples.zipped({"a/.gitignore": "*.log\n!b.log", "a/b.log": "x", "a/é/SKILL.md": SKILL, "a/.env": "K=1"}))
def archive(data):
    with archives.opened(BytesIO(data)) as readers:
        storable([name for name in listing.listed_entries(readers) if isinstance(name, str) and readers[name]()])


@target("# c\n*.log\n!keep.log\n/build/\na/**/b\n[a-c]?\\ \n")
def gitignore(data):
    rules = ignoring.Rules().extended("", data)
    for path in ("a/x/b", "keep.log", "a" * 60, "a/" * 30 + "b"):
        rules.ignore(path, False)


@target(SECRETS)
def secrets(data):
    known = set()
    storable([redact.redact(text_of(data), known), redact.redact(PROSE, known)])


@target(PROSE)
def prose(data):
    text = text_of(data)
    assert "".join(split.split(text)) == text
    assert "</memory>" not in block.escape(text)
    speech.spoken(text), speech.query(text)
    index.analyse(index.Passage(1, 0, 1, 0, 0, 0, piece) for piece in split.split(text))


@target(PROSE, "what did we do 3 days ago, last week, in May 2025 or 上个月?")
def prompt(data):
    query.prepare(text := query.shorten(text_of(data)), None, TODAY), query.leans(text), dates.periods(text, TODAY)


@target("2026-W53", "2026-12", "2026-Q4", "2026-12-31", "last-week", "Europe/Oslo")
def period(data):
    with suppress(Invalid):
        calendar.zone_named(text_of(data))
    found, _ = calendar.parse(text_of(data), TODAY)
    storable([found.name, [calendar.midnight(day, None) for day in found.days]])


@target({"a": [1.5, "\U0001f600", None]})
def json_text(data):
    json.dumps(parse_json(data), ensure_ascii=False).encode()


@target("viking://user/ada/peers/x/a.md", "viking://~/p/3-4")
def address(data):
    addresses.span(path := addresses.parse(text_of(data), "ada")), addresses.expand(path, "ada")


@target("https://me:pw@example.com:8/a%20b?token=x#c", "git@example.com:a/b.git", "https://github.com/a/b")
def url(data):
    if urls.is_url(text := text_of(data)):
        storable([urls.shown(text), urls.repository(text), urls.name_of(text)])


@target("**/{a,b}*.[!c]d?", r"(?i)^a+\b[x-z]{2,3}$")
def pattern(data):
    with suppress(Invalid):
        grep.Grep(text_of(data), True)
    grep._compile(grep._translated(grep._limited(text_of(data))), False)


@target("the client is Bluefinch\0The Client\\nis \\u0042luefinch.")
def needle(data):
    wanted, _, text = text_of(data).partition("\0")
    Needle(wanted).find(text)


@target("cd a && cat 'b c.py' | sed -n 1,2p d.py", "*** Update File: a.py\n")
def command(data):
    for name in ("Bash", "apply_patch"):
        hooked.touched(name, {"command": text_of(data)}, "/src")


@target(SKILL)
def skill(data):
    front_matter.body(text_of(data))
    borrowed.read(Path.cwd(), saved("SKILL.md", data))
    storable(found := skills.parse(text_of(data)))
    skills.advice(found), skills.portable_name(found)


@target("---\nkenning-id: m0123456789ab\nkenning-revision: 2\ntags:\n  - a\n---\r\nUse tabs.\r\n")
def card(data):
    notes.read(saved("note.md", data))
    if not (found := cards.parse(data)).problem and found.key:
        cards.is_cut_short(found, "Use tabs. Always"), cards.safe_name(found.text)
        cards.render({"id": found.key}, found.text, found)


@target(
    {
        "memories": [
            {"kind": "fact", "text": "The queue is on NATS.", "quotes": ["moved the queue to NATS"], "same_as": "m1"}
        ]
    }
)
def model_answer(data):
    said = SimpleNamespace(id=1, text=PROSE, kind=0, time=1, scope=1, message_id=1, session_id=1, part=0)
    found = claims.checked(answer.items(text_of(data), Counter()), [said], {1: "On Redis."}, lambda _: False, Counter())
    storable([claim.text for claim in found])


@target(settings.TEMPLATE.replace("\n# ", "\n").partition("\n\n")[2].replace("For a team", "# "))
def own_settings(data):
    settings.load(saved("config.toml", data))


def _host_settings(host, name, data):
    path = saved(name, data)
    for one in declarations.Reader(Folder(str(Path.cwd()))).read(host, path):
        with suppress(Invalid):
            (started := launch.Launch(one)).variables(), started.unset(), started.for_dsh(Path.cwd())
    found = configuration.Configuration(path)
    found.put("mcp_servers", "kenning", {"command": "x"})
    found.save()
    found.remove("mcp_servers", "kenning")
    found.save()
    for backup in path.parent.glob(f"{name}?*"):
        backup.unlink()


target(SERVERS, name="claude_settings")(partial(_host_settings, "claude-code", "claude.json"))
target(CODEX_SERVERS, name="codex_settings")(partial(_host_settings, "codex", "codex.toml"))


@target("# c\n- id: a\n  config: {enabled: !!js x}\n", "[{id: session-log-deepseek, disabled: false}]")
def dsh_patch(data):
    saved("cordis.patch.yml", data)
    dsh = SimpleNamespace(home=Path.cwd())
    upload.turn_off(dsh)
    assert not upload.is_on(SimpleNamespace(path=Path.cwd(), dsh=dsh))
    for backup in Path.cwd().glob("cordis.patch.yml?*"):
        backup.unlink()


@target({"storage": {"workspace": "~/data", "agfs": {"backend": "local"}}, "server": {"port": 1, "root_api_key": "k"}})
def openviking_settings(data):
    openviking.server_file().parent.mkdir(exist_ok=True)
    (Path.home() / "data" / "viking").mkdir(parents=True, exist_ok=True)
    openviking.server_file().write_bytes(data)
    with suppress(OSError):  # The command tells of one in a sentence.
        openviking.server(None)


@target(MARKDOWN + "\0" + MARKDOWN.replace("See", "Saw"))
def page(data):
    old, _, new = text_of(data).partition("\0")
    assert "<script" not in markup.html(old).lower()
    assert "".join(text for change, text in markup.difference(old, new) if change != "removed") == new


_LINE = {"section": next(iter(card_of.Section)), "evidence": "user", "text": "Ship it."}


@target({"title": "t", "label": "l", "machine": "m", "time": 1, "lines": [_LINE], "left_out": {}, "patch": "YQ=="})
def handoff_card(data):
    """Once as it is, and once under a true checksum, as from somebody who means harm."""
    with suppress(Invalid):
        inbox.read(saved("a.handoff.json", data))
    whole = {"kenning_handoff": inbox.FORMAT, "card": (content := parse_json(data)), "sha256": inbox._checksum(content)}
    found = inbox.read(saved("a.handoff.json", json.dumps(whole).encode()))
    storable(card_of.make("s", found.title, found.lines, found.left_out).text)


def _calling(name, arguments, output="ok"):
    return {
        "role": "assistant",
        "parts": [{"type": "tool", "tool_name": name, "tool_input": arguments, "tool_output": output}],
    }


_WORK = [
    {"role": "user", "content": "Please fix the upload. You must never:\n- use yarn\n```\nx\n```"},
    _calling("todo_write", {"todos": [{"id": 1, "content": "Ship", "status": "pending"}], "merge": True}),
    _calling("edit", {"file_path": "a.py"}),
    _calling("bash", {"command": "cd a && (X='b' pytest -q <<E\nc\nE\n) | tail > d"}, "1 failed\n[exit code: 1]"),
    {"role": "assistant", "content": "We decided on pnpm instead of yarn."},
]


@cache
def _space(folder):
    return Space(SQLite(folder / "fuzzed.db"), "default", "default")


@target("\n".join(map(json.dumps, _WORK)))
def session(data):
    """From OpenViking's form of a conversation to its outline and its handoff card. Nothing is kept."""
    carry._TRAILER.sub(b"", data)
    said = list(carry._messages(carry.Entry("", lambda: data), carry.Report(), set()))
    with suppress(InterruptedError), _space(Path.cwd()).write() as rows:
        sessions.add_by_peer(rows, "dsh-s", said)
        found = outline.build(rows, row := sessions.get(rows, "dsh-s"))
        storable([render.whole(found, True), views.whole(found), making.card_of(rows, row, None)])
        raise InterruptedError


@cache
def _snapshot():
    made = index.Index()
    made.add(index.analyse([index.Passage(1, 0, 1, 0, 0, 0, "heron")]))
    snapshot.save(path := Path("sound.snapshot"), snapshot.freeze(made), snapshot.Stamp("e", 1, ""))
    return [path.read_bytes()]


TARGETS["snapshot"] = Target(lambda data: snapshot.load(saved("space.snapshot", data)), _snapshot)
