import json

import pytest
from lenders import declare, skill
from support import kenning

from kenning.memory.choices import Rule


def test_showing_changing_and_resetting(repository, git, tmp_path):
    shop, other = repository("shop"), repository("other")
    git(shop, "worktree", "add", str(worktree := tmp_path / "worktree"))
    skill(shop / ".dsh/skills", "deploy")
    declare(".claude.json", {"db": {"command": "db"}, "docs": {"command": "docs"}})
    kenning("mcp", "import", "db", "docs")

    def servers(*words, cwd=shop):
        return kenning("use", "servers", *words, cwd=cwd).replace("\n    ", " | ").strip()

    assert servers("--deny", "db") == "Servers in shop: all but those denied. | allowed: docs | denied: db"
    assert servers(cwd=worktree) == servers()
    assert servers(cwd=other) == "Servers in other: all. | allowed: db, docs"
    assert servers("--only") == "Servers in shop: none. | denied: db, docs"
    assert servers("--allow", "db", "bd").endswith("allowed: bd, db | denied: docs | named, but not found here: bd")
    skills = json.loads(kenning("use", "skills", "--only", "deploy", "--json", cwd=shop))["skills"]
    assert (skills["allowed"], skills["unknown"]) == (["deploy"], [])
    assert servers("--reset") == "Servers in shop: all. | allowed: db, docs"
    assert "only those allowed" in kenning("use", cwd=shop)
    assert "denied" not in kenning("use", "--reset", cwd=shop)


def test_bad_requests_get_a_sentence():
    assert "not a project" in kenning("use", "skills", "--deny", "x", ok=False)
    assert "one of --only" in kenning("use", "skills", "x", ok=False)
    assert "Say what to change" in kenning("use", "--only", ok=False)
    assert "Separate names with spaces" in kenning("use", "skills", "--deny", "a,b", ok=False)


@pytest.mark.parametrize(
    ("one", "other", "both"),
    [
        ((False, "a"), (False, "b"), (False, "ab")),
        ((True, "ab"), (True, "bc"), (True, "b")),
        ((True, "ab"), (False, "bc"), (True, "a")),
        ((True, ""), (False, ""), (True, "")),
    ],
)
def test_two_projects_that_are_one_allow_what_both_did(one, other, both):
    one, other, both = (Rule(only, frozenset(names)) for only, names in (one, other, both))
    assert one & other == other & one == both
