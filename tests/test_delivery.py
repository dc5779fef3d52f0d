"""Delivery receipts, over real repositories."""

import hashlib
import json
import os
import shlex
import struct
import subprocess
import sys

import pytest
from support import ROOT_KEY, Api, kenning, web
from working import edited, planned, ran, work

from kenning import folders
from kenning.delivery import page, receipt
from kenning.delivery.artefacts import secret_lines
from kenning.records import ToolCall, now

NOTHING = {"project": "shop", "session": None, "commands": [], "files": [], "said": [], "todo": []}
PNG = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + struct.pack(">II", 640, 360) + b"\x08\x02\0\0\0\0\0\0\0"
TOKEN = "ghp_" + "a1B2" * 9


@pytest.fixture
def commit(git):
    def make(folder, files):
        for name, text in files.items():
            (folder / name).write_text(text)
        git(folder, "add", "-A")
        git(folder, "commit", "-m", "More")

    return make


@pytest.fixture
def shop(repository, tmp_path, git, commit):
    """With one file, pushed to a remote on this disk."""
    git(tmp_path, "init", "--bare", "-b", "main", "remote.git")
    shop = repository("shop", "../remote.git")
    git(shop, "branch", "-M", "main")
    commit(shop, {"cart.py": "total = 0\n"})
    git(shop, "push", "-u", "origin", "main")
    return shop


def made(folder, **asked):
    return receipt.make(NOTHING, folders.inspect(folder), receipt.Asked(**{"by_hand": True} | asked))


def kinds(found, group):
    return [(line["kind"], *filter(None, map(line["facts"].get, ("path", "command", "text")))) for line in found[group]]


def line(found, *among):
    (one,) = (one for group in ("verified", "local", "unverified") for one in found[group] if one["kind"] in among)
    return one


def published(folder, ask):
    among = ("pushed", "push_logged", "unpushed", "no_push", "not_asked", "no_answer", "moved", "no_remote")
    return line(made(folder, ask_remote=ask), *among)


def test_each_line_is_sorted_by_its_evidence(shop, commit):
    commit(shop, {"tax.py": "rate = 1\n", "old.py": "", ".gitignore": "dist\n"})
    (shop / "cart.py").write_text("total = 1\n")
    (shop / "old.py").unlink()
    (shop / "dist").mkdir()
    (shop / "dist/shot.png").write_bytes(PNG)
    python = shlex.quote(sys.executable)
    good, bad = f"{python} -c 'print(7443)'", f"{python} -c 'exit(3)'"
    words = ["receipt", "dist", "gone.zip", "--run", good, "--run", bad, "--claim", "It is *fast*"]
    printed = kenning(*words, "--json", cwd=shop, ok=False)
    found, after = json.JSONDecoder().raw_decode(printed)
    assert printed[after:].strip() == "7443"
    head = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=shop, text=True).strip()
    assert (found["branch"], found["commit"]) == ("main", head)
    assert kinds(found, "verified") == [
        *(("ran", bad), ("ran", good), ("tracked", ".gitignore"), ("tracked", "tax.py"), ("scanned",))
    ]
    assert [(one["failed"], one["facts"]["exit_code"]) for one in found["verified"][:2]] == [(True, 3), (False, 0)]
    assert kinds(found, "local") == [
        *(("unpushed",), ("untracked", "dist/shot.png"), ("changed", "cart.py"), ("deleted", "old.py"))
    ]
    measured = {"size": len(PNG), "sha256": hashlib.sha256(PNG).hexdigest(), "width": 640, "height": 360}
    assert line(found, "untracked")["facts"] == {"path": "dist/shot.png", **measured}
    assert kinds(found, "unverified") == [("missing", "gone.zip"), ("said", "It is *fast*")]
    assert [one["evidence"] for one in found["unverified"]] == [None, None]
    text = kenning(*words, cwd=shop, ok=False)
    assert "5 verified (**1 failed**), 4 local only, 2 unverified." in text
    assert f"- 🔴 **Failed:** `{bad}`: exit code 3" in text
    assert "640 × 360 pixels" in text
    assert "- ⚪ It is \\*fast\\*: `________`" in text


