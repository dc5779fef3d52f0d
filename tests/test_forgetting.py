"""Forgetting by address, text, session and project, and redacting."""

import json
import os
import random
import sqlite3
import subprocess
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest
from logs import FORMATS, assistant, tool, user
from samples import pdf
from support import ROOT_KEY, Api, files_holding, kenning

from kenning.home import LAUNCHER
from kenning.memory import memories, provisional, sessions
from kenning.memory.files import Content
from kenning.memory.forgetting.needles import Needle
from kenning.records import Message
from kenning.store import schema
from kenning.store.sqlite import SQLite

AT = "2026-03-04T10:00:00Z"
SECRET = "Tr0ub4dor-horse"
PATH = "~/memories/notes/the-client-is-bluefinch-0123abcd.md"


def column(api, table, name, **filters):
    with api.memory.space.read() as rows:
        return rows.column(table, name, "id", **filters)


def distil(api, text, passage, quote, action="add"):
    with api.memory.space.write() as rows:
        file = memories.write(rows, replace(Content.of(PATH, text), change=(action, 1)))
        version = rows.first(schema.versions, "id", "-id").id
        rows.add(schema.evidence, file_id=file.id, version_id=version, passage_id=passage, quote=quote)


def import_all(api):
    api.own("import")
    api.settle()


def nowhere(home, text):
    return files_holding(home.path, text) + files_holding(home.path, text.lower()) == []


@pytest.mark.parametrize(
    ("needle", "text", "found"),
    [
        ("client is Bluefinch", "The CLIENT\n  is\u00a0ｂｌｕｅfinch.", True),
        ("Café Noir", "cafe\u0301 noir", True),
        ("café noir", '{"at": "caf\\u00e9\\nnoir"}', True),
        ("蓝雀公司", "客户是蓝雀 公司", True),
        ("STRASSE", "Straße", True),
        ("Bluefinch", "Blue\u200bfinch", True),
        ("Anna", "the plan name", False),
        ("resume", "résumé", False),
        ("a.b.c.d", "axbxcxd", False),
    ],
)
def test_matching(needle, text, found):
    assert Needle(needle).is_in(text) is found


def test_a_text_goes_from_everything_that_holds_it(either, home):
    api = either
    log = FORMATS["claude-code"]("one").add(user("The client is Bluefinch."), assistant("Staging is on 7443."))
    log.add(tool("Bash", {"command": "ls"}, 'x "BLUEFINCH"'), tool("Write", {"content": {"a": ["bluefinch"]}}, "ok"))
    import_all(api)
    api.say("w", "Bluefinch pays late.", "Noted.", at=AT)
    api.own("remember", text="Bluefinch is the client", general=True)
    api.add("brief.pdf", pdf(["For Bluefinch"]), parent="viking://~/resources")
    api.write("viking://~/resources/bluefinch/plan.md", "A plan.")
    api.write("viking://~/resources/kept.md", "Herons wade.", tags=["client=Bluefinch", "kind=bird"])
    api.upload("waiting.md", "About Bluefinch")
    home.log.write_text("Bluefinch failed\nAnother line\n")
    with api.memory.space.write() as rows:
        rows.update(schema.sessions, {"title": "Bluefinch talk"})
    api.settle()
    preview = api.own("forget", text="BlueFinch", dry_run=True)
    assert "cc-one, user: The client is Bluefinch." in preview["excerpts"]
    assert api.find("Bluefinch")
    receipt = api.own("forget", text="BlueFinch")
    assert (receipt["messages"], receipt["files"]) == (preview["messages"], preview["files"]) == (4, 3)
    assert "Claude Code's own log of the conversation." in receipt["out_of_reach"]
    assert "bluefinch" not in json.dumps(receipt).lower()
    assert nowhere(home, "Bluefinch")
    log.path.with_name("older.jsonl").write_bytes(log.path.read_bytes())
    import_all(api)
    assert api.say("w", "Bluefinch pays late.", at=AT)["added"] == 0
    assert nowhere(home, "Bluefinch")
    assert column(api, schema.messages, "text") == ["Staging is on 7443.", "Noted."]
    assert column(api, schema.files, "tags", path="~/resources/kept.md") == [["kind=bird"]]
    assert home.log.read_text() == "Another line\n"
    assert api.say("w", "Bluefinch pays late.")["added"] == 1


