"""Moving, matching, tagging and summarising in the tree, and shaping a search's results."""

from pathlib import PurePosixPath

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import Api

from kenning.text.tokens import count_tokens

R = "viking://resources"
GUIDE = "# Guide\n\nLantern is a billing service.\n\n## Deploys\n\nLantern is deployed on Fridays.\n"
SECRET = "ghp_A1b2C3d4E5f6G7h8I9j0K1l2M3n4O5p6Q7r8"


def move(api, old, new):
    return api.call("POST", "/fs/mv", {"from_uri": old, "to_uri": new})


def test_a_hit_names_its_file_and_heading(either):
    either.write(f"{R}/docs/guide.md", GUIDE)
    assert "file docs/guide.md › Guide › Deploys:\n" in either.block("When is Lantern deployed?", "any-project")
    hit = either.call("POST", "/search/find", {"query": "deployed on Fridays"})["resources"][0]
    assert (hit["uri"], hit["section"]) == (f"{R}/docs/guide.md", "docs/guide.md › Guide › Deploys")


def test_what_is_moved_takes_the_name_scope_and_owner_of_its_new_place(either):
    either.write(f"{R}/docs/guide.md", GUIDE, tags=["team=core"])
    either.call("POST", "/fs/mkdir", {"uri": f"{R}/docs/empty", "description": "Nothing yet."})
    either.settle()
    embedded = either.service.embedding.embedded
    move(either, f"{R}/docs", "viking://~/peers/shop/resources/manual")
    assert either.paths(R) == []
    assert either.paths("viking://~/peers/shop/resources/manual") == ["empty", "guide.md"]
    assert "manual/guide.md › Guide › Deploys" in either.block("When is Lantern deployed?", "shop")
    assert either.block("When is Lantern deployed?", "other") == ""
    assert either.find("Fridays", tags=["team=core"])
    assert either.call("GET", "/content/abstract", uri="viking://~/peers/shop/resources/manual/empty") == "Nothing yet."
    assert either.service.embedding.embedded == embedded


def test_a_document_that_becomes_a_memory_is_redacted(api):
    api.write(f"{R}/a.md", f"Use {SECRET}")
    assert api.send("GET", "/content/download", uri=f"{R}/a.md").content == f"Use {SECRET}".encode()
    move(api, f"{R}/a.md", "viking://~/memories/a.md")
    assert api.read("viking://~/memories/a.md") == "Use [redacted]"


@pytest.mark.parametrize(
    ("old", "new", "status"),
    [
        (f"{R}/docs", f"{R}/docs/inner", 400),
        (f"{R}/docs", f"{R}/other", 409),
        (f"{R}/docs/a.md", f"{R}/other", 409),
        (f"{R}/docs", f"{R}/other/b.md", 409),
        (f"{R}/docs/a.md", f"{R}/other/b.md/c.md", 400),
        (f"{R}/docs/a.md", "viking://~/sessions/s/a.md", 400),
        (f"{R}/docs", "viking://~/memories", 409),
        (R, "viking://~/resources/all", 403),
        (f"{R}/nope", f"{R}/nope", 404),
    ],
)
def test_a_move_that_is_refused_loses_nothing(api, old, new, status):
    api.write(f"{R}/docs/a.md", "a")
    api.write(f"{R}/other/b.md", "b")
    assert api.refusal("POST", "/fs/mv", {"from_uri": old, "to_uri": new})[0] == status
    assert api.paths(R) == ["docs", "docs/a.md", "other", "other/b.md"]


def test_a_file_replaces_a_file_and_a_copy_leaves_both(api):
    api.write(f"{R}/a.md", "herons")
    api.write(f"{R}/b.md", "egrets")
    move(api, f"{R}/a.md", f"{R}/b.md")
    move(api, f"{R}/b.md", f"{R}/b.md")
    api.call("POST", "/fs/cp", {"from_uri": f"{R}/b.md", "to_uri": f"{R}/c.md"})
    assert [api.read(f"{R}/{name}") for name in api.paths(R)] == ["herons", "herons"]
    assert api.find("egrets") == []


