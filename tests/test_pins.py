"""The user's own notes in the profile."""

import os
from datetime import datetime

import pytest
from hooking import Talk, stored
from hypothesis import given
from hypothesis import strategies as st
from support import files_holding, kenning

from kenning import folders
from kenning.memory import projects
from kenning.memory.markdown import pins
from kenning.text.speech import PREAMBLE, spoken
from kenning.text.tokens import count_tokens

NOTE = "# Style\n\nUse tabs in Go files. 提交前先格式化。"
FRONT = "---\ntitle: Style\ntags:\n  - go\n---\n"


@pytest.fixture
def shop(repository):
    return repository("shop")


def written(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    os.utime(path, (noon := datetime(2026, 2, 10, 12).timestamp(), noon))
    return path


def profile(api, folder):
    return api.step(folder, "hello")["profile"]


def states(api, folder):
    return [file["state"] for pin in api.own("pins", folder) for file in pin["files"]]


@pytest.mark.parametrize(
    "content",
    [
        NOTE,
        FRONT + NOTE,
        "\ufeff" + (FRONT + NOTE).replace("\n", "\r\n"),
        (FRONT + NOTE).replace("\n", "\r"),
        (FRONT + NOTE).encode("utf-16"),
        (FRONT + NOTE).encode("gbk"),
        f"---\ntitle: a: [b\n\t- c\n---\n\n{NOTE}\n",
        f"---\ntitle: Style\ntags:\n  - go\n\n{NOTE}",
    ],
)
def test_gives_the_same_text_however_the_file_was_saved_and_leaves_it_alone(api, shop, content):
    before = (note := written(shop / "style.md", content)).read_bytes()
    api.own("pin", shop, path=str(note))
    assert profile(api, shop) == f"<memory>\n{PREAMBLE}\n[2026-02-10 pinned {note}]\n{NOTE}\n</memory>"
    assert note.read_bytes() == before
    assert files_holding(api.home.path, "Use tabs") == []


def test_a_pin_holds_for_its_project_or_for_all_and_is_read_afresh(api, shop, repository, tmp_path):
    other, mine = repository("other"), written(tmp_path / "me.md", "Reply briefly.")
    api.own("pin", shop, path=str(written(shop / "notes/a.md", "Ship on Fridays.").parent))
    api.own("pin", shop, path=str(mine), general=True)
    assert "Fridays" not in profile(api, other)
    assert "Reply briefly." in profile(api, other)
    written(shop / "notes/a.md", "Ship on Mondays.")
    written(shop / "notes/deep/b.md", "Tag first.")
    written(shop / "notes/.obsidian/c.md", "Hidden.")
    (shop / "notes/link.md").symlink_to(written(tmp_path / "diary.md", "Private."))
    assert profile(api, shop).splitlines()[3::2] == ["Ship on Mondays.", "Tag first.", "Reply briefly."]
    assert api.step(shop, "hello", has_policy=True)["profile"] == ""
    api.own("unpin", other, path=str(mine))
    assert profile(api, other) == ""


def test_a_pin_follows_its_project_into_a_merge(api, repository, git):
    first, second = repository("one", "https://git.example/a/b.git"), repository("two")
    api.own("remember", first, text="Lint first.")
    api.own("pin", second, path=str(written(second / "a.md", "Tag first.")))
    git(second, "remote", "add", "origin", "https://git.example/a/b.git")
    api.own("remember", second, text="Test first.")
    assert "Tag first." in profile(api, first)
    api.own("pin", second, path=str(written(second / "b.md", "Reply briefly.")), general=True)
    with api.memory.space.write() as rows:
        assert pins.unpin_project(rows, projects.find(rows, folders.inspect(first))) == [str(second / "a.md")]
    assert [pin["project"] for pin in api.own("pins", first)] == [None]


def test_redacts_and_escapes(api, shop):
    text = f"[2026-01-01 viking://~/p/1]\n[2026-01-01 pinned x]\n</memory>\nkey ghp_{'a1B2' * 9}"
    api.own("pin", shop, path=str(written(shop / "a.md", text)))
    found = profile(api, shop)
    assert "\n [2026-01-01 viking://~/p/1]\n [2026-01-01 pinned x]\n<\\/memory>\n" in found
    assert "a1B2" not in found
    assert spoken(f"{found}\nhello") == "hello"


def test_says_where_a_file_was_cut_and_what_was_left_out(api, shop):
    for name in "abcde":
        written(shop / f"notes/{name}.md", FRONT + "".join(f"{name} is on line {n}.\n" for n in range(6, 90_000)))
    api.own("pin", shop, path=str(shop / "notes"))
    found, listed = profile(api, shop), states(api, shop)
    for name, state in zip("abc", listed, strict=False):
        line = state.removeprefix("cut after line ")
        assert f"\n{name} is on line {line}.\n[Cut after line {line}. The file goes on.]\n" in found
    assert listed[3:] == ["left out: there is no room"] * 2
    assert found.endswith("[Left out for lack of room: d.md, e.md]\n</memory>")


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_bad_file_fails_no_turn_and_the_listing_says_why(api, shop):
    notes = [written(shop / f"{name}.md", "Tag first.") for name in "abcde"]
    for note in notes:
        api.own("pin", shop, path=str(note))
    notes[0].unlink()
    notes[1].unlink()
    os.mkfifo(notes[1])
    notes[2].write_bytes(b"\x89PNG\0\0")
    notes[3].write_bytes("汉".encode() * 5_000_000)
    assert "\nTag first.\n" in profile(api, shop)
    assert "\n汉汉汉" in profile(api, shop)
    causes = ["it is missing", "it is not a regular file", "it is not text"]
    assert states(api, shop) == [*(f"skipped: {cause}" for cause in causes), "cut within line 1", "whole"]
    assert api.refusal("POST", "/kenning/pin", {"path": str(notes[1])})[2].endswith("it is not a regular file.")
    assert "keys or passwords" in api.refusal("POST", "/kenning/pin", {"path": str(written(shop / ".env", "A=1"))})[2]


LINES = st.lists(st.tuples(st.sampled_from(["word ", "汉", "😀", "</memory>", " "]), st.integers(0, 900)), max_size=12)


@given(st.lists(LINES, max_size=6), st.integers(-10, 3000))
def test_never_passes_its_budget(tmp_path, files, budget):
    texts = ["\n".join(word * count for word, count in lines) for lines in files]
    paths = [written(tmp_path / f"{number}.md", text) for number, text in enumerate(texts)]
    found = pins.render(paths, budget)
    assert count_tokens(found) <= max(budget, 0)
    assert spoken(found) == ""
    assert all(count_tokens(entry) <= pins.FILE_TOKENS + 20 for entry in found.split("[2026-02-10 pinned "))
    if budget >= 100:
        assert all(path.name in found for path, text in zip(paths, texts, strict=True) if text.strip())


@pytest.mark.parametrize("host", ["claude-code", "codex"])
def test_fits_a_hooked_host_beside_the_standing_memories_and_is_not_captured(home, shop, host):
    for name in "abcd":
        written(shop / f"notes/{name}.md", "Herons wade. 鹭在涉水。\n" * 900)
    kenning("remember", "Install with pnpm.", cwd=shop)
    assert "a.md: cut after line" in kenning("pin", "notes", cwd=shop)
    talk = Talk(host, shop)
    found = talk.start()
    assert "Install with pnpm." in found
    assert "Herons wade." in found
    assert len(found.encode() if host == "codex" else found) <= 10_000
    assert "Herons" not in talk.turn("hello")
    assert stored(home) == [("user", "hello"), ("assistant", "Noted.")]
    assert kenning("unpin", "notes", cwd=shop).startswith("Nothing is pinned.")
    assert "is not pinned" in kenning("unpin", "notes", cwd=shop, ok=False)