def test_a_memory_falls_back_and_then_goes_with_its_evidence(api, home):
    api.say("s", "We have one client.", "Yes.", "They are in Oslo.")
    distil(api, "There is one client.", 1, "one client")
    distil(api, "There is one client, in Oslo.", 3, "in Oslo", "merge")
    assert "falls back" in api.tool(Path.home(), "memory_forget", uri="viking://~/p/3")
    assert api.read(f"viking://{PATH}") == "There is one client."
    assert column(api, schema.messages, "text") == ["We have one client.", "Yes."]
    assert column(api, schema.versions, "commit_id") == [1]
    assert nowhere(home, "Oslo")
    assert "There is one client." in api.find("one client")
    assert "--session s`" in api.own("forget", uri=f"viking://{PATH}", dry_run=True)["summary"]
    api.call("DELETE", "/sessions/s")
    assert column(api, schema.files, "path", is_dir=False) == []


def test_a_users_edit_stays_unless_it_holds_the_text(api, home):
    api.say("s", "The client is Bluefinch.")
    distil(api, "The client is Bluefinch.", 1, "Bluefinch")
    api.write(f"viking://{PATH}", "The client likes tea.")
    api.own("forget", text="bluefinch")
    assert column(api, schema.files, "text", is_dir=False) == ["The client likes tea."]
    assert column(api, schema.versions, "action") == ["add"]
    assert nowhere(home, "Bluefinch")
    assert api.own("forget", text="likes tea")["files"] == 1


def test_a_passage_of_a_document_says_that_all_of_it_goes(api):
    api.write("viking://~/resources/a.md", "# One\nHerons wade.\n# Two\nGulls do not.")
    for dry_run in (True, False):
        assert "whole document goes" in api.own("forget", uri="viking://~/p/1", dry_run=dry_run)["summary"]


def test_a_forgotten_stand_in_keeps_the_logs_record_out(api):
    words = "The client is Bluefinch."
    with api.memory.space.write() as rows:
        heard = Message("user", words, key=provisional.key("cc-one", "user", words))
        sessions.add(rows, sessions.ensure(rows, "cc-one"), [(None, heard)])
    api.own("forget", text="bluefinch")
    FORMATS["claude-code"]("one").add(user(words), assistant("Noted."))
    import_all(api)
    assert column(api, schema.messages, "text") == ["Noted."]


def test_a_project_goes_whole_and_can_begin_again(api, home, repository):
    shop, other = repository("bluefinch"), repository("other")
    FORMATS["claude-code"]("one", str(shop)).add(user("Herons wade."))
    import_all(api)
    api.own("remember", shop, text="Herons are grey")
    api.converse(other, "o", "Gulls cry.")
    receipt = api.own("forget", project="bluefinch")
    assert [receipt[name] for name in ("projects", "sessions", "messages", "files")] == [1, 1, 1, 1]
    FORMATS["claude-code"]("unread", str(shop)).add(user("Herons nest."))
    assert column(api, schema.projects, "name") == ["other"]
    assert "stay in the bookmark" in receipt["summary"]
    import_all(api)
    assert nowhere(home, "Herons")
    assert api.converse(shop, "new", "Terns dive.") == 1
    assert column(api, schema.messages, "text") == ["Gulls cry.", "Terns dive."]


