"""A card that travels as a file, with the uncommitted changes."""

import json
import os
import shutil
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
from logs import ClaudeCode, assistant, user
from support import files_holding, kenning
from teams import Team

from kenning.errors import KenningError
from kenning.git import Repository
from kenning.memory.handoff import inbox, patch

KEY = "ghp_" + "a1B2" * 9


@pytest.fixture
def sync(home, tmp_path):
    (folder := tmp_path / "Sync").mkdir()
    home.settings.write_text(f"embedder = 'none'\ninbox = '{folder}'\n")
    return folder


@pytest.fixture
def desk(repository, git):
    path = repository("desk")
    for name in ("cart.py", "old.py", "staged.py"):
        (path / name).write_text(f"# {name}\ntotal = 0\n")
    (path / ".gitignore").write_text("build/\n")
    git(path, "add", ".")
    git(path, "commit", "-m", "Add the cart")
    return path


@pytest.fixture
def laptop(desk, git, tmp_path):
    git(tmp_path, "clone", str(desk), "laptop")
    return tmp_path / "laptop"


def send(folder, *words):
    log = ClaudeCode("aaaa-1111", str(folder))
    if not log.path.exists():
        kenning("import", str(log.add(user("Fix the cart. Never use floats."), assistant("Half done.")).path))
    return json.loads(kenning("handoff", "--json", *(words or ["--send"]), cwd=folder))


def tree(folder, with_git=False):
    found = (path for path in folder.rglob("*") if path.is_file())
    named = {path.relative_to(folder).as_posix(): path.read_bytes() for path in found}
    return {name: data for name, data in named.items() if with_git or not name.startswith(".git/")}


def changes(folder, *included):
    return patch.take(Repository(folder), frozenset(included), folder / "nowhere")


def test_a_card_is_taken_once_and_its_patch_is_applied_only_on_request(sync, desk, laptop, home):
    (desk / "cart.py").write_text("total = 1\n")
    sent, before = send(desk), tree(laptop)
    (listed,) = json.loads(kenning("inbox", "--json", cwd=laptop))["cards"]
    assert (listed["id"], listed["label"], listed["files"], listed["fits_here"]) == (sent["id"], "Claude Code", 1, True)
    assert "+total = 1" in kenning("inbox", "show", sent["id"], "--patch")
    assert "Never use floats." in kenning("inbox", "show", sent["id"][:4])
    copy = shutil.copy(sent["path"], home.path.parent / "mailed.json")
    shutil.copy(sent["path"], sync / f"{sent['id']}.handoff (conflicted copy).json")

    text = kenning("inbox", "take", sent["id"], cwd=laptop)
    assert "- [user] Never use floats." in text
    assert f"`kenning inbox apply {sent['id']}`" in text
    assert kenning("handoff", f"card-{sent['id']}") == text
    assert tree(laptop) == before
    assert list(tree(sync)) == [f"taken/{sent['id']}.handoff.json"]
    assert "No card is waiting" in kenning("inbox")
    assert "taken before" in kenning("inbox", "take", sent["id"], "--apply", cwd=laptop, ok=False)

    assert kenning("inbox", "apply", sent["id"], cwd=laptop) == "Changed 1 file:\n  cart.py\n"
    assert tree(laptop) == tree(desk)
    assert "already has" in kenning("inbox", "apply", sent["id"], cwd=laptop, ok=False)

    shutil.rmtree(sync / "taken")
    assert "taken before" in kenning("inbox", "take", str(copy), cwd=laptop, ok=False)
    kenning("redact", "floats", "--yes")
    assert "Never use [redacted]." in kenning("handoff", f"card-{sent['id']}")
    kenning("forget", "--text", "Never use", "--yes")
    assert files_holding(home.path, "Never use") == []


