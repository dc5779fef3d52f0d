"""Moving in from OpenViking, packs, backups and the export."""

import hashlib
import json
import sqlite3
import stat
import threading
from contextlib import closing
from io import BytesIO
from pathlib import Path
from zipfile import ZipFile, ZipInfo

import pytest
from samples import pdf, zipped
from support import Api, files_holding, kenning

from kenning import client

R = "viking://resources"
TRAILER = '\n\n<!-- MEMORY_FIELDS\n{\n  "version": 1\n}\n-->'
SKILL = "---\nname: release\ndescription: Ship it.\n---\nTag it.\n"


def said(text, second, **more):
    parts = [{"type": "text", "text": text}]
    return json.dumps({"id": "m", "role": "user", "parts": parts, "created_at": f"2026-03-04T10:00:0{second}Z", **more})


def lay_out(top, files):
    for name, content in files.items():
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).write_bytes(content if isinstance(content, bytes) else content.encode())


def contents(top):
    return {path: path.read_bytes() for path in top.rglob("*") if path.is_file()}


@pytest.fixture
def openviking(monkeypatch):
    """Its folder, with a workspace in the layout that its server writes."""
    for name in ("CONFIG_FILE", "CLI_CONFIG_FILE", "URL", "API_KEY"):
        monkeypatch.delenv(f"OPENVIKING_{name}", raising=False)
    top, users = (
        Path.home() / ".openviking",
        {"ada": {"role": "admin", "key": "ada-key"}, "bob": {"key": "$argon2id$x"}},
    )
    files = {
        "_system/users.json": json.dumps({"users": users}),
        "resources/guide/guide.md": "# Guide\n\nLantern is deployed on Fridays.\n",
        "resources/guide/.abstract.md": "---\ndirectory: x\n---\n\nHow Lantern ships.\n",
        "resources/guide/logo.png": b"\x89PNG\0",
        "agent/skills/release/SKILL.md": SKILL,
        "agent/tools/x.md": "x",
        "system/template.md": "x",
        "user/ada/memories/profile.md": f"Ada is a backend engineer.{TRAILER}",
        "user/ada/memories/.overview.md": "x",
        "user/ada/peers/git.example-team-shop/memories/entities/t.md": f"Tests run with pytest.{TRAILER}",
        "user/ada/privacy/session/s/current.json": '{"password": "zebrafinch"}',
        "user/ada/sessions/s/history/archive_001/messages.jsonl": said(
            "Herons nest.", 1, peer_id="git.example-team-shop"
        ),
        "user/ada/sessions/s/history/archive_001/memory_diff.json": "{}",
        "user/ada/sessions/s/messages.jsonl": f"\ufeff{said('Still live.', 2)}\r\n\r\n{{torn",
        "user/bob/memories/profile.md": "Bob keeps quokkas.",
    }
    lay_out(top / "data/viking/acme", files)
    lay_out(top, {"ov.conf": json.dumps({"storage": {"workspace": "./data"}, "server": {"root_api_key": "old-root"}})})
    lay_out(top, {"ovcli.conf": '\ufeff{"url": "http://localhost:1933",\r\n"api_key": "ada-key", "timeout": 5}\r\n'})
    return top


def test_setup_carries_a_workspace_and_its_keys(openviking, home, repository):
    before = contents(openviking / "data")
    report = kenning("setup", "openviking")
    assert "3 memory files, 2 documents, 1 skill file, 1 session, 2 messages, 2 users." in report
    for missed in ("privacy/session/s/current.json", "agent/tools/x.md", "messages.jsonl, line 3", "only a hash"):
        assert missed in report
    assert contents(openviking / "data") == before
    assert files_holding(home.path, "zebrafinch") == files_holding(home.path, "ada-key") == []
    pointed = json.loads((openviking / "ovcli.conf").read_bytes())
    assert pointed == {"url": kenning("start").strip(), "api_key": "ada-key", "timeout": 5}
    shop = repository("shop", "git@git.example:team/shop.git")
    assert "pytest" in kenning("recall", "tests run with", cwd=shop)
    assert "[2026-03-04 " in kenning("recall", "herons", cwd=shop)
    assert kenning("recall", "--all", "quokkas") == "Nothing stored matches.\n"

    client.connect(home).send("POST", "content/write", uri=f"{R}/guide/guide.md", content="Edited here.")
    kenning("setup", "openviking")
    kenning("uninstall", "openviking")
    assert json.loads((openviking / "ovcli.conf").read_bytes())["url"] == "http://localhost:1933"
    client.stop(home)
    with Api(home, "keys") as server:
        ada = server.with_key("ada-key")
        assert ada.read("viking://~/memories/profile.md") == "Ada is a backend engineer."
        assert ada.read(f"{R}/guide/guide.md") == "Edited here."
        assert ada.call("GET", "/content/abstract", uri=f"{R}/guide") == "How Lantern ships."
        assert ada.send("GET", "/content/download", uri=f"{R}/guide/logo.png").content == b"\x89PNG\0"
        session = ada.call("GET", "/sessions/s")
        assert (session["commit_count"], session["message_count"], session["total_message_count"]) == (1, 1, 2)
        assert session["created_at"] == "2026-03-04T10:00:01.000Z"
        assert ada.call("GET", "/skills")["total"] == 1