def test_the_commands_preview_and_want_consent(repository):
    shop = repository("shop")
    for text in ("The client is Bluefinch", f"The door opens to {SECRET}"):
        kenning("remember", text, cwd=shop)
    refused = kenning("forget", "--text", "bluefinch", ok=False)
    assert "This would forget 1 note or file." in refused
    assert "Add --yes" in refused
    assert "nearly everything" in kenning("forget", "--text", "a e", "--yes", ok=False)
    assert "Name one thing" in kenning("forget", ok=False)
    assert "The client is Bluefinch" in kenning("forget", "--text", "bluefinch", "--dry-run", "--yes")
    assert json.loads(kenning("forget", "--text", "bluefinch", "--yes", "--json"))["files"] == 1
    told = kenning("redact", "-", input=SECRET, ok=False) + kenning("redact", "-", "--yes", input=f"{SECRET}\n")
    assert "Redacted 1 note or file, 1 version of a memory." in told
    assert "tr0ub4dor" not in told.lower()
    kenning("project", "off", cwd=shop)
    (shop / "docs").mkdir()
    assert "no project called" in kenning("forget", "--project", "docs", "--yes", cwd=shop, ok=False)
    assert "Forgot 1 project, 1 note or file" in kenning("forget", "--project", ".", "--yes", cwd=shop)
    assert "Memory is off" in kenning("remember", "Anything", cwd=shop, ok=False)


@pytest.mark.skipif(os.name == "nt", reason="needs a terminal")
@pytest.mark.parametrize(("answer", "outcome"), [(b"n\n", b"Nothing was changed."), (b"y\n", b"Forgot 1 note")])
def test_a_terminal_is_asked(answer, outcome):
    kenning("remember", "--general", "The client is Bluefinch")
    ours, theirs = os.openpty()
    os.write(ours, answer)
    subprocess.run([*LAUNCHER, "forget", "--text", "bluefinch"], stdin=theirs, stdout=theirs, check=True)
    shown = b""
    while outcome not in shown:
        shown += os.read(ours, 10_000)
    os.close(ours)
    os.close(theirs)
    assert b"This would forget 1 note" in shown


