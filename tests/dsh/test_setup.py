import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml
from support import files_holding, kenning

from kenning.home import LAUNCHER
from kenning.hosts.dsh import upload
from kenning.hosts.dsh.install import Dsh, Profile

MANIFEST = {"name": "mine", "dependencies": {"x": "1"}, "dsh": {"profile": {"bundles": ["@deepseek-ai/dsh-base", "x"]}}}


@pytest.fixture
def desktop():
    """A profile that setup can change but not start."""
    profile = Profile(Dsh(Path(os.environ["DSH_HOME"]), None), "desktop")
    profile.path.mkdir(parents=True)
    profile.manifest.write_text(json.dumps(MANIFEST))
    return profile


def test_setup_with_no_node_twice_then_uninstall(dsh, home, tmp_path, monkeypatch):
    (tools := tmp_path / "bin").mkdir()
    (tools / "dsh").symlink_to(dsh.program)
    monkeypatch.setenv("PATH", str(tools))
    said = kenning("setup")
    assert [f"DSH {name}: installed, and seen to load." in said for name in ("web", "headless", "sdk")] == [True] * 3
    assert "Recalled: heron-" in said
    assert files_holding(home.path, "heron") == []
    manifest = dsh.home / "profiles/web/package.json"
    installed = manifest.read_bytes()
    (dsh.home / "profiles/web/node_modules/kenning-dsh/index.js").write_text("// an older release")
    assert "from another release.\n         Fix: Run `kenning setup dsh --profile web`." in kenning("doctor", ok=False)

    kenning("setup", "dsh")
    assert manifest.read_bytes() == installed
    assert "problem" not in kenning("doctor")
    kenning("remember", "Staging listens on 7443.")
    assert f"kept in {home.path}" in kenning("uninstall")
    (backup,) = manifest.parent.glob("*.kenning-backup")
    assert backup.stat().st_mode & 0o777 == 0o600
    assert json.loads(manifest.read_bytes()) == json.loads(backup.read_bytes())
    assert list(dsh.home.rglob("kenning-dsh")) == []
    assert "7443" in kenning("recall", "staging")


def test_setup_notices_a_plugin_that_does_not_load(dsh):
    dsh.patch("- {id: kenning, disabled: true}\n")
    assert "but DSH did not load the plugin" in kenning("setup", "--profile", "sdk", ok=False)


def test_the_upload_is_announced_and_can_be_turned_off(dsh, model, shop):
    patch = dsh.home / "cordis.patch.yml"
    patch.write_text(patch.read_text().replace("- {id: session-log-deepseek, disabled: true}\n", ""))
    assert "uploads its session log" in dsh.set_up("headless")
    dsh.headless(shop, "hello")
    assert "dsh_session_log" in model.requests[-1]
    assert "Turned it off" in kenning("setup", "dsh", "--profile", "headless", "--stop-log-upload")
    dsh.headless(shop, "hello")
    assert "dsh_session_log" not in model.requests[-1]
    assert "uploads its session log" not in dsh.set_up("headless")


@pytest.mark.skipif(os.name != "posix", reason="needs a POSIX terminal")
def test_on_a_terminal_setup_asks_about_the_upload(desktop):
    import pty

    ours, theirs = pty.openpty()
    os.write(ours, b"y\n")
    terminal = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    subprocess.run([*LAUNCHER, "setup", "--profile", "desktop"], **terminal, check=True, timeout=60)
    assert b"Turn that upload off? [Y/n]" in os.read(ours, 65536)
    assert not upload.is_on(desktop)


def test_installed_with_dsh_plugin_add(dsh, model, shop, needs):
    needs("pnpm")
    add = [dsh.program, "plugin", "--profile", "headless", "add", f"file:{kenning('bundle').strip()}"]
    subprocess.run(add, check=True, capture_output=True)
    dsh.headless(shop, "Staging listens on 7443.")
    dsh.headless(shop, "Which port does staging listen on?")
    assert "7443" in model.recalled()
    kenning("uninstall")
    assert Path(kenning("bundle").strip(), "index.js").exists()


def test_the_plugin_without_the_command_says_what_is_missing(dsh, model, shop, monkeypatch, tmp_path):
    dsh.set_up("headless")
    kenning("stop")
    (dsh.home / "profiles/headless/node_modules/kenning-dsh/install.json").unlink()
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "/kenning-init explains" in dsh.headless(shop, "hello")
    assert model.given()[-1].startswith("Memory is unavailable: the kenning command was not found")


@pytest.mark.parametrize(
    "before",
    [
        None,
        "",
        "# only a comment",
        "# mine\n[]\n",
        "[{id: a, disabled: true}, ]  # flow\n",
        "\ufeff# 注释\r\n\r\n- id: a\r\n  disabled: !!js process.platform === 'x'",
        "---\n  - id: a\n    config: {x: 1}\n# last\n...\n",
        "- id: session-log-deepseek\n  disabled: false\n",
    ],
)
def test_turning_the_upload_off_keeps_the_users_patch(desktop, before):
    path = desktop.dsh.home / "cordis.patch.yml"
    if before is not None:
        path.write_bytes(before.encode())
    assert upload.is_on(desktop)
    upload.turn_off(desktop.dsh)
    after = path.read_bytes().decode()
    rows = yaml.load(before or "", yaml.BaseLoader) or []
    assert yaml.load(after, yaml.BaseLoader) == [*rows, {"id": "session-log-deepseek", "disabled": "true"}]
    assert (after.count("#"), "\r\n" in after) == ((before or "").count("#"), "\r\n" in (before or ""))
    assert not upload.is_on(desktop)


def test_a_manifest_with_a_byte_order_mark_behind_a_link(desktop, tmp_path):
    (real := tmp_path / "dotfiles.json").write_bytes(
        b"\xef\xbb\xbf" + json.dumps(MANIFEST, indent=1).replace("\n", "\r\n").encode()
    )
    desktop.manifest.unlink()
    desktop.manifest.symlink_to(real)
    assert "not seen to load" in kenning("setup", "--profile", "desktop")
    assert json.loads(real.read_bytes())["dsh"]["profile"]["bundles"] == ["@deepseek-ai/dsh-base", "x", "kenning-dsh"]
    kenning("uninstall")
    assert json.loads(real.read_bytes()) == MANIFEST


@pytest.mark.parametrize("content", ["{", "[]", '{"dsh": {}}'])
def test_a_broken_manifest_is_named_and_left_alone(desktop, content):
    desktop.manifest.write_text(content)
    assert str(desktop.manifest) in kenning("setup", "--profile", "desktop", ok=False)
    assert desktop.manifest.read_text() == content


def test_openvikings_plugin_is_replaced_only_when_asked_and_comes_back(desktop):
    rival = {"dependencies": {"@openviking/dsh": "1"}, "dsh": {"profile": {"bundles": ["@openviking/dsh"]}}}
    desktop.manifest.write_text(json.dumps(rival))
    assert "--replace-openviking" in kenning("setup", "--profile", "desktop", ok=False)
    assert desktop.bundles() == ["@openviking/dsh"]
    kenning("setup", "--profile", "desktop", "--replace-openviking")
    assert desktop.bundles() == ["kenning-dsh"]
    kenning("uninstall")
    assert json.loads(desktop.manifest.read_bytes()) == rival


def test_a_profile_that_does_not_exist(desktop):
    shutil.rmtree(desktop.path)
    assert "Start DSH with it once" in kenning("setup", "--profile", "desktop", ok=False)
    assert "not the name of a DSH profile" in kenning("setup", "--profile", "../x", ok=False)