def test_no_remote_no_commit_and_no_repository(repository, tmp_path, git):
    assert kinds(made(repository("alone"), ask_remote=True), "local") == [("no_remote",)]
    (new := tmp_path / "new").mkdir()
    (new / "a.txt").write_text("a")
    assert kinds(made(new, files=["a.txt"]), "local") == [("no_repository",), ("untracked", "a.txt")]
    git(new, "init", "-b", "trunk")
    git(new, "add", "a.txt")
    found = json.loads(kenning("receipt", "--json", cwd=new))
    assert (found["branch"], found["commit"]) == ("trunk", None)
    assert (kinds(found, "local"), kinds(found, "unverified")) == (
        [("no_commit",), ("changed", "a.txt")],
        [("no_check",)],
    )
    (new / ".git/HEAD").write_text("rubbish")
    assert (made(new)["verified"], kinds(made(new), "unverified")[0]) == ([], ("no_disk",))


def test_only_the_remote_or_a_logged_push_shows_that_a_commit_is_there(shop, git, commit, tmp_path):
    def both(folder=shop):
        return [published(folder, ask)["kind"] for ask in (True, False)]

    assert both() == ["pushed", "push_logged"]
    commit(shop, {"a": "1"})
    assert both() == ["unpushed", "no_push"]
    git(shop, "update-ref", "refs/remotes/origin/main", "HEAD")
    assert both() == ["unpushed", "not_asked"]
    assert published(shop, True)["facts"]["count"] == 1
    git(shop, "push", "origin", "main")
    git(tmp_path, "clone", "remote.git", "other")
    assert both(tmp_path / "other") == ["pushed", "not_asked"]
    commit(tmp_path / "other", {"b": "2"})
    git(tmp_path / "other", "push")
    assert both()[0] == "moved"
    git(shop, "fetch")
    git(shop, "checkout", "--detach")
    assert (both()[0], made(shop)["branch"]) == ("pushed", None)


