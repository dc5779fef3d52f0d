"""The index is derived: however it was arrived at, it answers as one built from the database."""

import shutil
from datetime import date

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import Api

from kenning.errors import KenningError
from kenning.memory import files, indexer, projects, sessions
from kenning.memory.forgetting import forget
from kenning.memory.indexer import Chosen, Indexer
from kenning.memory.priority import Priority
from kenning.records import GENERAL, Message, ToolCall
from kenning.search import query
from kenning.search.arrays import unit
from kenning.search.prompts import Calibration
from kenning.search.rank import rank
from kenning.search.vectors import Vectors
from kenning.store import schema
from kenning.store.space import Space
from kenning.store.sqlite import SQLite

WIDTH = 8
CALIBRATION = Calibration(
    *(np.asarray(a, np.float32) for a in (np.zeros(WIDTH), 0.3, np.zeros((WIDTH, 3)), np.zeros(3)))
)
TEXT = st.lists(
    st.sampled_from(["port ", "staging ", "发布", "userId ", "the ", "padding " * 100]), min_size=1, max_size=5
).map("".join)
SMALL = st.integers(0, 2)
STEP = st.one_of(
    st.tuples(
        st.just("say"),
        SMALL,
        st.sampled_from([None, "a", "b"]),
        st.sampled_from(["user", "assistant", "tool"]),
        SMALL,
        TEXT,
    ),
    st.tuples(st.just("write"), SMALL, TEXT),
    st.tuples(st.just("forget"), st.integers(1, 12).map("~/p/{}".format) | SMALL.map("~/sessions/s{}".format)),
    st.tuples(st.sampled_from(["embed", "search", "restart"])),
)


def vector(seed):
    return unit(np.random.default_rng(seed).normal(size=WIDTH)).astype(np.float32)


def answers(kept):
    with kept.space.read() as rows, kept.current(rows) as index:
        return [
            ranking and (ranking.ids.tolist(), ranking.previous_ids.tolist(), ranking.shares.tolist(), ranking.need)
            for scopes in ([0, GENERAL], projects.all_scopes(rows), projects.find(rows, "a").scopes)
            for meaning in (None, query.Meaning(vector(0), CALIBRATION))
            for text in ("staging port", "发布 user_id")
            for ranking in [
                rank(index, index.view(scopes), query.prepare(text, meaning, date.today()), np.zeros(0, int))
            ]
        ]


def change(rows, embedder_id, name, *details):
    if name == "say":
        session, peer, role, time, text = details
        message = Message(role, text, time, tools=[ToolCall("", "bash", text, "", "completed")] * (role == "tool"))
        sessions.add(rows, sessions.ensure(rows, f"s{session}"), [(projects.ensure(rows, peer).id, message)])
    elif name == "write":
        files.write(rows, [files.Write(f"~/memories/{details[0]}.md", details[1])])
    else:
        ids = sorted(set(rows.column(schema.passages, "id")) - set(rows.column(schema.vectors, "passage_id")))
        rows.put(
            schema.vectors,
            [{"passage_id": id, "embedder_id": embedder_id, "data": vector(id).astype("<f2").tobytes()} for id in ids],
        )
        rows.changed.update(ids)


@settings(max_examples=40)
@given(steps=st.lists(STEP, min_size=8, max_size=40))
def test_the_kept_index_answers_exactly_as_a_rebuilt_one(tmp_path_factory, monkeypatch, steps):
    monkeypatch.setattr(indexer, "SNAPSHOT_FROM", 0)
    folder = tmp_path_factory.mktemp("index")
    space = Space(SQLite(folder / "db"), "a", "b")
    with space.write() as rows:
        id = rows.add(
            schema.embedders, name="", fingerprint=b"", examples="", calibration=CALIBRATION.to_bytes(), chosen_at=0
        )
        chosen = Chosen.of(rows.first(schema.embedders))
    kept = Indexer(space, folder / "kept", Priority())
    kept.use(chosen)
    for name, *details in steps:
        if name == "restart":
            kept.save()
            kept = Indexer(space, folder / "kept", Priority())
        elif name == "search":
            answers(kept)
        elif name == "forget":
            try:
                with space.write() as rows:
                    forget.delete(rows, details[0], True, None)
                kept.purge()
            except KenningError:
                continue
        else:
            with space.write() as rows:
                change(rows, id, name, *details)
    assert answers(kept) == answers(Indexer(space, folder / "rebuilt", Priority()))
    space.database.close()


@pytest.mark.parametrize("step", [1, 3, 7])
def test_the_coarse_scan_keeps_the_nearest(step):
    points = unit(np.random.default_rng(1).normal(size=(30_000, 384))).astype(np.float32)
    vectors, rows = Vectors(384), np.arange(0, len(points), step)
    vectors.reserve(len(points))
    vectors.put(np.arange(len(points)), points)
    wanted = rows[[3, 500, -1]]
    shortlist = vectors.shortlist(rows, points[wanted].sum(axis=0))
    assert set(wanted) <= set(shortlist) <= set(rows)
    assert len(shortlist) <= 1200


def fill(home, word):
    with Api(home) as api:
        for number in range(11):
            api.say(f"s{number}", *(f"{word} {100 * number + line}" for line in range(100)))
        api.settle()
    (snapshot,) = home.snapshots.iterdir()
    return snapshot


@pytest.mark.parametrize(
    "damage",
    [
        lambda b: b"",
        lambda b: b"garbage" * 999,
        lambda b: b[: len(b) // 2],
        lambda b: b[:-5000] + bytes(100) + b[-4900:],
        lambda b: b.replace(b"1101", b"9" * 14),
    ],
    ids=["empty", "garbage", "cut short", "bytes changed", "absurd size"],
)
def test_a_damaged_snapshot_loses_nothing(home, damage):
    snapshot = fill(home, "zeppelin")
    snapshot.write_bytes(damage(snapshot.read_bytes()))
    with Api(home) as api:
        assert api.find("zeppelin 777")[0] == "zeppelin 777"
        assert api.own("status")["passages"] == 1100


def test_a_snapshot_of_another_database_is_not_used(home):
    foreign = fill(home, "blimp").read_bytes()
    shutil.rmtree(home.snapshots)
    home.database.unlink()
    fill(home, "zeppelin").write_bytes(foreign)
    with Api(home) as api:
        assert (api.find("blimp"), len(api.find("zeppelin"))) == ([], 10)
