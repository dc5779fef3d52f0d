import json
import os
import random

import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st
from support import Api, dsh_event, dsh_tool_events, files_holding

from kenning import folders
from kenning.hosts.dsh import log

EVENTS = [
    dsh_event(0, "user", "Before Kenning was installed.", "m0", time_ms=1000),
    dsh_event(1, "user", "Staging listens on 7443.", "m1", time_ms=2000),
    dsh_event(2, "user", "Rules file.", "m2", kind="agent-instructions"),
    *dsh_tool_events(3, "bash", {"command": "make"}, "no rule\n[exit code: 2]"),
    dsh_event(5, "assistant", "Noted.", "m5", time_ms=3000),
]
LINES = [json.dumps(record).encode() + b"\n" for record in ({"type": "session", "id": "s"}, *EVENTS)]
PACKED = b"".join(map(zstandard.compress, LINES))


def leave_slip(home, folder, path, seqs, age=0):
    home.pending.mkdir(exist_ok=True)
    slip = {
        "host": "dsh",
        "header": {"id": "s"},
        "folder": vars(folders.inspect(folder)),
        "log": str(path),
        "seqs": seqs,
    }
    (file := home.pending / f"{seqs[0]}.json").write_text(json.dumps(slip))
    os.utime(file, (file.stat().st_mtime - age,) * 2)


def said(api):
    return [
        part.get("text") or part["tool_status"]
        for m in api.call("GET", "/sessions/dsh-s/context")["messages"]
        for part in m["parts"]
    ]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("log.jsonl.zstd", PACKED),
        ("log.jsonl.zstd", PACKED + zstandard.compress(LINES[1])[:-9]),
        ("log.jsonl.zstd", PACKED + b"garbage" * 9),
        ("log.jsonl", b"".join(LINES)),
        ("log.jsonl", b"\xef\xbb\xbf" + b"\r\n".join(LINES[:2]) + b"\xff{bad\n[1]\n" + b"".join(LINES[2:]) + b'{"torn'),
    ],
    ids=["frames", "torn frame", "garbage after", "plain", "untidy"],
)
def test_missed_turns_are_read_from_the_log_at_the_next_start(home, tmp_path, name, content):
    (path := tmp_path / name).write_bytes(content)
    leave_slip(home, tmp_path, path, [1, 2])
    leave_slip(home, tmp_path, path, [3, 4, 5])
    with Api(home) as api:
        assert "7443" in api.step(tmp_path, "staging")["recall"]
        assert said(api) == ["Staging listens on 7443.", "Noted.", "error"]
        assert api.own("capture", tmp_path, host="dsh", header={"id": "s"}, events=EVENTS[1:]) == {"added": 0}
    assert list(home.pending.iterdir()) == []
    assert path.read_bytes() == content


def test_a_slip_waits_for_its_log_to_be_written(api, home, tmp_path):
    (path := tmp_path / "log.jsonl").write_bytes(b"".join(LINES[:3]))
    leave_slip(home, tmp_path, path, [1, 5])
    assert api.own("status")["backlog"] == 1
    path.write_bytes(b"".join(LINES))
    assert api.own("status")["backlog"] == 0
    assert said(api) == ["Staging listens on 7443.", "Noted."]


def test_a_gap_that_cannot_be_filled_is_reported(api, home, tmp_path):
    leave_slip(home, tmp_path, tmp_path / "deleted.jsonl", [1], age=3600)
    status = api.own("status")
    assert (status["backlog"], [(gap["session"], gap["reason"]) for gap in status["gaps"]]) == (
        0,
        [("s", "its log is gone")],
    )


def test_what_was_forgotten_is_in_no_file_and_no_replay_brings_it_back(either, home, tmp_path):
    api = either
    api.converse(tmp_path, "s", "The client is Bluefinch. " * 200, "Noted.")
    for number in range(11):
        api.say(f"filler{number}", *(f"Filler line {number} {line}" for line in range(100)))
    api.settle()
    api.memory.indexer.save()
    assert list(home.snapshots.iterdir())
    assert api.own("forget", uri="viking://~/p/2")["messages"] == 1
    assert (files_holding(home.path, "Bluefinch"), list(home.snapshots.iterdir())) == ([], [])
    assert api.converse(tmp_path, "s", "The client is Bluefinch. " * 200, "Noted.") == 0
    assert not any("Bluefinch" in text for text in api.find("Bluefinch"))
    assert said(api) == ["Noted."]


def test_a_subagents_brief_a_summary_and_our_own_tools_are_not_kept():
    summary = dsh_event(6, "assistant", "Summary", "m6") | {"surfaceOp": {"op": "replace"}}
    events = [*EVENTS, summary, *dsh_tool_events(7, "memory_search", {"query": "x"}, "recalled text")]
    conversation = log.READER.parse({"id": "child", "origin": "subagent", "parentSession": "s"}, events)
    assert (conversation.name, conversation.parent) == ("dsh-child", "dsh-s")
    assert [(message.role, message.text) for message in conversation.messages] == [
        ("tool", ""),
        ("assistant", "Noted."),
    ]


KEYS = st.sampled_from(
    ["data", "message", "content", "source", "kind", "type", "text", "id", "time", "callId", "arguments"]
)
JUNK = st.recursive(
    st.none() | st.integers() | st.sampled_from(["user", "text", "{"]),
    lambda inner: st.lists(inner) | st.dictionaries(KEYS, inner),
)


@given(st.lists(st.tuples(st.sampled_from(EVENTS), st.dictionaries(KEYS, JUNK, max_size=2)), max_size=6))
def test_damaged_records_lose_only_themselves(damaged):
    events = [event | damage for event, damage in damaged]
    assert log.READER.parse({"id": "s"}, [*events, EVENTS[1]]).messages[-1].text == "Staging listens on 7443."


def test_a_secret_is_struck_out_when_the_assistant_repeats_it(api, home, tmp_path):
    events = [
        dsh_event(0, "user", "The password is Corr3ctH0rse", "a"),
        dsh_event(1, "assistant", "Using `Corr3ctH0rse`.", "b"),
    ]
    for event in events:
        api.own("capture", tmp_path, host="dsh", header={"id": "s"}, events=[event])
    assert said(api) == ["The password is [redacted]", "Using `[redacted]`."]


def test_forgetting_leaves_no_copy_in_a_page_that_a_row_moved_out_of(api, home):
    chance = random.Random(4)
    for number in range(4):
        api.say(
            f"s{number}", *(f"zq{100 * number + line + 1}qz " * chance.choice([1, 3, 10, 40]) for line in range(100))
        )
        api.call("POST", f"/sessions/s{number}/commit")
    for id in chance.sample(range(1, 401), 200):
        api.own("forget", uri=f"viking://~/p/{id}")
        assert files_holding(home.path, f"zq{id}qz") == []
