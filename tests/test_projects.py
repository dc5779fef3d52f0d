import os
import shutil
from pathlib import Path

import pytest
from support import dsh_event

from kenning import folders
from kenning.folders import normalise_origin

QUESTION = "How do we install dependencies?"
PNPM = "We install dependencies with pnpm."


def knows(api, folder):
    return "pnpm" in api.step(folder, QUESTION)["recall"]


@pytest.mark.parametrize(
    "url",
    [
        "git@example.com:Ferry/Api.git",
        "https://example.com/ferry/api",
        "https://user:secret@Example.com/Ferry/API.git/",
        "ssh://git@example.com:2222/ferry/api.git",
    ],
)
def test_one_spelling_of_an_origin(url):
    assert normalise_origin(url) == "example.com/ferry/api"


def test_credentials_never_leave_the_client(repository):
    assert (
        folders.inspect(repository("api", "https://ada:p@ss@git.example/api.git")).origin
        == "https://git.example/api.git"
    )


def test_worktrees_subfolders_and_clones_share_and_namesakes_do_not(api, repository, git, tmp_path):
    first = repository("one/api", "git@git.example:ferry/api.git")
    git(first, "worktree", "add", worktree := tmp_path / "hotfix")
    (inside := first / "src" / "深").mkdir(parents=True)
    api.converse(first, "s", PNPM)
    api.own("remember", first, text="Reply briefly.", general=True)
    same = [worktree, inside, repository("clone", "https://git.example/Ferry/api")]
    others = [
        repository("two/api"),
        repository("three/api", "git@git.example:ferry-api"),
        tmp_path / "one",
        Path.home(),
    ]
    assert [knows(api, folder) for folder in same + others] == [True] * 3 + [False] * 4
    assert all("Reply briefly." in api.step(folder, "hello")["profile"] for folder in same + others)


def test_folders_whose_peer_names_collide_stay_apart(api, tmp_path):
    for name in ("项目", "工作"):
        (tmp_path / name).mkdir()
        api.own("remember", tmp_path / name, text=f"This is {name}.")
    assert "工作" not in api.step(tmp_path / "项目", "hello")["profile"]
    assert "工作" in api.step(tmp_path / "工作", "hello")["profile"]


def test_memory_follows_a_folder_into_git_and_through_its_remotes(api, repository, git, tmp_path):
    (folder := tmp_path / "api").mkdir()
    api.converse(folder, "s", PNPM)
    repository("api")
    for number, change in enumerate(
        [("add", "origin", "git@git.example:a/api"), ("set-url", "origin", "git@git.example:b/api")]
    ):
        assert knows(api, folder)
        api.converse(folder, f"later{number}", "hello")
        git(folder, "remote", *change)
    assert knows(api, folder)
    api.converse(folder, "last", "hello")
    assert knows(api, repository("clone of b", "git@git.example:b/api"))
    assert not knows(api, repository("clone of a", "git@git.example:a/api"))


def test_adding_a_known_remote_joins_the_two_memories(api, repository, git):
    local, clone = repository("local"), repository("clone", "git@git.example:a/api")
    api.own("remember", clone, text="Lint with just tidy.")
    api.converse(local, "s", PNPM)
    git(local, "remote", "add", "origin", "git@git.example:a/api")
    assert knows(api, local)
    assert "just tidy" in api.step(local, "hello")["profile"]
    api.converse(local, "later", "hello")
    assert knows(api, clone)
    assert len(api.own("status")["projects"]) == 1


def test_another_repository_at_the_same_path_starts_afresh(api, repository):
    folder = repository("api", "git@git.example:a/api")
    os.utime(folder / ".git/description", (1, 1))
    api.converse(folder, "s", PNPM)
    shutil.rmtree(folder)
    assert not knows(api, repository("api", "git@git.example:b/api"))
    api.converse(folder, "new", "hello")
    assert knows(api, repository("moved", "git@git.example:a/api"))


def test_a_home_folder_in_git_is_no_project(api, git):
    git(Path.home(), "init")
    for name in "ab":
        (Path.home() / name).mkdir()
    api.converse(Path.home() / "a", "s", PNPM)
    assert [knows(api, Path.home() / name) for name in ("a", "b", "")] == [True, False, False]