def test_a_remote_that_does_not_answer_verifies_nothing_and_only_the_user_asks_it(shop, git, api, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with web({}) as (url, asked):
        git(shop, "remote", "set-url", "origin", url.replace("//", "//ada:hunter22@") + "/shop.git")
        work(api, shop, "dsh-one", now(), "Go.")
        api.tool(shop, "memory_receipt")
        api.own("receipt", session="one")
        assert asked == []
        found = api.own("receipt", session="one", ask_remote=True)
    assert asked and line(found, "no_answer")["group"] == "unverified"
    assert "hunter22" not in json.dumps(found)


def test_a_repositorys_own_configuration_runs_nothing(shop, git, commit, repository, tmp_path):
    def program(name):
        (path := tmp_path / name).write_text(f"#!/bin/sh\ntouch {shlex.quote(str(path))}.ran\nexit 1\n")
        path.chmod(0o755)
        return str(path)

    inner, trap = repository("shop/inner"), program("trap")
    commit(inner, {".gitattributes": "* filter=inner\n", "a": "1"})
    commit(shop, {".gitattributes": "*.py filter=a=b.c diff=x\n*.md filter=p\n", "a.md": "1", ".gitmodules": ""})
    for folder, name in ((inner, "a"), (shop, "cart.py"), (shop, "a.md")):
        os.utime(folder / name, (1, 1))
    git(inner, "config", "filter.inner.clean", trap)
    keys = "core.fsmonitor core.pager core.sshCommand filter.a=b.c.clean filter.p.process diff.x.textconv diff.external"
    for key in [*keys.split(), "gpg.program", "remote.origin.uploadpack"]:
        git(shop, "config", key, trap)
    for key in ("filter.p.required", "log.showSignature"):
        git(shop, "config", key, "true")
    git(shop, "config", "protocol.ext.allow", "always")
    (shop / ".git/hooks").mkdir(exist_ok=True)
    (shop / ".git/hooks/post-index-change").symlink_to(trap)
    index = (shop / ".git/index").read_bytes()
    found = made(shop, ask_remote=True)
    assert (kinds(found, "local"), line(found, "submodules")["group"]) == ([("unpushed",)], "unverified")
    git(shop, "config", "remote.origin.url", f"ext::{trap}")
    assert published(shop, True)["kind"] == "no_answer"
    (tmp_path / "user/.gitconfig").write_text(f"[core]\nsshCommand = {program('own')}\n[ssh]\nvariant = simple\n")
    git(shop, "config", "remote.origin.url", "ssh://127.0.0.1/shop.git")
    assert published(shop, True)["kind"] == "no_answer"
    assert [path.name for path in tmp_path.glob("*.ran")] == ["own.ran"]
    assert (shop / ".git/index").read_bytes() == index


def test_a_change_that_git_was_told_to_overlook_is_not_verified(shop, git):
    git(shop, "update-index", "--assume-unchanged", "cart.py")
    (shop / "cart.py").write_text("total = 2\n")
    assert kinds(made(shop), "local") == [("unwatched", "cart.py")]


def test_a_secret_is_red_and_never_shown(shop):
    (shop / "settings.py").write_bytes(f"\ufeffport = 1\r\ntoken = '{TOKEN}'\r\n".encode("utf-16-le"))
    (shop / ".env").write_text("DEBUG=1\n")
    (shop / "blob.bin").write_bytes(b"\0\1")
    found = made(shop, claims=[f"Use {TOKEN}"])
    red = [(one["kind"], one["facts"]) for one in found["verified"] if one["failed"]]
    assert red == [("secret_file", {"path": ".env"}), ("secret", {"path": "settings.py", "lines": "2"})]
    assert ("scanned",) not in kinds(found, "verified")
    assert line(found, "unscanned")["facts"] == {"count": 1}
    assert found["local"][0]["facts"] == {"path": ".env", "size": 8}
    assert TOKEN not in json.dumps(found) + page.markdown(found)


def test_code_that_handles_secrets_is_not_one():
    key = "-----BEGIN PRIVATE KEY-----\n" + ("A" * 64 + "\n") * 3 + "-----END PRIVATE KEY-----\n"
    source = f'token = make_token(16)\n{key}password = "hunter22"\nexport KEY={TOKEN}\nmark = "[redacted]"\n'
    assert secret_lines(source, is_source=True) == [2, 7, 8]


def test_the_tool_uses_what_was_recorded_and_runs_nothing(shop, api, tmp_path):
    background = ToolCall("c", "bash", {"command": "npm run build", "run_in_background": True}, "", "completed")
    steps = [ran("mypy"), ran("pytest", 1), edited("cart.py"), ran("pytest"), ran("grep x y", 1), ran("cat deploy.sh")]
    steps += [ran("ruff check", 2), ran("cargo test | tail", 0, "2 failed"), ran("go test | tail"), background]
    steps += [ran("git push"), planned(Add_tax="completed", Write_docs="pending")]
    work(api, shop, "dsh-one", now(), "Fix the cart.", *steps, "I looked. All **tests** pass.")
    work(api, shop, "dsh-helper", now() + 20_000, "", ran("tox"), parent="dsh-one")
    found = api.own("receipt", session="one")
    commands = {one["facts"]["command"]: one for one in found["verified"] if "command" in one["facts"]}
    assert {
        text: (one["failed"], one["facts"]["exit_code"], "stale" in one["facts"]) for text, one in commands.items()
    } == {
        "ruff check": (True, 2, False),
        "cargo test | tail": (True, 0, False),
        "mypy": (False, 0, True),
        "pytest": (False, 0, False),
        "git push": (False, 0, False),
        "tox": (False, 0, False),
    }
    assert "ruff check" in api.tool(shop, "memory_read", uri=commands["ruff check"]["facts"]["uri"])
    assert kinds(found, "unverified") == [
        *(("no_outcome", "go test | tail"), ("no_outcome", "npm run build")),
        *(("said", "All tests pass."), ("said", "Add tax"), ("todo", "Write docs")),
    ]
    told = api.tool(shop, "memory_receipt", claims=["Deployed"], run=[f"touch {tmp_path}/ran"])
    assert "🔴 **Failed:** `ruff check`: exit code 2" in told
    assert "⚪ Deployed: `________`" in told
    assert not (tmp_path / "ran").exists()


def test_a_check_is_out_of_date_after_a_change_that_no_tool_made(shop, api):
    work(api, shop, "dsh-one", now() - 60_000, "Check it.", ran("pytest"))
    os.utime(shop / "cart.py", (1, 1))
    assert "stale" not in line(api.own("receipt", session="one"), "exited")["facts"]
    (shop / "cart.py").write_text("broken")
    assert line(api.own("receipt", session="one"), "exited")["evidence"].endswith("files have changed since")


def test_the_tool_stays_inside_the_project(shop, api, tmp_path, git):
    (outside := tmp_path / "outside").mkdir()
    (outside / "diary").write_text("private")
    (shop / "link").symlink_to(outside / "diary")
    os.mkfifo(shop / "pipe")
    for name in ("../outside/diary", "link", ".git/config", str(outside)):
        assert "is not in this project's folder" in api.tool(shop, "memory_receipt", files=[name])
    assert "is not the name of a file" in api.tool(shop, "memory_receipt", files=["a\0"])
    work(api, shop, "dsh-one", now(), "Go.", edited(str(outside / "diary")), edited("link"))
    told = api.tool(shop, "memory_receipt", files=["pipe"])
    assert "`pipe` (it was not read)" in told
    assert hashlib.sha256(b"private").hexdigest() not in told
    git(shop, "config", "core.worktree", str(outside))
    assert "diary" not in api.tool(shop, "memory_receipt")
    assert "the home folder is not a project" in api.tool(tmp_path / "user", "memory_receipt")


def test_the_disk_is_read_only_for_the_servers_own_key(home, shop):
    with Api(home, "keys") as api:
        made = api.with_key(ROOT_KEY).call("POST", "/admin/accounts", {"account_id": "a", "admin_user_id": "ada"})
        ada = api.with_key(made["user_key"])
        ada.converse(shop, "one", "Go.", "It works.")
        found = ada.own("receipt", session="one", ask_remote=True)
        assert (found["verified"], found["local"], found["commit"], found["worktrees"]) == ([], [], None, [])
        assert "SHA-256" not in ada.tool(shop, "memory_receipt", files=["cart.py"])


def test_a_worktree_can_be_chosen_and_no_other_folder(shop, api, git, tmp_path):
    git(shop, "worktree", "add", "-b", "hotfix", tmp_path / "hotfix")
    work(api, tmp_path / "hotfix", "dsh-one", now(), "Go.")
    assert api.own("receipt", session="one", worktree=str(tmp_path / "hotfix"))["branch"] == "hotfix"
    assert api.refusal("POST", "/kenning/receipt", {"session": "one", "worktree": str(tmp_path)})[0] == 400


def test_many_and_oddly_named_files(shop):
    for name in ("-x", "a b`c", "订单.md", ":(top)*", "line\nbreak", *(f"{n}.txt" for n in range(250))):
        (shop / name).write_text("x")
    found = made(shop, files=["订单.md", "a b`c"])
    assert "`` a b`c ``: not tracked" in page.markdown(found)
    assert (len(found["local"]), line(found, "more_changes")["facts"]["count"]) == (201, 55)
    assert "Name fewer" in kenning("receipt", ".", cwd=shop, ok=False)


def test_the_command_chooses_its_session_and_can_be_switched_off(shop, home, repository):
    with Api(home) as api:
        work(api, shop, "dsh-first", now(), "One.", ran("true"), ran("pytest", 1))
        work(api, shop, "dsh-second", now() + 9000, "Two.", ran("mypy"))
    assert "`mypy`: exit code 0" in kenning("receipt", cwd=shop)
    assert "`pytest`: exit code 1" in kenning("receipt", "--session", "first", cwd=shop, ok=False)
    assert "Tests (none was run or recorded)" in kenning("receipt", "--no-session", "--offline", cwd=shop)
    assert "no session called" in kenning("receipt", "--session", "first", cwd=repository("other"), ok=False)
    hidden = ["sh test.sh | cat", "sh test.sh || true"]
    (shop / "test.sh").write_text("exit 1\n")
    found = json.loads(kenning("receipt", "--no-session", "--json", *(f"--run={one}" for one in hidden), cwd=shop))
    assert kinds(found, "unverified") == [("no_outcome", one) for one in hidden]
    assert "needs a command" in kenning("receipt", "--run", " ", cwd=shop, ok=False)
    home.settings.write_text(home.settings.read_text() + "receipts = false\n")
    assert "switched off" in kenning("receipt", "--run", "touch ran", cwd=shop, ok=False)
    assert not (shop / "ran").exists()
