"""The short form of the fault run: each kind of fault at least once."""

import sys

import pytest
from fault_run import run

pytestmark = [pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's prlimit"), pytest.mark.sqlite_only]


@pytest.mark.parametrize("engine", ["sqlite", "postgresql"])
def test_nothing_is_lost_doubled_brought_back_or_leaked(engine, request):
    if engine == "postgresql":
        request.getfixturevalue("cluster")  # For its skip: the run breaks one of its own.
    record = run(engine, kills=5, seed=1)
    assert record.violations == []
    done = (
        "acknowledged writes",
        "acknowledged forgettings",
        "kills during: migration",
        "full disks that refused writes",
    )
    is_fillable = engine == "sqlite" or record.counts["disk was a file system of its own"]
    assert [name for name in done[: None if is_fillable else -1] if not record.counts[name]] == []


def test_the_checker_notices_servers_that_are_broken_on_purpose():
    found = run("sqlite", kills=2, seed=1, sabotage=True).violations
    assert {"lost", "doubled", "back", "leaked"} <= {kind for kind, _ in found}