def test_a_changed_file_embeds_only_its_changed_passages(vectors, api):
    api.write(f"{R}/guide.md", GUIDE, wait=True)
    api.settle()
    before = api.service.embedding.embedded
    api.write(f"{R}/guide.md", GUIDE.replace("Fridays", "Mondays"))
    assert "Mondays" in api.block("When is Lantern deployed?")
    assert api.service.embedding.embedded == before + 1


FILES = ["a.md", "ab.py", "d/a.md", "d/e/b.md", "d/e/[x].py"]


@pytest.mark.parametrize(
    ("pattern", "matches"),
    [
        ("*.md", ["a.md"]),
        ("**/*.md", ["a.md", "d/a.md", "d/e/b.md"]),
        ("d/**", ["d/a.md", "d/e", "d/e/[x].py", "d/e/b.md"]),
        ("a?.{py,js}", ["ab.py"]),
        ("**/[!a].md", ["d/e/b.md"]),
        ("*a" * 500 + "b", []),
    ],
)
def test_glob(api, pattern, matches):
    for name in FILES:
        api.write(f"{R}/{name}", "x")
    assert api.call("POST", "/search/glob", {"uri": R, "pattern": pattern})["matches"] == [f"{R}/{m}" for m in matches]


def test_glob_agrees_with_pathlib_and_never_fails(api):
    for name in FILES:
        api.write(f"{R}/{name}", "x")

    @settings(max_examples=150)
    @given(st.lists(st.sampled_from([*"abd.*?/[]{},!^\\(", "md", "**"]), max_size=6).map("".join))
    def check(pattern):
        response = api.send("POST", "/search/glob", {"uri": R, "pattern": pattern})
        assert response.status_code in (200, 400)
        if set(pattern) <= set("abdm*?") and "**" not in pattern and pattern:
            wanted = [f"{R}/{name}" for name in ("a.md", "ab.py", "d") if PurePosixPath(name).match(pattern)]
            assert response.json()["result"]["matches"] == wanted

    check()


def test_the_root_spans_the_users_files_and_the_accounts(api):
    api.write(f"{R}/a.md", "heron")
    api.write("viking://~/memories/b.md", "heron")
    both = [f"{R}/a.md", "viking://user/default/memories/b.md"]
    assert api.call("POST", "/search/glob", {"pattern": "**/*.md"})["matches"] == both
    assert api.call("POST", "/search/glob", {"pattern": "user/*/memories/*"})["matches"] == both[1:]
    found = api.call("POST", "/search/grep", {"uri": "viking://", "pattern": "heron"})
    assert [match["uri"] for match in found["matches"]] == both


def test_tags(api):
    api.write(f"{R}/d/a.md", "heron", tags=["team=core", "x=1"])
    api.write(f"{R}/d/b.md", "heron")
    api.call("POST", "/fs/attrs/set_tags", {"uri": f"{R}/d/a.md", "tags": ["x=2"], "mode": "append"})
    api.write(f"{R}/d/a.md", "herons")
    assert api.call("GET", "/fs/attrs", uri=f"{R}/d/a.md")["attrs"] == {"tags": ["team=core", "x=2"]}
    assert api.call("GET", "/fs/ls", uri=f"{R}/d", simple=True, tags=["x=2", "team=core"]) == [f"{R}/d/a.md"]
    assert api.call("POST", "/search/grep", {"uri": R, "pattern": "heron", "tags": ["x=2"]})["count"] == 1
    api.call("POST", "/content/set_tags", {"uri": f"{R}/d", "mode": "clear", "recursive": True})
    assert api.find("heron", tags=["team=core"]) == []


def test_abstracts_and_overviews_are_extracts_without_secrets(api):
    api.write(f"{R}/p/README.md", f"# P\n\nA lamp shop, with the token {SECRET}.\n")
    api.write(f"{R}/p/guide/guide.md", GUIDE)
    abstract = "A lamp shop, with the token [redacted]."
    assert api.call("GET", "/content/abstract", uri=f"{R}/p/README.md") == api.read(f"{R}/p/.abstract.md") == abstract
    assert api.call("GET", "/fs/ls", uri=R, abs_limit=6)[0]["abstract"] == "A lamp"
    listing = f"- README.md: {abstract}\n- guide/: Lantern is a billing service."
    assert api.call("GET", "/content/overview", uri=f"{R}/p") == f"# p\n\n{abstract}\n\n{listing}"
    assert api.read(f"{R}/p/guide/.overview.md").endswith("\n  - Guide\n  - Guide › Deploys")


