import json
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from click.testing import CliRunner
from lenders import skill
from support import kenning

from kenning.cli import borrow
from kenning.cli import links as commands
from kenning.hosts.borrow import skills
from kenning.hosts.borrow.links import Links
from kenning.hosts.dsh.install import Dsh


@pytest.fixture(autouse=True)
def folder(home, monkeypatch):
    for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "XDG_CONFIG_HOME"):
        monkeypatch.delenv(name, raising=False)
    return Dsh.locate().home / "skills"


def link(*words):
    return {one["name"]: one["state"] for one in json.loads(kenning("skills", "link", "--json", *words))}


def test_every_known_folder_is_linked_and_no_source_changes(folder, tmp_path, monkeypatch):
    for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "XDG_CONFIG_HOME"):
        monkeypatch.setenv(name, str(tmp_path / name))
    paths = {name: skill(root, name) for name, root in skills.known_folders().items()}
    assert len(set(paths.values())) == 34
    assert paths["claude-code"] == tmp_path / "CLAUDE_CONFIG_DIR/skills/claude-code"
    assert paths["codex"] == tmp_path / "CODEX_HOME/skills/codex"
    assert paths["goose"] == tmp_path / "XDG_CONFIG_HOME/goose/skills/goose"
    paths["sorted"] = skill(".hermes/skills/category", "sorted")
    skill(tmp_path / "CODEX_HOME/skills/.system", "built-in")
    before = {file: file.read_bytes() for path in paths.values() for file in path.iterdir()}
    assert link("--list") == dict.fromkeys(paths, "not linked")
    assert not folder.exists()
    assert link() == link() == dict.fromkeys(paths, "linked")
    assert {one.name: one.readlink() for one in folder.iterdir()} == paths
    assert kenning("skills", "unlink") == "Removed 35 links.\n"
    assert {file: file.read_bytes() for path in paths.values() for file in path.iterdir()} == before


def test_one_skill_that_two_agents_share_is_no_clash():
    path = skill(".claude/skills", "deploy")
    (Path.home() / ".codex").mkdir()
    (Path.home() / ".codex/skills").symlink_to(path.parent)
    assert kenning("skills", "link") == f"deploy: linked.\n    claude-code, codex  {path}\n"
    (alias := path.with_name("review")).symlink_to(skill(".cline/skills", "review"))
    link()
    alias.unlink()
    assert link() == {"deploy": "linked", "review": "linked"}


def test_switching_is_remembered(folder):
    skill(".claude/skills", "deploy")
    skill(".claude/skills", "review")
    assert link("deploy") == {"deploy": "linked"}
    assert [one.name for one in folder.iterdir()] == ["deploy"]
    kenning("skills", "unlink", "deploy")
    assert link() == {"deploy": "off", "review": "linked"}
    kenning("skills", "unlink")
    assert link() == {"deploy": "off", "review": "linked"}
    assert [one.name for one in folder.iterdir()] == ["review"]
    assert link("deploy") == {"deploy": "linked"}
    for verb in ("link", "unlink"):
        assert "No other agent has a skill called deplyo" in kenning("skills", verb, "deplyo", ok=False)


def test_a_clash_is_never_settled_silently(folder):
    claude, codex = skill(".claude/skills", "deploy"), skill(".codex/skills", "deploy")
    assert link() == {"deploy": "choose a source"}
    assert "--from AGENT" in kenning("skills", "link", "deploy", ok=False)
    assert "cursor has no skills called deploy" in kenning("skills", "link", "deploy", "--from", "cursor", ok=False)
    assert link("--from", "codex") == link() == {"deploy": "linked"}
    assert (folder / "deploy").readlink() == codex
    link("deploy", "--from", str(claude))
    assert (folder / "deploy").readlink() == claude
    shutil.rmtree(claude)
    assert link() == {"deploy": "choose a source"}
    assert list(folder.iterdir()) == []


def test_a_clash_is_asked_about_on_a_terminal(folder, monkeypatch):
    skill(".claude/skills", "deploy")
    codex = skill(".codex/skills", "deploy")
    monkeypatch.setattr(commands, "has_terminal", lambda: True)
    assert "deploy: choose a source" in CliRunner().invoke(commands.link, input="\n").output
    assert "deploy: linked" in CliRunner().invoke(commands.link, input="2\n").output
    assert (folder / "deploy").readlink() == codex


def test_what_dsh_has_or_would_drop_is_named_and_left_alone(folder):
    shared = skill(".agents/skills", "shared")
    for name in ("mine", "flat", "blocked", "kenning-memory"):
        skill(".claude/skills", name)
    (Path.home() / ".claude/skills/shared").symlink_to(shared)
    skill(".claude/skills", "bare", text="No front matter.")
    skill(folder, "mine", "My own.")
    (folder / "other.md").write_text("---\nname: flat\ndescription: Mine.\n---\n")
    (folder / "blocked").symlink_to("nowhere")
    taken = dict.fromkeys(("mine", "flat", "blocked", "kenning-memory"), "name taken")
    assert link() == taken | {"shared": "already in DSH", "bare": "unusable"}
    assert f"DSH has another of this name, at {folder / 'other.md'}." in kenning("skills", "link", "flat", ok=False)
    assert "DSH would drop bare. It does not begin with front matter" in kenning("skills", "link", "bare", ok=False)
    assert kenning("skills", "unlink") == "Removed 0 links.\n"
    assert sorted(one.name for one in folder.iterdir()) == ["blocked", "mine", "other.md"]


def test_only_its_own_links_are_removed(folder, home):
    paths = {name: skill(".claude/skills", name) for name in ("kept", "dangling", "repointed", "replaced")}
    link()
    shutil.rmtree(paths["dangling"])
    for name in ("repointed", "replaced"):
        (folder / name).unlink()
    (folder / "repointed").symlink_to(skill("mine", "repointed"))
    skill(folder, "replaced")
    (folder / "by-hand").symlink_to(skill(".codex/skills", "by-hand"))
    assert link("--list")["dangling"] == "gone"
    borrow.take_down(home)
    assert sorted(one.name for one in folder.iterdir()) == ["by-hand", "replaced", "repointed"]
    assert [one.name for one in folder.parent.iterdir()] == ["skills"]


def test_linking_again_clears_a_dangling_link(folder):
    path = skill(".claude/skills", "deploy")
    link()
    shutil.rmtree(path)
    assert link() == {"deploy": "gone"}
    assert link() == {}
    assert list(folder.iterdir()) == []


def test_nothing_is_written_into_another_agents_folder(folder):
    claude = skill(".claude/skills", "deploy").parent
    skill(".codex/skills", "review")
    folder.parent.mkdir()
    folder.symlink_to(claude)
    assert "is also claude-code's skill folder" in kenning("skills", "link", ok=False)
    assert [one.name for one in claude.iterdir()] == ["deploy"]


def test_windows_gets_a_junction_where_a_link_is_refused(folder, monkeypatch):
    path, make = skill(".claude/skills", "deploy"), Path.symlink_to
    links = Links(Dsh.locate())

    def refuse(*_, **__):
        raise OSError("A required privilege is not held by the client")

    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "_winapi", SimpleNamespace(CreateJunction=lambda to, at: make(Path(at), to)))
        patch.setattr(Path, "symlink_to", refuse)
        patch.setattr(sys, "platform", "win32")
        assert [one.state for one in links.apply()] == ["linked"]
    assert (folder / "deploy").readlink() == path