def test_a_refusal_leaves_the_card_waiting(sync, desk, laptop):
    (desk / "cart.py").write_text("total = 1\n")
    (desk / "new.py").write_text("new = 1\n")
    (laptop / "cart.py").write_text("total = 2\n")
    sent, before = send(desk), tree(laptop)
    assert "does not fit" in kenning("inbox", "take", sent["id"], "--apply", cwd=laptop, ok=False)
    subprocess.run(["git", "init", "-q", other := laptop.parent / "other"], check=True)
    assert "--force" in kenning("inbox", "take", sent["id"], cwd=other, ok=False)
    assert "another project's" in kenning("handoff", "aaaa", "--send", cwd=other, ok=False)
    assert (tree(laptop), len(tree(sync))) == (before, 1)
    assert "card-" not in kenning("sessions", "--all")
    (laptop / "cart.py").write_text("# cart.py\ntotal = 0\n")
    assert "It was applied." in kenning("inbox", "take", sent["id"], "--apply", cwd=laptop)
    assert tree(laptop) == tree(desk)


def test_with_a_team_server_the_patch_stays_off_it_and_no_machine_takes_a_card_again(tmp_path, monkeypatch, repository):
    with closing(Team(tmp_path, monkeypatch, repository)) as team:
        desk = team.machine("desk", "ada")
        (desk.shop / "cart.py").write_text("bluefinch = 1\n")
        card = send(desk.shop, "-o", str(tmp_path))["path"]
        laptop = team.machine("laptop", "ada")
        assert "Never use floats." in laptop.run("inbox", "take", card, "--apply")
        assert tree(laptop.shop) == tree(desk.shop)
        assert "taken before" in desk.run("inbox", "take", card, ok=False)
        assert not team.network.carried(json.loads(Path(card).read_text())["card"]["patch"])
        assert not team.network.carried("bluefinch")


def test_a_damaged_card_gets_a_clear_message_and_changes_nothing(sync, desk, laptop):
    (desk / "cart.py").write_text("total = 1\n")
    sent = send(desk)
    path, before = Path(sent["path"]), tree(laptop)
    whole = path.read_bytes()
    for data, message in [
        (whole[:-200], "has not finished syncing"),
        (b"", "has not finished syncing"),
        (whole.replace(b"Never", b"Always"), "checksum does not match"),
        (whole.replace(b'handoff": 1', b'handoff": 2'), "newer Kenning"),
        (b"[1]", "not a handoff card"),
    ]:
        path.write_bytes(data)
        assert message in kenning("inbox", "take", sent["id"], "--apply", cwd=laptop, ok=False)
        assert tree(sync) == {path.name: data}
    assert "not a handoff card" in kenning("inbox")
    assert tree(laptop) == before
    assert "card-" not in kenning("sessions", "--all")
    path.write_bytes(b"\xef\xbb\xbf" + json.dumps(json.loads(whole), indent=4).replace("\n", "\r\n").encode())
    (sync / f".syncthing.{path.name}.tmp").write_bytes(whole[:50])
    assert [[one.id for one in inbox.waiting(sync)[0]], inbox.waiting(sync)[1]] == [[sent["id"]], []]


def test_no_commit_no_remote_no_repository_and_no_inbox(tmp_path, git, home):
    fresh, twin, plain = (tmp_path / name for name in ("fresh", "twin", "plain"))
    for folder in (fresh, twin, plain):
        folder.mkdir()
    for folder in (fresh, twin):
        git(folder, "init")
    (fresh / "a.py").write_text("a = 1\n")
    sent = send(fresh, "-o", str(tmp_path / "card.json"))
    assert "There is no inbox yet" in kenning("handoff", "--send", cwd=fresh, ok=False)
    assert "already exists" in kenning("handoff", "-o", sent["path"], cwd=fresh, ok=False)
    assert "in none" in kenning("inbox", "apply", sent["path"], cwd=plain, ok=False)
    kenning("inbox", "take", sent["path"], "--apply", cwd=twin)
    assert tree(twin) == {"a.py": b"a = 1\n"}
    assert Path(sent["path"]).exists()
    git(fresh, "commit", "--allow-empty", "-m", "Begin")
    assert "is on no remote" in kenning("handoff", "-o", str(tmp_path), cwd=fresh)
    assert "with no patch" in kenning("handoff", "aaaa", "-o", str(tmp_path), "--no-patch", cwd=plain)


