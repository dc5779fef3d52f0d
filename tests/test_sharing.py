"""Sharing a memory, a document or a skill with the account."""

import re

import pytest
from support import ROOT_KEY, files_holding

from kenning.memory import files, memories
from kenning.store import schema

RULE = "Releases are cut from the harbor branch."
ASKED = "Which branch are releases cut from?"
SKILL = "---\nname: release\ndescription: Cut a release\n---\nTag the harbor branch.\n"


@pytest.fixture
def team(server, repository):
    """Ada and Bob have clones of one repository, and Eve of another account has one too."""
    root = server.with_key(ROOT_KEY)
    keys = [root.call("POST", "/admin/accounts", {"account_id": "acme", "admin_user_id": "ada"})]
    keys += [root.call("POST", "/admin/accounts/acme/users", {"user_id": "bob"})]
    keys += [root.call("POST", "/admin/accounts", {"account_id": "rival", "admin_user_id": "eve"})]
    people = [server.with_key(one["user_key"]) for one in keys]
    for person, name, origin in zip(
        people,
        ("ada", "bob", "eve"),
        ("git@example.com:acme/shop.git", *["https://example.com/acme/shop"] * 2),
        strict=True,
    ):
        person.shop = repository(f"{name}s-disk/shop", origin)
    return people


def recalled(person, folder=None, query=ASKED):
    return person.step(folder or person.shop, query)["recall"]


def test_a_teammate_recalls_it_in_the_same_repository_with_its_author(team, repository):
    ada, bob, eve = team
    uri = ada.own("remember", ada.shop, text=RULE)["uri"]
    assert recalled(bob) == ""
    ada.own("share", ada.shop, uri=uri)
    assert f"note (shared by ada): {RULE}" in recalled(bob)
    assert RULE in bob.tool(bob.shop, "memory_read", uri=re.search(r"viking://\S+\d", recalled(bob))[0])
    assert RULE in bob.block(ASKED, "example.com-acme-shop")
    other = repository("other/shop", "https://example.com/acme/other")
    assert recalled(bob, other) == recalled(eve) == bob.step(bob.shop, "")["profile"] == ""
    assert "from example.com-acme-shop]" in bob.own("recall", other, query=ASKED, all_projects=True)["rendered"]
    assert ada.own("recall", ada.shop, query=ASKED)["rendered"].count(RULE) == 1
    assert [(one["author"], one["mine"], one["original"]) for one in bob.own("shares")] == [("ada", False, None)]


def test_only_its_author_takes_it_back_or_writes_under_her_name(team):
    ada, bob, _ = team
    uri = ada.own("remember", ada.shop, text=RULE)["uri"]
    copy = ada.own("share", uri=uri)["uri"]
    assert bob.refusal("POST", "/kenning/unshare", {"uri": copy})[0] == 403
    assert bob.refusal("POST", "/content/write", {"uri": copy, "content": "From main."})[0] == 400
    for address in (uri, copy):
        ada.own("share", uri=uri)
        assert ada.own("unshare", uri=address) == [copy]
        assert (recalled(bob), bob.paths("viking://agent"), bob.own("shares")) == ("", ["skills"], [])
    assert RULE in ada.read(uri)


def test_the_conversation_and_the_quotes_behind_a_memory_stay_private(server, team):
    ada, bob, _ = team
    ada.converse(ada.shop, "s", "Between us, xanthic Carl broke main, so releases are cut from harbor.")
    uri = ada.own("remember", ada.shop, text="Xanthic draft.")["uri"]
    ada.own("memory/edit", uri=uri, text=RULE)
    with server.service.memory("acme", "ada").space.write() as rows:
        file, said = memories.get(rows, uri.removeprefix("viking://")), rows.first(schema.passages, order="id")
        version = files.record(rows, file.id, RULE, 1, "merge", 1)
        rows.add(schema.evidence, file_id=file.id, version_id=version, passage_id=said.id, quote="xanthic Carl")
    for address in (f"viking://~/p/{said.id}", "viking://~/sessions/dsh-s"):
        assert "Conversations stay private" in ada.refusal("POST", "/kenning/share", {"uri": address})[2]
    ada.own("share", uri=uri)
    assert RULE in recalled(bob)
    with server.service.memory("acme", "bob").space.read() as rows:
        tables = [table for table in schema.metadata.sorted_tables if "space_id" in table.c]
        everything = repr([rows.visible(table) for table in tables]).lower()
    assert "xanthic" not in everything
    assert "adas-disk" not in everything