def test_a_server_with_no_keys_hands_its_clients_the_homes(openviking, home):
    (openviking / "data/viking/acme").rename(openviking / "data/viking/default")
    (openviking / "data/viking/default/user/ada").rename(openviking / "data/viking/default/user/default")
    (openviking / "ov.conf").write_text("{}")
    (openviking / "ovcli.conf").unlink()
    kenning("setup", "openviking")
    assert json.loads((openviking / "ovcli.conf").read_bytes())["api_key"] == home.key()
    assert stat.S_IMODE((openviking / "ovcli.conf").stat().st_mode) == 0o600
    assert "backend engineer" in kenning("recall", "Ada engineer")
    kenning("uninstall")
    assert json.loads((openviking / "ovcli.conf").read_bytes()) == {}


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("ov.conf", "{oops", "not valid JSON"),
        ("ovcli.conf", "[]", "JSON object"),
        ("ov.conf", '{"storage": {"workspace": "elsewhere"}}', "--workspace"),
        ("ov.conf", '{"server": {"port": "high"}}', "server.port"),
        ("ov.conf", '{"encryption": {"enabled": true}}', "ov backup"),
    ],
)
def test_settings_that_cannot_be_used_change_nothing(openviking, name, text, cause):
    (openviking / name).write_text(text)
    before = contents(openviking)
    assert cause in kenning("setup", "openviking", ok=False)
    assert contents(openviking) == before


def export(api, uri):
    return api.send("POST", "/pack/export", {"uri": uri}).content


def importing(api, pack, parent=R, **more):
    return {"temp_file_id": api.upload("x.ovpack", pack), "parent": parent, **more}


def test_a_pack_comes_back_whole(api):
    api.add("a.pdf", manual := pdf(["Herons nest."]), to=f"{R}/文档")
    api.call("POST", "/fs/mkdir", {"uri": f"{R}/文档/empty", "description": "For later."})
    pack = export(api, f"{R}/文档")
    with ZipFile(BytesIO(pack)) as archive:
        manifest = json.loads(archive.read("文档/_ovpack/manifest.json"))
    assert manifest["entries"][1] == {
        "kind": "file",
        "path": "a.pdf",
        "size": len(manual),
        "sha256": hashlib.sha256(manual).hexdigest(),
    }
    api.write(f"{R}/文档/extra.md", "x")
    assert api.refusal("POST", "/pack/import", importing(api, pack))[:2] == (409, "CONFLICT")
    api.call("POST", "/pack/import", importing(api, pack, on_conflict="skip"))
    assert "extra.md" in api.paths(f"{R}/文档")
    api.call("POST", "/pack/import", importing(api, pack, on_conflict="overwrite"))
    assert api.paths(f"{R}/文档") == ["a.pdf", "empty"]
    api.call("POST", "/pack/import", importing(api, pack, "viking://~/peers/shop/resources"))
    assert api.call("GET", "/content/abstract", uri="viking://~/peers/shop/resources/文档/empty") == "For later."
    assert api.find("herons", target_uri="viking://~/peers") == ["Herons nest."]


def test_a_backup_pack_restores_sessions_once_and_in_their_project(api):
    api.say("s", "Staging listens on 7443.", "ok", "ok", "ok", peer="shop")
    api.call("POST", "/sessions/s/commit", {"keep_recent_count": 1})
    api.write("viking://~/memories/profile.md", "Ada.")
    backup = api.send("POST", "/pack/backup", {}).content
    api.call("POST", "/pack/restore", importing(api, backup, on_conflict="overwrite"))
    assert api.call("GET", "/sessions/s")["total_message_count"] == 4
    api.call("DELETE", "/sessions/s")
    api.call("POST", "/pack/restore", importing(api, backup, on_conflict="skip"))
    assert [api.call("GET", "/sessions/s")[name] for name in ("total_message_count", "message_count")] == [4, 1]
    assert ("7443" in api.block("staging", "shop"), api.block("staging", "other")) == (True, "")
    bob = api.with_key(api.call("POST", "/admin/accounts/default/users", {"user_id": "bob"})["user_key"])
    assert "only its own user" in bob.call("POST", "/pack/restore", importing(bob, backup))["skipped"][0]
    assert bob.find("staging") == []


def tampered(pack, change):
    with ZipFile(BytesIO(pack)) as archive:
        entries = {name: archive.read(name) for name in archive.namelist()}
    return zipped(entries | change(json.loads(entries["d/_ovpack/manifest.json"])))


def link():
    entry = ZipInfo("d/files/link")
    entry.external_attr = (stat.S_IFLNK | 0o777) << 16
    return entry


