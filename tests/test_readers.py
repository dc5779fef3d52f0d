"""What every reader must do."""

import itertools
import json
import os
import random
import shutil
import sqlite3
import tracemalloc
from collections import Counter
from contextlib import closing
from dataclasses import dataclass, replace

import logs
import pytest
import zstandard
from fuzzing.damage import fields
from hypothesis import given, settings
from hypothesis import strategies as st
from logs import FEBRUARY, FORMATS, NOT_SPEECH, Step, assistant, tool, user

from kenning.errors import Invalid, NotFound, Unavailable
from kenning.hosts import registry
from kenning.hosts.reading import lines, places
from kenning.text.speech import PREAMBLE


def formats(*kinds, without=()):
    chosen = {name: one for name, one in FORMATS.items() if issubclass(one, kinds) and name not in without}
    return pytest.mark.parametrize("kind", chosen.values(), ids=chosen)


every, every_log, every_database = formats(logs.Log), formats(logs.Lines), formats(logs.Rows)
_ids = itertools.count()


@pytest.fixture(autouse=True)
def default_places(monkeypatch):
    for name in (*logs.VARIABLES, "APPDATA"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def clock(monkeypatch):
    """It starts before anything is said, so nothing counts as abandoned until it is moved."""
    time = [FEBRUARY]
    monkeypatch.setattr(places, "now", lambda: time[0])
    return time


@dataclass
class Reading:
    batches: list

    def __post_init__(self):
        self.conversations = [batch.conversation for batch in self.batches if batch.conversation]
        self.messages = [message for conversation in self.conversations for message in conversation.messages]
        self.said = [message.text or message.tools[0].name for message in self.messages]
        self.keys = [message.key for message in self.messages]
        self.skipped = dict(sum((batch.skipped for batch in self.batches), Counter()))
        self.cursor = json.loads(json.dumps(self.batches[-1].cursor))
        self.restarted = self.batches[0].restarted


def read(log, after=None):
    source = registry.host(log.host).source(log.path)
    return Reading(list(registry.read(source, after and after.cursor)))


def talk():
    return [
        user("Use pnpm，不用 yarn"),
        tool("bash", {"command": "zebra"}, "okapi"),
        assistant("Noted."),
        user("Again"),
    ]


SAID = ["Use pnpm，不用 yarn", "bash", "Noted.", "Again"]


def tree(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@every
def test_a_session_is_found_and_read_and_nothing_is_touched(kind, tmp_path):
    log = kind("ses_1").add(*talk(), tool("edit", {"filePath": "a.py"}, "no such file", failed=True))
    before = tree(tmp_path)
    found = registry.discover()
    assert ([(source.host, source.path) for source in found.sources], found.problems) == ([(log.host, log.path)], [])
    reading = read(log)
    (conversation,) = reading.conversations
    assert (conversation.name, conversation.parent) == (log.name, None)
    assert conversation.cwd == ("/src/shop" if log.has_cwd else None)
    assert [message.role for message in reading.messages] == ["user", "tool", "assistant", "user", "tool"]
    assert (reading.said, reading.skipped) == ([*SAID, "edit"], {})
    worked, failed = (call for message in reading.messages for call in message.tools)
    assert (worked.input, failed.input) == ({"command": "zebra"}, {"file_path": "a.py"})
    if log.has_results:
        assert (worked.output, worked.status, failed.status) == ("okapi", "completed", "error")
        assert failed.output.endswith("no such file")
    assert not any(word in json.dumps(reading.cursor) for word in ("pnpm", "zebra", "okapi", "Noted", "A title"))
    assert tree(tmp_path) == before


@every
def test_memory_does_not_feed_on_itself(kind):
    recalled = f"<memory>\n{PREAMBLE}\nuser: Lint with just tidy\n</memory>"
    own = [tool(name, {"query": "lint"}, "just tidy") for name in ("memory_search", "mcp__kenning__memory_read")]
    steps = [Step(what, "Lint with just tidy") for what in NOT_SPEECH]
    reading = read(kind("ses_1").add(*steps, user(f"{recalled}\nFix the build"), *own, assistant("Fixed.")))
    assert (reading.said, reading.skipped) == (["Fix the build", "Fixed."], {})


@formats(logs.Log, without=["pi"])
def test_a_subagents_brief_is_not_the_users(kind):
    log = kind("ses_2", parent="ses_1", subagent=True).add(user("Answer in JSON only"), assistant("{}"))
    assert [source.path for source in registry.discover().sources] == [log.path]
    reading = read(log)
    assert reading.said == ["{}"]
    assert [(one.name, one.parent) for one in reading.conversations] == [(log.name, f"{log.prefix}-ses_1")]


@every
def test_a_message_has_its_own_time_or_none(kind):
    log = kind("ses_1").add(user("We rotated the certificate yesterday", FEBRUARY + 123))
    os.utime(log.path, (1_790_000_000, 1_790_000_000))
    reading = read(log)
    assert reading.messages[0].time == (FEBRUARY + 123 if log.timed else None)
    assert log.timed or reading.conversations[0].time == 1_790_000_000_000


@every
def test_only_new_turns_are_read_and_words_said_twice_are_two_messages(kind):
    log = kind("ses_1").add(*talk())
    first, stamp = read(log), registry.discover().sources[0].stamp
    assert (read(log, first).said, registry.discover().sources[0].stamp) == ([], stamp)
    log.add(*talk())
    second = read(log, first)
    assert (second.said, second.restarted) == (SAID, False)
    assert registry.discover().sources[0].stamp != stamp
    assert first.keys + second.keys == read(log).keys
    assert len(set(first.keys + second.keys)) == 8


@every
def test_a_renamed_copy_is_recognised_and_has_the_same_keys(kind, tmp_path):
    log = kind("ses_1").add(*talk())
    if kind is logs.OpenCodeFiles:
        copy = shutil.copytree(log.storage, tmp_path / "backup")
    else:
        copy = shutil.copy(log.path, tmp_path / "old notes #1?.bak")
    found = registry.identify(copy)
    assert ([source.host for source in found.sources], found.problems) == ([log.host], [])
    assert Reading(list(registry.read(found.sources[0]))).keys == read(log).keys


@every
def test_a_fork_repeats_its_parents_keys_and_no_others(kind):
    steps = [*talk()[:3], *talk()]
    parent = read(kind("ses_1").add(*steps))
    fork = kind("ses_2", parent="ses_1").add(*steps[:3], user("Try bun"), assistant("Trying."))
    own = [message for one in read(fork).conversations if one.name == fork.name for message in one.messages]
    assert [message.key for message in own[:3]] == parent.keys[:3]
    assert [message.text for message in own if message.key not in parent.keys] == ["Try bun", "Trying."]


@every
def test_two_sessions_that_say_the_same_later_on_share_no_key(kind):
    kind("ses_1").add(user("One"), assistant("Done."))
    kind("ses_2").add(user("Two"), assistant("Done."))
    keys = [key for source in registry.discover().sources for key in Reading(list(registry.read(source))).keys]
    assert len(set(keys)) == 4


@every
def test_a_bad_or_unknown_record_is_counted_and_loses_nothing_else(kind):
    reading = read(kind("ses_1").add(user("Before"), Step("bad"), Step("unknown"), assistant("After")))
    assert (reading.said, reading.skipped) == (["Before", "After"], {"bad record": 1, "unknown type hologram": 1})


@every
def test_a_rewritten_source_is_read_again(kind):
    log = kind("ses_1").add(*talk())
    first = read(log)
    log.clear()
    again = read(log.add(user("Start over"), *talk(), assistant("Longer than before.")), first)
    assert (again.said, again.restarted) == (["Start over", *SAID, "Longer than before."], True)
    log.clear()
    assert read(log.add(user("Short")), again).said == ["Short"]


@every
def test_batches_are_bounded_and_each_cursor_resumes(kind):
    log = kind("ses_1").add(*((user, assistant)[n % 2](f"Line {n}") for n in range(1100)))
    whole = read(log)
    assert [len(one.messages) for one in whole.conversations] == [500, 500, 100]
    assert 0 < whole.batches[0].progress <= whole.batches[1].progress <= whole.batches[2].progress == 1
    assert read(log, Reading(whole.batches[:1])).messages == whole.messages[500:]


@every
def test_a_20_mb_record_is_read(kind):
    reading = read(kind("ses_1").add(user("Before"), assistant("x" * 20_000_000), user("After")))
    assert (list(map(len, reading.said)), reading.skipped) == ([6, 20_000_000, 5], {})


@every
def test_memory_does_not_grow_with_the_source(kind):
    log = kind("ses_1").add(*(assistant(f"{n} {'x' * 100_000}") for n in range(300)))
    tracemalloc.start()
    batches = registry.read(registry.host(log.host).source(log.path))
    count = sum(len(batch.conversation.messages) for batch in batches if batch.conversation)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 300
    assert peak < 20_000_000


@every
def test_a_byte_order_mark_crlf_and_blank_lines_change_nothing(kind):
    class Untidy(kind):
        def dump(self, record):
            return b"\xef\xbb\xbf" + super().dump(record) + b"\r\n \r\n\r"

    log = Untidy("ses_1").add(*talk())
    assert (read(log).said, read(log).skipped) == (SAID, {})
    assert [source.host for source in registry.identify(log.path).sources] == [log.host]


@every
@pytest.mark.parametrize("content", [b'{"era": "next"}\n', b"Dear diary", "{}\n".encode("utf-16") * 60])
def test_a_source_with_nothing_recognisable_is_an_error(kind, content):
    log = kind("ses_1").add(*talk())
    log.path.write_bytes(log.pack(content) if isinstance(log, logs.Lines) else content)
    with pytest.raises(Invalid, match=r"holds no record that Kenning knows|cannot be read as a SQLite database"):
        read(log)
    found = registry.identify(log.path)
    assert found.sources == []
    assert found.problems[0].startswith(f"{log.path} is no history")


@every
def test_a_source_that_is_gone_is_an_error(kind):
    with pytest.raises(NotFound, match="does not exist"):
        read(kind("ses_1"))


@every_log
def test_a_torn_last_line_waits(kind):
    log = kind("ses_1").add(user("First"))
    data = b"".join(log.lines(assistant("Second"), user("Third")))
    log.append(data[:30])
    first = read(log)
    assert (first.said, first.skipped) == (["First"], {"unfinished last line": 1})
    log.append(data[30:-1])
    second = read(log, first)
    assert (second.said, second.skipped, second.restarted) == (["Second", "Third"], {}, False)


@formats(logs.Lines, without=["cursor"])
def test_a_call_waits_for_its_result_while_the_talk_goes_on(kind):
    log = kind("ses_1").add(user("Build"))
    call, *result = log.lines(tool("bash", {"command": "zebra"}, "built"))
    log.append(call)
    first = read(log.add(user("Meanwhile")))
    assert first.said == ["Build", "Meanwhile"]
    assert "zebra" not in json.dumps(first.cursor)
    idle = read(log, first)
    log.append(b"".join(result))
    (message,) = read(log, idle).messages
    assert (message.tools[0].input, message.tools[0].output) == ({"command": "zebra"}, "built")


@every_log
def test_a_message_whose_text_has_moved_is_counted(kind):
    log = kind("ses_1").add(user("Before"))
    log.append(b"".join(log.lines(assistant("Moved"))).replace(b'"text": ', b'"words": '))
    assert (read(log).said, list(read(log).skipped)) == (["Before"], ["message with no text"])


@every_log
def test_a_line_past_the_limit_is_counted(kind, monkeypatch):
    monkeypatch.setattr(lines, "MAX_LINE", 300_000)
    log = kind("ses_1").add(user("Before"))
    log.append(b'{"text": "' + os.urandom(400_000).hex().encode() + b'"}\n')
    reading = read(log.add(user("After")))
    assert (reading.said, reading.skipped) == (["Before", "After"], {"line over 64 MB": 1})


@every_log
def test_any_log_may_be_packed_and_a_damaged_frame_loses_only_itself(kind):
    log = kind("ses_1")
    frames = [zstandard.compress(b"".join(log.lines(step))) for step in (user("Before"), user("After"))]
    log.path.parent.mkdir(parents=True, exist_ok=True)
    log.path.write_bytes(frames[0] + frames[1][:4] + b"\xff" * 40 + frames[1] + frames[1][:9])
    reading = read(log)
    assert (reading.said, reading.skipped) == (["Before", "After"], {"damaged zstd frame": 1})


@every_database
def test_a_locked_database_is_an_error(kind):
    log = kind("ses_1").add(*talk())
    with closing(log.connect()) as holder:
        holder.execute("BEGIN EXCLUSIVE")
        with pytest.raises(Unavailable, match="is locked by another program"):
            read(log)
    assert read(log).said == SAID


@every_database
def test_the_host_can_write_between_batches(kind):
    log = kind("ses_1").add(*(user(f"Line {n}") for n in range(600)))
    batches = registry.read(registry.host(log.host).source(log.path))
    first = next(batches)
    log.add(user("Meanwhile"))
    assert Reading([first, *batches]).said[-2:] == ["Line 599", "Meanwhile"]


@every_database
def test_an_unknown_schema_is_an_error(kind):
    log = kind("ses_1")
    log.path.parent.mkdir(parents=True)
    with closing(sqlite3.connect(log.path)) as connection:
        connection.execute("CREATE TABLE threads (id, blob)")
    with pytest.raises(Invalid, match=r"schema that Kenning does not know from \w+\. Its tables: threads\."):
        read(log)
    assert "Its tables: threads." in registry.identify(log.path).problems[0]


@every_database
def test_the_write_ahead_log_is_read_and_no_file_appears(kind, tmp_path):
    log = kind("ses_1").add(user("First"))
    with closing(log.connect()) as connection:
        connection.execute("PRAGMA journal_mode = WAL")
    first = read(log)
    assert list(log.path.parent.iterdir()) == [log.path]
    with closing(log.connect()):
        stamp = registry.discover().sources[0].stamp
        log.add(user("Second"))
        assert registry.discover().sources[0].stamp != stamp
        assert read(log, first).said == ["Second"]
        backup = shutil.copytree(log.path.parent, tmp_path / "backup", ignore=shutil.ignore_patterns("*-shm"))
    before = tree(backup)
    (source,) = registry.identify(backup).sources
    assert (Reading(list(registry.read(source))).said, tree(backup)) == (["First", "Second"], before)


@every_database
def test_rows_that_follow_an_undo_are_read(kind):
    log = kind("ses_1").add(*(user(f"Line {n}") for n in range(60)))
    first = read(log)
    with closing(log.connect()) as connection, connection:
        connection.execute(f"DELETE FROM {log.table} WHERE rowid > 57")
    second = read(log.add(user("Instead")), first)
    assert (second.said[-1], second.restarted) == ("Instead", False)
    assert len(second.said) < 25


@formats(logs.Rows, logs.OpenCodeFiles)
@pytest.mark.parametrize("abandoned", [False, True])
def test_a_row_is_not_read_half_written(kind, abandoned, clock):
    class Writing(kind):
        def dump(self, record):
            if "completed" in record.get("time", ()):
                del record["time"]["completed"]
            return super().dump(record | ({"status": "generating"} if "status" in record else {}))

    prompt, reply = user("Which port?"), assistant("It is 7443.")
    first = read(log := Writing("ses_1").add(prompt, replace(reply, text="It is 74")))
    assert (first.said, read(log, first).said) == (["Which port?"], [])
    if abandoned:
        stamp, clock[0] = registry.discover().sources[0].stamp, 2 * FEBRUARY
        assert registry.discover().sources[0].stamp != stamp
    else:
        kind("ses_1").add(reply)
    second = read(log, first)
    assert (second.said, read(log, second).said) == (["It is 74" if abandoned else "It is 7443."], [])


STEPS = st.lists(
    st.tuples(
        st.sampled_from(["user", "assistant", "tool", "user", "tool", "unknown", "bad", *NOT_SPEECH]),
        st.sampled_from(["yes", "好 😀", "a\nb\u2028c", ""]),
    ),
    max_size=10,
).map(lambda drawn: [user("Go"), *(Step(kind, text, name="bash") for kind, text in drawn)])


def fresh(kind):
    log = kind(f"ses_{next(_ids)}")
    if log.path.exists():
        log.path.unlink()
    return log


@every
@settings(max_examples=30)
@given(steps=STEPS, shares=st.lists(st.floats(0, 1), max_size=8))
def test_reading_in_steps_equals_reading_at_once(kind, clock, steps, shares):
    log, reading, messages = fresh(kind), None, []
    whole = log.pack(b"".join(log.lines(*steps))) if isinstance(log, logs.Lines) else steps
    cuts = sorted({0, len(whole), *(int(share * len(whole)) for share in shares)})
    for start, stop in itertools.pairwise(cuts):
        if isinstance(log, logs.Lines):
            log.path.parent.mkdir(parents=True, exist_ok=True)
            log.path.write_bytes(whole[:stop])
        else:
            log.add(*steps[start:stop])
        reading = read(log, reading)
        messages += reading.messages
    assert messages == read(log).messages
    assert len({message.key for message in messages}) == len(messages)


JUNK = [None, True, -1, 1.5, 10**30, "", "user", "\ud83d", "²", [], [[1]], [{}], {}, {"type": {}}, {"text": 1}]


@every
@settings(max_examples=60)
@given(chance=st.integers().map(random.Random))
def test_a_value_of_any_type_in_any_field_breaks_nothing(kind, chance):
    class Damaged(kind):
        def dump(self, record):
            record = inner = json.loads(json.dumps(record))
            *path, last = chance.choice(list(fields(record)))
            for name in path:
                inner = inner[name]
            inner[last] = chance.choice(JUNK)
            return json.dumps(record).encode()

    log = fresh(Damaged).add(*talk(), *(Step(what, "text") for what in NOT_SPEECH), tool("bash", {}, "no", True))
    assert not any("Error" in problem for problem in registry.identify(log.path).problems)
    try:
        reading = Reading(list(registry.host(log.host).batches(log.path, {})))
    except Invalid:
        return
    for one in reading.conversations:
        assert all(isinstance(value, str | None) for value in (one.name, one.parent, one.cwd, one.origin, one.title))
    for message in reading.messages:
        assert isinstance(message.time, int | None)
        texts = [message.text, message.key, *(t for c in message.tools for t in (c.id, c.name, c.output, c.status))]
        assert "".join(texts).encode()