@pytest.mark.parametrize("how", ["address", "text", "project", "undo", "replace"])
def test_the_copy_goes_with_its_original(team, home, how):
    ada, bob, _ = team
    uri = ada.own("remember", ada.shop, text=RULE)["uri"]
    ada.own("share", uri=uri)
    route, body = {
        "address": ("forget", {"uri": uri}),
        "text": ("forget", {"text": "harbor branch"}),
        "project": ("forget", {"project": "shop"}),
        "undo": ("memory/undo", {"uri": uri}),
        "replace": ("remember", {"text": "Releases are cut from main.", "replaces": [uri]}),
    }[how]
    ada.own(route, ada.shop, **body)
    assert (recalled(bob), bob.own("shares")) == ("", [])
    assert route != "forget" or files_holding(home.path, "harbor") == []


def test_a_change_is_shared_only_when_asked(team):
    ada, bob, _ = team
    uri = ada.own("remember", ada.shop, text=RULE)["uri"]
    ada.own("share", uri=uri)
    assert [(one["original"], one["changed"]) for one in ada.own("shares")] == [(uri, False)]
    ada.own("memory/edit", uri=uri, text="Releases are cut from the quay branch.")
    assert ("harbor" in recalled(bob), ada.own("shares")[0]["changed"]) == (True, True)
    assert "(shared by ada, outdated since " in recalled(bob) and "quay" not in recalled(bob)
    assert "quay" in ada.own("recall", ada.shop, query="releases from the harbor branch")["entries"][0]["text"]
    ada.own("share", uri=uri)
    assert ("quay" in recalled(bob), "harbor" in recalled(bob), len(bob.own("shares"))) == (True, False, 1)


def test_a_document_is_shared_without_its_secrets(team):
    ada, bob, _ = team
    upload = ada.upload("release.md", f"# Branches\n\n{RULE}\n\nDB_PASSWORD=hunter42x\n".encode())
    root = ada.own("add", ada.shop, source="/adas-disk/release.md", upload=upload)["uri"]
    ada.settle()
    copy = ada.own("share", uri=root)["uri"]
    assert "file release/release.md › Branches › shared by ada:" in recalled(bob)
    assert bob.read(f"{copy}/release.md").endswith("DB_PASSWORD=[redacted]\n")
    assert "hunter42x" in ada.read(f"{root}/release.md")


def test_a_skill_is_shared_for_every_repository_and_replaces_nobody_elses(team):
    ada, bob, _ = team
    for person in (ada, bob):
        person.call("POST", "/skills", {"data": SKILL})
    assert ada.own("share", uri="viking://~/skills/release/SKILL.md")["uri"] == "viking://agent/skills/release"
    assert bob.refusal("POST", "/kenning/share", {"uri": "viking://~/skills/release"})[0] == 409
    bob.own("forget", uri="viking://~/skills/release", recursive=True)
    assert [one["name"] for one in bob.own("choices", bob.shop)["skills"]] == ["release"]
    assert "shared by ada" in bob.tool(bob.shop, "memory_search", query="cut a release")
    ada.own("unshare", uri="viking://~/skills/release")
    assert bob.own("choices", bob.shop)["skills"] == []


def test_a_project_with_no_remote_is_shared_only_for_every_repository(team, repository):
    ada, bob, _ = team
    uri = ada.own("remember", repository("draft"), text=RULE)["uri"]
    assert "--general" in ada.refusal("POST", "/kenning/share", {"uri": uri})[2]
    for many in ("viking://~", uri.rpartition("/")[0], uri.partition("/memories")[0]):
        assert "holds many things" in ada.refusal("POST", "/kenning/share", {"uri": many, "general": True})[2]
    assert ada.own("share", uri=uri, general=True)["repository"] is None
    assert RULE in recalled(bob)