def manifest_with(**changes):
    return lambda manifest: {"d/_ovpack/manifest.json": json.dumps(manifest | changes)}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda _: {"d/files/b.md": "changed"}, "checksum"),
        (lambda _: {"d/files/../../x.md": "x"}, "'..'"),
        (lambda _: {link(): "/etc/hostname"}, "link"),
        (lambda _: {"d/files/huge": bytes(200 << 20)}, "would unpack to"),
        (manifest_with(root={"name": ".."}), "no usable name"),
        (manifest_with(entries=[{"kind": "directory", "path": "../../x"}]), "'..'"),
        (manifest_with(format_version=9), "format 3"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_pack_is_refused_before_anything_is_written(api, change, cause):
    api.write(f"{R}/d/a.md", "a")
    api.write(f"{R}/d/b.md", "b")
    pack = tampered(export(api, f"{R}/d"), change)
    assert cause in api.refusal("POST", "/pack/import", importing(api, pack, "viking://~/resources"))[2]
    assert api.paths("viking://~/resources") == list(api.home.uploads.glob("*/*")) == []


def test_backup_and_restore_while_the_server_runs(home, tmp_path):
    acknowledged, done = [], threading.Event()

    def write():
        server = client.connect(home)
        while not done.is_set():
            acknowledged.append(server.call("remember", text=f"Heron number {len(acknowledged)}.", general=True))

    kenning("remember", "Staging listens on 7443.")
    (writer := threading.Thread(target=write)).start()
    kenning("status")
    least = len(acknowledged)
    kenning("backup", str(backup := tmp_path / "my backup.db"))
    done.set()
    writer.join()
    assert stat.S_IMODE(backup.stat().st_mode) == 0o600
    assert "already exists" in kenning("backup", str(backup), ok=False)
    kenning("remember", "Quokkas smile.")
    kenning("restore", str(backup))
    assert client.running(home)
    assert least < json.loads(kenning("status", "--json"))["memories"] <= len(acknowledged) + 1
    assert "7443" in kenning("recall", "staging")
    assert kenning("recall", "quokkas") == "Nothing stored matches.\n"
    kenning("restore", str(next(tmp_path.glob("kenning home-replaced-*.db"))))
    assert "Quokkas" in kenning("recall", "quokkas")


def test_a_bad_backup_replaces_nothing(home, tmp_path):
    kenning("remember", "Staging listens on 7443.")
    kenning("backup", str(newer := tmp_path / "newer.db"))
    lay_out(tmp_path, {"empty.db": b"", "text.db": "x" * 200, "torn.db": newer.read_bytes()[:20_000]})
    with closing(sqlite3.connect(newer)) as database, database:
        database.execute("UPDATE about SET format = 99")
    causes = {"empty": "not a backup", "text": "not a database", "torn": "malformed", "newer": "newer Kenning"}
    for name, cause in causes.items():
        assert cause in kenning("restore", str(tmp_path / f"{name}.db"), ok=False)
    assert "7443" in kenning("recall", "staging")


def test_a_backup_replaces_a_damaged_database(home, tmp_path):
    kenning("remember", "Staging listens on 7443.")
    kenning("backup", f"{tmp_path}/backups/")
    kenning("stop")
    home.database.write_bytes(b"garbage" * 1000)
    kenning("restore", str(next(tmp_path.glob("backups/kenning-*.db"))))
    assert "7443" in kenning("recall", "staging")


def test_export_writes_plain_files(home, repository, tmp_path):
    with Api(home) as api:
        api.say("con:1", "Staging listens on 7443.", peer="shop", at="2026-02-10T12:00:00Z")
        api.write(f"{R}/A.md", "upper")
        api.write(f"{R}/a.md", "lower")
        api.write("viking://~/peers/shop/memories/n.md", "A note.")
    kenning("export", str(out := tmp_path / "out"))
    written = {path.relative_to(out).as_posix(): data.decode() for path, data in contents(out).items()}
    assert [json.loads(line)["project"] for line in written.pop("files.jsonl").splitlines()] == ["shop", None, None]
    assert json.loads(written.pop("sessions/con_1.jsonl"))["time"] == "2026-02-10T12:00:00+00:00"
    assert written == {
        "shared/resources/A.md": "upper",
        "shared/resources/_a.md": "lower",
        "projects/shop/memories/n.md": "A note.",
        "sessions/con_1.md": "# con:1\n\nProject: shop\n\n"
        "## user, 2026-02-10T12:00:00+00:00\n\nStaging listens on 7443.\n",
    }
    assert "not empty" in kenning("export", str(out), ok=False)


def test_a_linked_homes_backup_says_what_it_lacks(home, tmp_path):
    kenning("remember", "Herons nest in March.")
    assert "kenning export" not in kenning("backup", tmp_path / "before.db")
    kenning("stop")
    home.team.write_text("{}")
    assert "kenning export" in kenning("backup", tmp_path / "after.db")
