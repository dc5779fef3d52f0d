"""Every test gets a throwaway home and environment. Only the Hugging Face cache is shared."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from cluster import Cluster, programs
from hypothesis import HealthCheck, settings
from support import Api
from teams import Team

from kenning import client
from kenning.embed import granite, loader
from kenning.errors import Unavailable
from kenning.home import Home

settings.register_profile(
    "quick", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")
_APPLICATION_DATA = ("XDG_DATA_HOME", "XDG_CONFIG_HOME", "APPDATA")
HOSTS_VARIABLES = ("DSH_", "DEEPSEEK_", "CLAUDE_", "CODEX_", "GROK_", "PI_", "OPENCODE_", *_APPLICATION_DATA)
ON_BOTH_ENGINES = {
    *("accounts", "capture", "choices", "distillation", "forgetting", "mcp", "projects", "recall", "resources"),
    *("sessions", "skills", "touches", "tree", "versions", "wire"),
    *("journal", "sharing", "threads", "views"),
}
_SERVED = {"api", "either", "server"}
MODEL_CACHE = str(granite.folder().parents[2])


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail a test that would be skipped")
    parser.addoption("--postgres", action="store_true", help="run every test on PostgreSQL, and none on SQLite")


def pytest_generate_tests(metafunc):
    if metafunc.definition.get_closest_marker("sqlite_only"):
        return
    if metafunc.config.getoption("--postgres"):
        metafunc.parametrize("store", ["postgresql"])
    elif metafunc.module.__name__.removeprefix("test_") in ON_BOTH_ENGINES and _SERVED & {*metafunc.fixturenames}:
        metafunc.parametrize("store", ["sqlite", "postgresql"])


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--no-skips"):
        report.outcome, report.longrepr = "failed", f"skipped: {report.longrepr[2]}"
    return report


@pytest.fixture(scope="session")
def cluster():
    if not programs():
        pytest.skip("needs PostgreSQL's initdb")
    with Cluster(fsync=False) as cluster:
        yield cluster


@pytest.fixture
def postgres(cluster):
    """The URL of an empty database."""
    with cluster.database() as url:
        yield url


@pytest.fixture
def store():
    """The engine of the home's database."""
    return "sqlite"


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch, request, store):
    for name in list(os.environ):
        if name.startswith(("KENNING_", "GIT_", *HOSTS_VARIABLES)):
            monkeypatch.delenv(name)
    (user := tmp_path / "user").mkdir()
    environment = {
        "HOME": user,
        "USERPROFILE": user,
        "HF_HOME": MODEL_CACHE,
        "KENNING_HOME": tmp_path / "kenning home",
        "KENNING_PORT": 0,
        "DSH_HOME": tmp_path / "dsh home",
        "DSH_TELEMETRY_DISABLED": 1,
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    }
    for name, value in environment.items():
        monkeypatch.setenv(name, str(value))
    if store == "postgresql":
        monkeypatch.setenv("KENNING_DATABASE", request.getfixturevalue("postgres"))
    home = Home()
    home.create()
    home.settings.write_text('embedder = "none"\n')
    yield home
    client.stop(home)


@pytest.fixture(scope="session")
def built_model():
    try:
        loader.load(loader.Choice("builtin", "", "", ""), lambda *_: True)
    except Unavailable as error:
        pytest.skip(f"needs the embedding model from huggingface.co: {error}")


@pytest.fixture
def vectors(home, built_model):
    """Use the built-in embedder, as users do."""
    home.settings.write_text("")


@pytest.fixture
def api(home):
    with Api(home) as api:
        yield api


@pytest.fixture
def server(home):
    with Api(home, "keys") as api:
        yield api


@pytest.fixture(params=["keywords", "vectors"])
def either(request, home):
    """The API, once with no embedder and once with the built-in one."""
    if request.param == "vectors":
        request.getfixturevalue("vectors")
    with Api(home) as api:
        yield api


@pytest.fixture
def team(tmp_path, monkeypatch, repository):
    team = Team(tmp_path, monkeypatch, repository)
    yield team
    team.close()


@pytest.fixture
def needs():
    def find(program):
        return shutil.which(program) or pytest.skip(f"needs the program {program}")

    return find


@pytest.fixture
def git(needs):
    def run(folder, *words):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
        subprocess.run([needs("git"), "-C", folder, *identity, *words], check=True, capture_output=True)

    return run


@pytest.fixture
def repository(tmp_path, git):
    def make(name, origin=None):
        (path := tmp_path / name).mkdir(parents=True, exist_ok=True)
        git(path, "init")
        git(path, "commit", "--allow-empty", "-m", "Begin")
        if origin:
            git(path, "remote", "add", "origin", origin)
        return path

    return make