def test_copying_a_workspace_again_brings_nothing_back(api, home, tmp_path):
    def line(text):
        return json.dumps({"role": "user", "content": text, "created_at": AT}) + "\n"

    for name, text in {
        "sessions/a/messages.jsonl": line("The client is Bluefinch.") + line(f"Say {SECRET} twice."),
        "sessions/b/messages.jsonl": line("Herons wade."),
        "memories/preferences/client.md": "Bluefinch likes tea.",
        "resources/brief/a.md": f"Knock, and say {SECRET}.",
        "resources/gone/a.md": "Herons nest.",
        "resources/gone/.abstract.md": "Of Herons.",
    }.items():
        (path := tmp_path / "viking/default/user/default" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    api.own("workspace", path=str(tmp_path))
    api.settle()
    assert api.own("forget", text="bluefinch")["files"] == 1
    api.own("forget", session="b")
    api.own("forget", uri="viking://~/resources/gone", recursive=True)
    api.own("redact", secret=SECRET)
    api.own("workspace", path=str(tmp_path))
    api.settle()
    assert [word for word in ("Bluefinch", "Herons", SECRET) if not nowhere(home, word)] == []
    assert column(api, schema.messages, "text") == ["Say [redacted] twice."]
    assert column(api, schema.sessions, "name") == ["a"]


def test_a_secret_is_struck_out_and_the_rest_stays(either, home):
    api = either
    log = FORMATS["claude-code"]("one").add(user(f"The cellar opens to {SECRET} at night."))
    log.add(tool("Bash", {"command": "x" * 290 + SECRET}, f"said {SECRET}"))
    import_all(api)
    distil(api, f"The cellar opens to {SECRET}.", 1, f"opens to {SECRET}")
    api.own("remember", text=f"{SECRET} is the word", general=True)
    api.say("w", f"First {SECRET}.", "Second.", at=AT)
    api.add("wide.txt", f"Attic {SECRET} here".encode("utf-16"), to="viking://~/resources/wide")
    api.add("brief.pdf", pdf([f"Garage {SECRET}"]), parent="viking://~/resources")
    api.write(f"viking://~/resources/{SECRET}/a.md", "Shed.")
    api.settle()
    identities = column(api, schema.messages, "identity")
    for dry_run in (True, False):
        receipt = api.own("redact", secret=SECRET, dry_run=dry_run)
        assert (receipt["messages"], receipt["files"]) == (3, 5)
        assert "tr0ub4dor" not in json.dumps(receipt).lower()
    import_all(api)
    api.say("w", f"First {SECRET}.", at=AT)
    assert nowhere(home, SECRET[:9])
    assert column(api, schema.messages, "identity") == identities
    assert "The cellar opens to [redacted] at night." in api.find("cellar at night")
    (cited,) = column(api, schema.evidence, "passage_id")
    assert column(api, schema.passages, "text", id=cited) == ["The cellar opens to [redacted] at night."]
    assert column(api, schema.passages, "text", session_id=2) == ["First [redacted].", "Second."]
    assert api.read("viking://~/resources/[redacted]/a.md") == "Shed."
    with api.memory.space.read() as rows:
        assert [one.decode("utf-16") for one in rows.column(schema.originals, "data")] == ["Attic [redacted] here"]


def test_the_redactor_runs_again(api, home):
    token = "ghp_" + "a1B2" * 9
    with api.memory.space.write() as rows:
        sessions.add(rows, sessions.ensure(rows, "s"), [(None, Message("user", f"Push with {token} today."))])
    api.say("s", "DB_PASSWORD=hunter22 works", "The password is [redacted].")
    api.write("viking://~/resources/a.md", "DB_PASSWORD=hunter22")
    assert api.own("redact")["summary"].startswith("Redacted 1 message.")
    assert nowhere(home, token)
    assert api.own("redact")["found"] is False


def test_only_the_callers_own_data_is_touched_and_what_is_shared_on_request(home):
    with Api(home, "keys") as server:
        root = server.with_key(ROOT_KEY)
        made = [root.call("POST", "/admin/accounts", {"account_id": "acme", "admin_user_id": "ada"})]
        made.append(root.call("POST", "/admin/accounts/acme/users", {"user_id": "bob"}))
        ada, bob = (server.with_key(one["user_key"]) for one in made)
        bob.write("viking://~/memories/a.md", "Bluefinch pays.")
        bob.write("viking://resources/a.md", "Bluefinch pays.")
        for route, asked in (("forget", {"text": "Bluefinch"}), ("redact", {"secret": "Bluefinch"})):
            assert "Add --shared" in ada.own(route, **asked)["summary"]
        assert "Other users' own copies." in ada.own("redact", secret="pays", shared=True)["out_of_reach"]
        assert bob.read("viking://resources/a.md") == "Bluefinch [redacted]."
        assert ada.own("forget", text="Bluefinch", shared=True)["files"] == 1
        assert bob.read("viking://~/memories/a.md") == "Bluefinch pays."


def test_no_stale_copy_of_a_row_outlives_a_scrub_or_returns_from_a_cache(tmp_path):
    stale = 0
    for seed in range(30):
        chance, live = random.Random(seed), set(range(600))
        with closing(SQLite(path := tmp_path / f"{seed}.db")) as database:

            def grow(ids, database=database, chance=chance):
                with database.writing() as cursor:
                    for id in ids:
                        text = f"<{id:04}>" * chance.choice((3, 10, 40, 90, 900))
                        cursor.execute("REPLACE INTO t VALUES (?, ?)", (id, text))

            def left(gone, path=path):
                data = path.read_bytes()
                return [id for id in gone if f"<{id:04}>".encode() in data]

            with database.writing() as cursor:
                cursor.execute("CREATE TABLE t (id INTEGER PRIMARY KEY, text)")
            grow(chance.sample(sorted(live), 600) + chance.sample(sorted(live), 300))
            live -= set(gone := chance.sample(sorted(live), 100))
            with database.writing() as cursor:
                cursor.executemany("DELETE FROM t WHERE id = ?", [(id,) for id in gone])
            with database.reading() as other:
                other.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
                before = other.execute("SELECT * FROM t").fetchall()
                stale += len(left(gone))
                database.scrub()
            assert left(gone) == []
            with closing(sqlite3.connect(path)) as fresh:
                assert fresh.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
                assert fresh.execute("SELECT * FROM t").fetchall() == before
            with database.reading() as one, database.reading() as two:
                for cursor, parity in ((one, 0), (two, 1))[:: chance.choice((1, -1))]:
                    cursor.execute("UPDATE t SET text = replace(text, '<', '(') WHERE id % 2 = ?", (parity,))
                    cursor.connection.commit()
                one.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
            assert left(gone) == []
    assert stale, "SQLite left no stale copy, so this tested nothing"
