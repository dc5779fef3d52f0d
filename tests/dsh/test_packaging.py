"""Installed as users install it, far from the checkout."""

import os
import shutil
import subprocess
import sys

import pytest
from support import ROOT

REAL_HOME = os.environ.get("HOME", "")  # Installers keep their settings and caches there.


def run(*command, **environment):
    done = subprocess.run(command, env=os.environ | {"HOME": REAL_HOME} | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def clone(tmp_path, git):
    leave_out = shutil.ignore_patterns(".*", "__pycache__", "benchmarks", "tests")
    shutil.copytree(ROOT, clone := tmp_path / "a clone", ignore=leave_out)
    for words in (["init"], ["add", "."], ["commit", "-m", "Copy"]):
        git(clone, *words)
    return clone


def with_the_readmes_command(clone, target, needs):
    assert "Recalled: heron" in run(sys.executable, clone / "scripts/install.py", "--profile", "headless")
    return clone / ".venv/bin/kenning"


def with_uv_from_git(clone, target, needs):
    places = {"UV_TOOL_DIR": str(target), "UV_TOOL_BIN_DIR": str(target / "bin")}
    run(needs("uv"), "tool", "install", "--python", sys.executable, f"git+{clone.as_uri()}", **places)
    shutil.rmtree(clone)
    return target / "bin/kenning"


def with_pipx_from_a_wheel(clone, target, needs):
    run(needs("uv"), "build", "--wheel", "--python", sys.executable, "--out-dir", target / "dist", clone)
    shutil.rmtree(clone)
    run(needs("pipx"), "install", *target.glob("dist/*.whl"), PIPX_HOME=str(target), PIPX_BIN_DIR=str(target / "bin"))
    return target / "bin/kenning"


@pytest.mark.parametrize("install", [with_the_readmes_command, with_uv_from_git, with_pipx_from_a_wheel])
def test_the_main_job_after_installing(vectors, dsh, model, shop, clone, tmp_path, needs, install):
    command = install(clone, tmp_path / "installed", needs)
    assert "keywords and vectors" in run(command, "setup", "dsh", "--profile", "headless")
    assert str(tmp_path) in run(command, "bundle")
    run(command, "stop")
    dsh.headless(shop, "Staging listens on 7443.")
    dsh.headless(shop, "Which port is staging on?")
    assert "7443" in model.recalled()
