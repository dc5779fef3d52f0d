"""OpenViking's protocol."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

USER = "viking://user/default"
HELLO = {"role": "user", "content": "hello"}


def test_health_and_status(api):
    assert api.http.get("/health").json() == {
        "status": "ok",
        "healthy": True,
        "version": "0.2.0",
        "auth_mode": "api_key",
        "account_id": "default",
        "user_id": "default",
        "role": "admin",
    }
    assert api.http.get("/ready").json()["status"] == "ready"
    assert api.call("GET", "/system/status") == {"initialized": True, "user": "default"}


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"X-API-Key": ""}, 401),
        ({"X-API-Key": "wrong"}, 401),
        ({"Host": "rebound.example"}, 403),
        ({"Host": "127.0.0.1.rebound.example"}, 403),
        ({"Origin": "http://127.0.0.1:8000"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Origin": "http://127.0.0.1", "Sec-Fetch-Site": "same-origin"}, 200),
    ],
)
def test_the_guard(api, headers, status):
    assert api.http.get("/api/v1/sessions", headers=headers).status_code == status


def test_a_session_from_creation_to_deletion(api):
    assert api.call("POST", "/sessions", {"session_id": "s"})["uri"] == f"{USER}/sessions/s"
    assert api.refusal("POST", "/sessions", {"session_id": "s"})[:2] == (409, "ALREADY_EXISTS")
    assert api.call("POST", "/sessions/s/commit")["reason"] == "no_messages"
    assert api.say("s", "Staging listens on 7443.", "Noted.", "Thanks") == {
        "session_id": "s",
        "message_count": 3,
        "pending_tokens": 10,
        "added": 3,
    }
    assert api.call("POST", "/sessions/s/commit", {"keep_recent_count": 3})["reason"] == "all_within_keep_window"
    commit = api.call("POST", "/sessions/s/commit", {"keep_recent_count": 1})
    assert commit["archive_uri"] == f"{USER}/sessions/s/history/archive_001"
    assert api.call("GET", "/tasks", resource_id="s") == [api.call("GET", f"/tasks/{commit['task_id']}")]

    session = api.call("GET", "/sessions/s")
    assert [session[name] for name in ("message_count", "total_message_count", "commit_count", "pending_tokens")] == [
        1,
        3,
        1,
        0,
    ]
    assert [m["parts"][0]["text"] for m in api.call("GET", "/sessions/s/context")["messages"]] == ["Thanks"]
    archived = api.call("GET", "/sessions/s/archives/archive_001")["messages"]
    lines = api.call("GET", "/content/read", uri=f"{commit['archive_uri']}/messages.jsonl").splitlines()
    assert list(map(json.loads, lines)) == archived
    assert [message["role"] for message in archived] == ["user", "assistant"]
    listed = api.call("GET", "/fs/ls", uri="viking://~/sessions/s", recursive=True)
    assert [entry["rel_path"] for entry in listed] == [
        "history",
        "history/archive_001",
        "history/archive_001/messages.jsonl",
        "messages.jsonl",
    ]

    api.call("DELETE", "/sessions/s")
    assert (api.call("GET", "/sessions"), api.find("staging")) == ([], [])
    assert api.refusal("GET", "/sessions/s")[:2] == (404, "NOT_FOUND")


def test_a_message_with_a_time_is_stored_once_and_one_without_each_time(api):
    assert [api.say("s", "hello", at="2026-03-04T10:00:00Z")["added"] for _ in range(2)] == [1, 0]
    assert [api.say("s", "hello")["added"] for _ in range(2)] == [1, 1]


def test_a_tool_call_is_indexed_by_its_outcome_and_kept_with_its_output(api):
    call = {
        "type": "tool",
        "tool_id": "1",
        "tool_name": "bash",
        "tool_input": {"command": "make zeppelin"},
        "tool_status": "error",
    }
    output = "no rule for target\n" + "filler " * 100 + "helium " + "x" * 50_000
    api.call("POST", "/sessions/s/messages", {"role": "assistant", "parts": [call | {"tool_output": output}]})
    assert api.find("zeppelin")[0].startswith("bash make zeppelin → failed: no rule for target")
    assert api.find("helium") == []
    kept = api.call("GET", "/sessions/s/context")["messages"][0]["parts"][0]
    assert kept == call | {"tool_output": f"{output[:18_970]}\n[cut from 50,726 characters]\n{output[-1000:]}"}


def test_only_people_and_the_assistant_speak(api):
    api.call("POST", "/sessions/s/messages", {"role": "system", "content": "zeppelin"})
    assert api.find("zeppelin") == []


def test_files(api):
    root = "viking://resources/notes"
    api.call("POST", "/fs/mkdir", {"uri": root})
    assert api.refusal("POST", "/fs/mkdir", {"uri": root})[:2] == (409, "CONFLICT")
    api.write(f"{root}/a.md", "one\nzeppelin\n", mode="create")
    api.write(f"{root}/a.md", "three\n", mode="append")
    assert api.refusal("POST", "/content/write", {"uri": f"{root}/a.md", "content": "x", "mode": "create"})[0] == 409
    assert api.call("GET", "/content/read", uri=f"{root}/a.md", offset=1, limit=1) == "zeppelin\n"
    assert api.call("POST", "/search/find", {"query": "zeppelin"})["resources"][0]["uri"] == f"{root}/a.md"
    writes = [{"uri": f"{root}/a.md", "content": "blimp"}, {"uri": f"{root}/deep/b.md", "content": "b"}]
    done = api.call("POST", "/content/batch-write", {"root_uri": root, "operations": writes})
    assert (done["created"], done["updated"]) == ([f"{root}/deep/b.md"], [f"{root}/a.md"])
    assert (api.find("zeppelin"), api.find("blimp")) == ([], ["blimp"])
    page = api.send("GET", "/fs/ls", uri=root, limit=1, output="original").json()
    assert (page["result"][0]["name"], page["result"][0]["size"], page["has_more"]) == ("a.md", 5, True)
    assert api.refusal("DELETE", "/fs", uri=root)[0] == 400
    assert api.call("DELETE", "/fs", uri=root, recursive=True)["estimated_deleted_count"] == 4
    assert api.call("GET", "/fs/ls", uri="viking://resources") == []


@pytest.mark.parametrize("paths", [("a.md", "a.md/b.md"), ("a.md/b.md", "a.md"), ("a.md", "../b.md")])
def test_a_batch_is_written_whole_or_not_at_all(api, paths):
    writes = [{"uri": f"viking://resources/{path}", "content": "x"} for path in paths]
    assert api.refusal("POST", "/content/batch-write", {"root_uri": "viking://resources", "operations": writes})[0] in (
        400,
        403,
    )
    assert api.call("GET", "/fs/ls", uri="viking://resources") == []


@pytest.mark.parametrize("text", ["one\ntwo\nthree\n", "\ufeffone\r\ntwo\r\nthree"])
def test_grep(api, text):
    api.write("viking://resources/a.md", text)
    api.write("viking://resources/sub/b.md", "one two")

    def grep(pattern, **more):
        found = api.call("POST", "/search/grep", {"uri": "viking://resources", "pattern": pattern, **more})
        return [
            (match["uri"].removeprefix("viking://resources/"), match["line"], match["content"])
            for match in found["matches"]
        ]

    assert grep("^one$") == grep(r"\Aone\z") == [("a.md", 1, "one")]
    assert grep("T[WH]", case_insensitive=True, exclude_uri="viking://resources/sub") == [
        ("a.md", 2, "two"),
        ("a.md", 3, "three"),
    ]
    assert grep(r"one\stwo") == grep("one", uri="viking://resources/sub/b.md") == [("sub/b.md", 1, "one two")]
    api.write("viking://resources/a.md", "a" * 100_000 + "!")
    assert grep("^(a+)+$") == []
    assert grep("three") == []


def test_a_resource_keeps_its_text_but_its_secrets_are_not_indexed(api):
    api.write("viking://resources/a.md", "zeppelin password=hunter22")
    api.write("viking://~/memories/a.md", "blimp password=hunter22")
    assert api.call("GET", "/content/read", uri="viking://resources/a.md") == "zeppelin password=hunter22"
    assert api.call("GET", "/content/read", uri="viking://~/memories/a.md") == "blimp password=[redacted]"
    assert "hunter22" not in api.block("zeppelin password") + "".join(api.find("zeppelin"))


@pytest.mark.parametrize(
    ("narrowing", "expected"),
    [
        ({}, "abcd"),
        ({"bogus": 1}, "abcd"),
        ({"target_uri": "viking://~/sessions/old"}, "a"),
        ({"target_uri": ["viking://~/peers/p/memories", "viking://resources"]}, "bd"),
        ({"target_uri": "viking://resources/nope"}, ""),
        ({"context_type": "resource"}, "d"),
        ({"tags": ["team=core"]}, "c"),
        ({"until": "2020-01-01"}, "a"),
        ({"since": "7d"}, "bcd"),
        ({"level": 0}, ""),
    ],
)
def test_narrowing_a_find(api, narrowing, expected):
    api.say("old", "zeppelin 1a", at="2020-01-01T10:00:00Z")
    api.say("new", "zeppelin 1b", peer="p")
    api.write("viking://~/memories/c.md", "zeppelin 1c", tags=["team=core"])
    api.write("viking://resources/d.md", "zeppelin 1d")
    assert "".join(sorted(text[-1] for text in api.find("zeppelin", **narrowing))) == expected
    assert api.call("POST", "/search/search", {"query": "zeppelin", **narrowing})["total"] == len(expected)


def test_only_explicit_quotas_are_caps(api):
    for number in range(3):
        api.say(f"s{number}", f"zeppelin {number}")
    assert [
        len(api.context("zeppelin", **more)["entries"])
        for more in ({}, {"quotas": {"events": 2}}, {"quotas": {"skills": 1}})
    ] == [3, 2, 0]
    assert "zeppelin 1" not in api.block("zeppelin", exclude_uris=["viking://~/sessions/s1"])


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "cause"),
    [
        ("POST", "/sessions/s/messages", {"role": "user"}, 400, "content or parts"),
        ("POST", "/sessions/s/messages", HELLO | {"peer_id": "a/b"}, 400, "peer_id"),
        ("POST", "/sessions/s/messages", HELLO | {"created_at": "Tuesday"}, 400, "created_at"),
        ("POST", "/sessions/s/messages", HELLO | {"created_at": "0001-01-01T00:00:00+14:00"}, 400, "1970"),
        (
            "POST",
            "/sessions/s/messages",
            {"role": "user", "parts": [{"type": "text", "text": 5}]},
            400,
            "must be a string",
        ),
        ("POST", "/sessions/s/messages", {"role": "user", "content": "x" * (2**22 + 1)}, 400, "4,194,304 characters"),
        ("POST", "/sessions/s/messages/batch", {"messages": [HELLO] * 101}, 400, "at most 100"),
        ("POST", "/sessions/s/messages/batch", {"messages": [HELLO, {}]}, 400, "messages.1.role"),
        ("POST", "/sessions", {"session_id": "../x"}, 400, "session id"),
        ("POST", "/sessions/nope/commit", {}, 404, "nope"),
        ("POST", "/search/find", {"query": " "}, 400, "empty"),
        ("POST", "/search/find", [], 400, "body"),
        ("POST", "/search/find", {"query": "x", "target_uri": "/etc"}, 400, "viking://"),
        ("POST", "/search/search", {"query": "x", "max_tokens": 100}, 400, "max_tokens"),
        ("POST", "/search/search", {"query": "x", "mode": "context", "quotas": {"bogus": 1}}, 400, "quotas"),
        ("POST", "/search/grep", {"uri": "viking://resources", "pattern": "("}, 400, "regular expression"),
        ("POST", "/content/write", {"uri": "viking://~/sessions/s/x.md", "content": "x"}, 400, "cannot be written"),
        ("POST", "/content/write", {"uri": "viking://resources/../x", "content": "x"}, 403, ".."),
        ("POST", "/content/write", {"uri": "viking://resources/" + "a/" * 70, "content": "x"}, 400, "64 levels"),
        ("GET", "/content/read", None, 400, "uri"),
        ("GET", "/acl", None, 404, "does not serve"),
        ("PUT", "/sessions", None, 405, "does not serve"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_requests_name_their_cause_and_store_nothing(api, method, path, body, status, cause):
    got, _, message = api.refusal(method, path, body)
    assert got == status
    assert cause in message
    assert api.call("GET", "/sessions") == []


@pytest.mark.parametrize(
    ("content", "status"),
    [(b"{", 400), (b"\xff", 400), (b"[" * 100_000, 400), ([b" " * 2**20] * 65, 413)],
    ids="abcd",
)
def test_bad_bodies(api, content, status):
    assert api.http.post("/api/v1/search/find", content=content).status_code == status


FIELDS = """query uri content role parts messages limit mode session_id target_uri since created_at peer_id text folder
    path context host header events id type data tags operations root_uri pattern arguments born seq time
    tool_input level"""
LEAVES = st.none() | st.booleans() | st.integers() | st.just(10**30) | st.floats() | st.text(max_size=5)
KNOWN = st.sampled_from(
    ["dsh", "user", "context", "tool", "user/message", "viking://~/memories/a", "viking://~/p/1-2", "viking://"]
)
VALUES = st.recursive(
    LEAVES | KNOWN,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(FIELDS.split()), inner, max_size=4),
    max_leaves=8,
)
SOUND = {
    "/sessions/s/messages": HELLO,
    "/search/search": {"query": "hello"},
    "/search/grep": {"uri": "viking://", "pattern": "h"},
    "/content/write": {"uri": "viking://resources/a", "content": "x"},
    "/kenning/remember": {"text": "x"},
    "/kenning/forget": {"uri": "viking://~/p/9"},
    "/kenning/capture": {"host": "dsh", "header": {"id": "s"}, "events": []},
    "/kenning/step": {"prompt": "hello", "context": {"host": "dsh"}},
    "/kenning/tools/memory_read": {"arguments": {"uri": "viking://~/p/1"}, "context": {"host": "dsh"}},
}


@settings(max_examples=400)
@given(path=st.sampled_from(list(SOUND)), changes=st.dictionaries(st.sampled_from(FIELDS.split()), VALUES, max_size=5))
def test_no_body_is_a_server_error(api, path, changes):
    assert api.send("POST", path, SOUND[path] | changes).status_code < 500