def test_a_plugins_peer_is_the_same_project_as_the_folder(api, repository):
    api.say("cc-1", PNPM, peer="example.com-ferry-api")
    folder = repository("api", "git@example.com:Ferry/Api.git")
    assert knows(api, folder)
    api.own("remember", folder, text="Lint with just tidy.")
    assert "just tidy" in api.block("lint", "example.com-ferry-api")


def test_who_sees_what_on_the_wire(api):
    api.say("a", PNPM, peer="a")
    api.say("none", "We install dependencies with yarn.")
    assert [api.block(QUESTION, peer).count("We install") for peer in ("a", "b", None)] == [1, 0, 1]
    found = api.context(QUESTION, "b", peer_scope="all")
    assert sorted(entry["origin"] for entry in found["entries"]) == ["other_peer", "self"]
    assert f"from a]\nuser: {PNPM}" in found["rendered"]


def test_a_session_takes_the_project_of_its_first_peer_and_leaks_to_no_second(api):
    api.say("s", PNPM)
    api.say("s", "hello", peer="a")
    api.say("s", "We install dependencies with yarn.", peer="b")
    assert [("pnpm" in text, "yarn" in text) for text in (api.block(QUESTION, peer) for peer in ("a", "b", None))] == [
        (True, False),
        (False, True),
        (False, False),
    ]


def test_tools_reach_another_project_only_when_asked(api, repository):
    first, second = repository("one"), repository("two")
    api.converse(first, "s", PNPM)
    note = api.own("remember", first, text="Always pnpm.")["uri"]
    calls = [("memory_search", {"query": "pnpm"}), ("memory_browse", {})]
    calls += [("memory_read", {"uri": uri}) for uri in (note, "viking://~/p/1", "viking://~/sessions/dsh-s")]
    calls += [("memory_browse", {"uri": note.rpartition("/")[0]})]
    for name, arguments in calls:
        assert "pnpm" not in api.tool(second, name, **arguments).replace(note, "")
        assert "pnpm" in api.tool(second, name, **arguments, all_projects=True)
    assert api.tool(second, "memory_forget", uri=note).startswith("Error: Nothing is stored")


def test_read_only_recalls_and_keeps_nothing_even_later(api, repository):
    folder = repository("api")
    api.converse(folder, "s", PNPM)
    api.own("project", folder, mode="read-only")
    said_meanwhile = {
        "host": "dsh",
        "header": {"id": "t"},
        "events": [dsh_event(1, "user", "The merger is on.", "t-1")],
    }
    assert knows(api, folder)
    assert api.own("capture", folder, **said_meanwhile) == {"added": 0}
    assert "read-only" in api.tool(folder, "memory_remember", text="x")
    assert "read-only" in api.tool(folder, "memory_forget", uri="viking://~/p/1")
    assert api.refusal("POST", "/sessions/dsh-s/messages", {"role": "user", "content": "x"})[0] == 403
    api.own("project", folder, mode="on")
    assert api.own("capture", folder, **said_meanwhile) == {"added": 0}
    assert api.converse(folder, "u", "hello") == 1


def test_off_is_hidden_from_every_search_and_loses_nothing(api, repository):
    folder = repository("api")
    api.converse(folder, "s", PNPM)
    api.own("project", folder, mode="off")
    assert not any(api.step(folder, QUESTION).values())
    assert api.find(QUESTION) == []
    api.own("project", folder, mode="on")
    assert knows(api, folder)


def test_a_renamed_repository_keeps_its_memory_and_mode_and_its_successor_gets_neither(api, repository, tmp_path):
    folder = repository("api")
    os.utime(folder / ".git/description", (1, 1))
    api.converse(folder, "s", PNPM)
    api.own("project", folder, mode="read-only")
    renamed = folder.rename(tmp_path / "renamed")
    assert not knows(api, repository("api"))
    assert api.converse(folder, "successor", "hello") == 1
    assert api.converse(renamed, "later", "hello") == 0
    assert (knows(api, renamed), knows(api, folder)) == (True, False)