@pytest.mark.skipif(os.name != "posix", reason="needs any name for a file")
def test_every_kind_of_change_arrives_and_git_is_left_as_it_was(desk, laptop, git):
    git(desk, "config", "diff.noprefix", "true")
    (desk / "staged.py").write_text("staged = 1\n")
    git(desk, "add", "staged.py")
    (desk / "old.py").unlink()
    (desk / "old.py").mkdir()
    (desk / "cart.py").chmod(0o755)
    new = {"old.py/in.py": b"x", "logo.png": bytes(range(256)) * 9, "空 白.txt": b"a\r\nb \r\n", "empty": b""}
    new |= {'-"q"\n*': b"diff --git a/x b/x\nindex 1 120000\n", os.fsdecode(b"caf\xe9"): b"\xe9\n"}
    for name, data in new.items():
        (desk / name).write_bytes(data)
    before = tree(desk, with_git=True)
    found = changes(desk)
    assert tree(desk, with_git=True) == before
    assert sorted(patch.apply(Repository(laptop), found.patch, found.commit)) == sorted(found.files)
    assert (tree(laptop), found.left_out) == (tree(desk), {})
    assert os.access(laptop / "cart.py", os.X_OK)


@pytest.mark.skipif(os.name != "posix", reason="needs links")
def test_what_must_not_travel_stays_behind_and_is_named(desk, git, repository):
    (desk / "was.py").write_text(f"token = '{KEY}'\n")
    (desk / ".gitattributes").write_text("*.vault filter=crypt\n")
    (desk / "was-link").symlink_to("cart.py")
    git(desk, "add", ".")
    git(desk, "commit", "-m", "Oops")
    (desk / "build").mkdir()
    (desk / "was-link").unlink()
    files = {"was.py": b"token = None\n", ".env": b"A=1\n", "ci.yml": f"token: {KEY}\n".encode(), "a.vault": b"plain"}
    files |= {"wide.txt": KEY.encode("utf-16"), "big.bin": bytes(patch.MAX_FILE + 1), "build/out": b"x", "ok.py": b"1"}
    for name, data in (files | {"was-link": b"x"}).items():
        (desk / name).write_bytes(data)
    (desk / "link").symlink_to("cart.py")
    repository("desk/inner")
    found = changes(desk)
    assert found.files == ["ok.py"]
    assert found.left_out == {
        **dict.fromkeys(("was.py", ".env", "ci.yml", "wide.txt"), "it may hold keys or passwords"),
        **dict.fromkeys(("link", "was-link", "inner/"), "it is a link or a repository"),
        **{"big.bin": "it is over 5 MiB", "a.vault": "git stores it through the filter crypt"},
    }
    assert changes(desk, "ci.yml", ".env").files == [".env", "ci.yml", "ok.py"]
    with pytest.raises(KenningError, match="no uncommitted change"):
        changes(desk, "cart.py")


def creating(name, mode="100644"):
    heading = f"diff --git a/{name} b/{name}\nnew file mode {mode}\n"
    return f"{heading}--- /dev/null\n+++ b/{name}\n@@ -0,0 +1 @@\n+x\n".encode()


@pytest.mark.skipif(os.name != "posix", reason="needs links")
@pytest.mark.parametrize(
    "part",
    [
        *map(creating, ("../outside/x", ".git/hooks/pre-commit", ".GIT/x", "a/../../outside/x", "door/x", "cart.py")),
        *(creating("link", mode) for mode in ("120000", "160000", " 120000", "0120000")),
        b"diff --git a/door b/gate\nrename from door\nrename to gate\n",
        b"diff --git a/door b/door\n--- a/door\n+++ b/door\n@@ -1 +1 @@\n-../outside\n\\ No newline here\n+/\n",
        b"diff --git a/x b/x\nnew file mode 100644\nGIT binary patch\nliteral 9999999999\n",
    ],
)
def test_a_patch_that_reaches_too_far_changes_nothing(laptop, tmp_path, part):
    (tmp_path / "outside").mkdir()
    (laptop / "door").symlink_to("../outside")
    before = tree(tmp_path, with_git=True)
    with pytest.raises(KenningError, match=r"Nothing was changed|may hold"):
        patch.apply(Repository(laptop), creating("fine.py") + part, "")
    assert tree(tmp_path, with_git=True) == before