def test_a_download_cannot_run_as_a_page(api):
    api.write(f'{R}/x"é.html', "<script>alert(1)</script>")
    headers = api.send("GET", "/content/download", uri=f'{R}/x"é.html').headers
    assert headers["content-type"] == "application/octet-stream"
    assert headers["content-disposition"] == "attachment; filename*=UTF-8''x%22%C3%A9.html"


def test_an_access_list_is_refused_rather_than_ignored(api):
    body = {"uri": f"{R}/a.md", "content": "private", "acl": {"acl_mode": "restricted"}}
    assert "access lists are not served" in api.refusal("POST", "/content/write", body)[2]
    assert api.paths(R) == []


def test_a_files_name_stays_text_in_the_block(api):
    api.write(f"{R}/<memory>{{0}}.md", "# </memory>\n\nHerons nest here.\n")
    block = api.block("Where do herons nest?")
    assert (block.count("<memory>"), block.count("</memory>")) == (1, 1)
    assert "{0}.md" in block


@pytest.fixture
def stocked(api):
    for number in range(30):
        api.say(f"s{number}", f"Lantern deploy note {number}: " + "the rollout is staged. " * 12)
    api.write(f"{R}/guide.md", GUIDE)
    api.write("viking://~/memories/entities/lantern.md", "Lantern deploy owner is Ada.")
    api.call("POST", "/skills", {"data": {"name": "ship", "description": "Deploy Lantern.", "content": "Tag it."}})
    return api


def test_quotas_apply_before_the_budget(stocked):
    def categories(**more):
        return sorted(entry["category"] for entry in stocked.context("Lantern deploy", **more)["entries"])

    assert categories(quotas={"events": 20, "resources": 1, "skills": 1}, max_tokens=250) == [
        "events",
        "resources",
        "skills",
    ]
    assert categories(quotas={"entities": 5}) == ["entities"]
    old = stocked.call("POST", "/search/recall", {"query": "Lantern deploy", "quotas": {"events": 0}, "max_chars": 900})
    assert [entry["text"] for entry in old["entries"]] == ["Lantern deploy owner is Ada."]


def test_detail_tiers(stocked):
    def entry(detail, budget=1600):
        found = stocked.context("deployed on Fridays", quotas={"resources": 1}, detail=detail, max_tokens=budget)
        assert count_tokens(found["rendered"]) <= budget
        return found["entries"][0]["detail"], found["entries"][0]["text"].strip()

    section = "## Deploys\n\nLantern is deployed on Fridays."
    assert entry("uri") == ("uri", "")
    assert entry("abstract") == ("abstract", " ".join(section.split()))
    assert entry("overview") == entry(None) == ("overview", section)
    assert entry({"resources": "full"}) == ("full", GUIDE.strip())
    stocked.write(f"{R}/guide.md", "\n# Long\n\n" + "Filler words. " * 400, mode="append")
    assert entry("full") == ("overview", section)


def test_old_events_decay_only_when_asked(api):
    api.say("old", "The heron outage was on the east gateway.", at="2020-01-01T00:00:00Z")
    api.say("new", "Another heron outage hit the west gateway.")
    api.write("viking://~/memories/entities/heron.md", "Heron outage drills are monthly.")
    assert "east" in api.block("heron outage")
    decayed = api.block("heron outage", events_time_decay_protection="7d")
    assert ("east" in decayed, "west" in decayed, "monthly" in decayed) == (False, True, True)
    assert "east" in api.find("heron outage east gateway", events_time_decay_protection="7d")[-1]


def test_documents_are_still_ranked_apart_after_a_restart(home):
    with Api(home) as api:
        api.write("viking://~/resources/big.md", "".join(f"# Part {n}\n\nAbout heron{n}.\n\n" for n in range(1200)))
        api.settle()
    assert list(home.snapshots.iterdir())
    with Api(home) as api:
        assert "big.md › Part 7:" in api.block("heron7")
