"""OpenViking's own SDK, unmodified, against the real server."""

import pytest
from openviking_sdk import SyncHTTPClient, errors
from support import kenning


@pytest.fixture
def connect():
    made = []

    def connect(key):
        made.append(client := SyncHTTPClient(url=kenning("start").strip(), api_key=key))
        client.initialize()
        return client

    yield connect
    for client in made:
        client.close()


@pytest.fixture
def sdk(connect):
    return connect(kenning("admin", "add-account", "acme", "ada").split()[-1])


def test_sessions_and_search(sdk):
    assert sdk.health()
    assert sdk.is_healthy()
    sdk.create_session("s")
    sdk.add_message("s", "user", "Staging listens on 7443.")
    sdk.batch_add_messages("s", [{"role": "assistant", "content": "Noted."}])
    assert sdk.get_task(sdk.commit_session("s")["task_id"])["status"] == "completed"
    assert len(sdk.get_session_archive("s", "archive_001")["messages"]) == 2
    assert sdk.get_session_context("s")["messages"] == []
    assert sdk.find("staging")["memories"][0]["abstract"] == "Staging listens on 7443."
    assert "7443" in sdk.search_context("Which port does staging listen on?")["rendered"]
    sdk.delete_session("s")
    assert sdk.list_sessions() == sdk.search("staging")["memories"] == []
    with pytest.raises(errors.NotFoundError):
        sdk.get_session("s")


def test_documents_files_and_packs(sdk, tmp_path):
    (tmp_path / "docs/deep").mkdir(parents=True)
    (tmp_path / "docs/README.md").write_text("# Docs\n\nLantern is deployed on Fridays.\n")
    (tmp_path / "docs/deep/a.py").write_text("x = 1\n")
    root = sdk.add_resource(str(tmp_path / "docs"), wait=True)["root_uri"]
    assert root == "viking://resources/docs"
    assert sdk.abstract(root) == "Lantern is deployed on Fridays."
    assert [one["rel_path"] for one in sdk.tree(root)] == ["README.md", "deep", "deep/a.py"]
    sdk.mkdir(f"{root}/notes")
    sdk.write(f"{root}/notes/a.md", "Herons nest.")
    sdk.set_tags(f"{root}/notes/a.md", ["k=v"])
    sdk.mv(f"{root}/notes/a.md", f"{root}/notes/b.md")
    sdk.wait_processed()
    assert sdk.download_bytes(f"{root}/notes/b.md") == b"Herons nest."
    assert sdk.glob("**/b.md")["matches"] == [f"{root}/notes/b.md"]
    assert sdk.grep(root, "Fridays")["matches"][0]["line"] == 3
    assert sdk.find("herons", options={"tags": ["k=v"]})["total"] == 1
    pack = sdk.export_ovpack(root, str(tmp_path / "docs.ovpack"))
    sdk.rm(root, recursive=True)
    assert sdk.ls("viking://resources") == []
    assert sdk.import_ovpack(pack, "viking://~/resources") == "viking://user/ada/resources/docs"
    assert sdk.read("viking://~/resources/docs/notes/b.md") == "Herons nest."


def test_skills(sdk, tmp_path):
    (folder := tmp_path / "release").mkdir()
    (folder / "SKILL.md").write_text("---\nname: release\ndescription: Ship it.\n---\nTag it.\n")
    assert sdk.add_skill(str(folder))["name"] == "release"
    assert sdk.validate_skill({"name": "a", "description": "b", "content": "c"})["valid"]
    sdk.update_skill("release", {"name": "release", "description": "Ship a tag.", "content": "Tag it."})
    assert sdk.get_skill("release")["description"] == "Ship a tag."
    assert sdk.find_skills("ship")["total"] == 1
    sdk.delete_skill("release")
    assert sdk.list_skills()["skills"] == []


def test_administration(sdk, connect):
    bob = connect(sdk.admin_register_user("acme", "bob")["user_key"])
    with pytest.raises(errors.PermissionDeniedError):
        bob.ls("viking://user/ada")
    sdk.admin_set_role("acme", "bob", "admin")
    assert bob.admin_list_users("acme") == [{"user_id": name, "role": "admin"} for name in ("ada", "bob")]
    sdk.admin_remove_user("acme", "bob")
    with pytest.raises(errors.UnauthenticatedError):
        bob.list_sessions()
