"""What is PostgreSQL's own: that it answers as SQLite does, and that servers which share it act as one."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psycopg
import pytest
from cluster import PASSWORD, free_port
from distilling import Endpoint, answer, item
from hypothesis import given, settings
from hypothesis import strategies as st
from support import ROOT_KEY, Api, files_holding, kenning, until
from test_embedding import endpoint, use  # noqa: F401

from kenning.errors import KenningError, Unavailable
from kenning.home import Home
from kenning.memory import jobs
from kenning.store import migrations, schema
from kenning.store.postgres import PostgreSQL
from kenning.store.space import Space
from kenning.store.sqlite import SQLite

pytestmark = pytest.mark.sqlite_only  # Each names its own database.


@pytest.fixture
def homes(home, postgres, tmp_path, monkeypatch):
    monkeypatch.setenv("KENNING_DATABASE", postgres)
    (other := Home(tmp_path / "other home")).create()
    other.settings.write_text(home.settings.read_text())
    return home, other


@pytest.fixture
def pair(homes):
    with Api(homes[0], "keys") as one, Api(homes[1], "keys") as two:
        yield one, two


def new_user(api, name="ada"):
    return api.with_key(ROOT_KEY).call("POST", "/admin/accounts/default/users", {"user_id": name})["user_key"]


def snapshot_of(api, words):
    for _ in range(10):
        api.say("stock", *(f"Crate {number}." for number in range(100)))
    api.say("s", words)
    (indexer := api.service.memory("default", "ada").indexer).space.notice()
    assert api.find(words)
    indexer.save()
    (path,) = api.home.snapshots.glob("*.snapshot")
    return path


def test_both_engines_keep_sort_and_compare_text_alike(postgres, tmp_path):
    texts = st.text("\0\1\2\3aAbZ_%/ \\'é中\uffff😀", max_size=4)
    with closing(SQLite(tmp_path / "db")) as near, closing(PostgreSQL(postgres)) as far:
        spaces = [Space(database, "a", "b") for database in (near, far)]

        @settings(max_examples=40)
        @given(st.lists(st.tuples(texts, st.none() | st.integers(0, 2**63 - 1)), max_size=6), texts)
        def agree(made, bound):
            def answers(space):
                with space.write() as rows:
                    for table in (schema.gaps, schema.silences, schema.followed):
                        rows.delete(table)
                    rows.add_all(schema.gaps, [{"session": text, "reason": "", "time": 0} for text, _ in made])
                    rows.add_all(schema.silences, [{"since": 0, "until": number} for _, number in made])
                    rows.put(schema.followed, [{"host": bound, "is_on": True, "filters": made, "variables": None}])
                    assert rows.column(schema.gaps, "session", "session") == sorted(text for text, _ in made)
                    filters = ({"session__gt": bound}, {"session": [bound, *dict(made[:2])]}, {"session": bound})
                    found = [rows.column(schema.gaps, "session", "id", **one) for one in filters]
                    numbers = [rows.column(schema.silences, "until", order) for order in ("until", "-until")]
                    return found, numbers, rows.all(schema.followed, "host is_on filters variables")

            assert answers(spaces[0]) == answers(spaces[1])

        agree()


@pytest.mark.parametrize("store", ["sqlite", "postgresql"])
def test_nul_half_an_emoji_and_wildcards_through_the_api(api):
    api.say("s", "The heron\0wades \ud83d.")
    assert api.find("heron") == ["The heron\ufffdwades ?."]
    for name in ("a_b/1.md", "aXb/2.md", "a%/3.md", "A_B/4.md"):
        api.write(f"viking://resources/{name}", "Before\0after\1.", tags=["k=\0"])
    assert api.paths("viking://resources/a_b") == ["1.md"]
    assert [one for one in api.paths("viking://resources") if "/" not in one] == ["A_B", "a%", "aXb", "a_b"]
    assert api.send("GET", "/content/download", uri="viking://resources/a%/3.md").text == "Before\ufffdafter\1."
    assert api.refusal("GET", "/sessions/a%00b")[0] == 404


def test_an_address_too_long_for_its_index_is_refused_in_words(pair):
    name = "".join(chr(0x4E00 + number * 7919 % 20_000) for number in range(1500))
    assert (
        "2,600 bytes"
        in pair[0].refusal("POST", "/content/write", {"uri": f"viking://resources/{name}", "content": "x"})[2]
    )


def test_a_step_of_migration_adds_what_is_missing(postgres):
    with closing(PostgreSQL(postgres)) as database, database.exclusive() as connection:
        connection.exec_driver_sql("DROP TABLE uploads; ALTER TABLE jobs DROP lease; DROP INDEX files_in_parent")
        connection.execute(schema.about.update().values(format=migrations.FORMAT - 1))
    with closing(PostgreSQL(postgres)) as database, Space(database, "a", "b").read() as rows:
        assert rows.all(schema.uploads) == rows.all(schema.jobs) == []
        assert rows.column(schema.about, "format") == [migrations.FORMAT]


def test_servers_that_start_together_make_the_tables_once(postgres):
    with ThreadPoolExecutor(3) as pool:
        for database in pool.map(PostgreSQL, [postgres] * 3):
            with closing(database), Space(database, "a", "b").read() as rows:
                assert rows.count(schema.accounts) == 1


def test_writers_on_two_servers_lose_nothing_and_each_reads_the_others_at_once(pair):
    def talk(number):
        pair[number % 2].say("s", f"Parcel zq{number}qz came.")
        return f"zq{number}qz" in pair[1 - number % 2].own("recall", query=f"zq{number}qz")["rendered"]

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(talk, range(24)))
    assert pair[0].call("GET", "/sessions/s")["total_message_count"] == 24


def test_a_replaced_key_and_an_erased_user_die_everywhere(pair):
    one, two = pair
    old = new_user(one)
    path = snapshot_of(two.with_key(old), "The heron is xanthic.")
    key = one.call("POST", "/admin/accounts/default/users/ada/key", {})["user_key"]
    assert two.with_key(old).refusal("GET", "/sessions")[0] == 401
    assert one.send("DELETE", "/admin/accounts/default/users/ada").status_code == 202
    assert two.with_key(key).refusal("GET", "/sessions")[0] == 401
    namesake = two.with_key(new_user(one))
    assert namesake.find("heron") == []
    assert namesake.say("s", "Hello.")["message_count"] == 1
    assert not path.exists()


@pytest.mark.parametrize("is_running", [True, False])
def test_forgetting_reaches_another_servers_snapshot_and_says_that_it_is_logical(homes, is_running):
    def forget():
        assert "PostgreSQL's own files" in one.with_key(key).own("forget", text="xanthic")["summary"]

    with Api(homes[0], "keys") as one:
        key = new_user(one)
        with Api(homes[1], "keys") as two:
            path = snapshot_of(two.with_key(key), "The heron is xanthic.")
            if is_running:
                before = path.read_bytes()
                forget()
                assert two.with_key(key).own("recall", query="xanthic")["entries"] == []
                until(lambda: not path.exists() or path.read_bytes() != before)
                return
        forget()
        with Api(homes[1], "keys"):  # Its user need never come back.
            assert not path.exists()


def test_an_upload_to_one_server_is_used_on_another_once_and_can_be_forgotten(pair, monkeypatch):
    one, two = pair
    monkeypatch.setattr("kenning.memory.uploads._PART", 8)
    asked = {"temp_file_id": one.upload("page.md", "The heron wades in the shallows."), "wait": True}
    two.call("POST", "/resources", asked)
    assert one.find("heron") == ["The heron wades in the shallows."]
    assert one.refusal("POST", "/resources", asked)[0] == 403
    one.upload("other.md", "The client is Bluefinch.")
    assert two.own("forget", text="Bluefinch")["traces"] == 1
    with one.memory.space.read() as rows:
        assert rows.count(schema.uploads) == 0
    assert files_holding(two.home.uploads, "heron") == files_holding(one.home.uploads, "heron") == []


def queue_job(api, anywhere=True):
    with api.memory.space.write() as rows:
        return jobs.add(rows, "test", "", {}, anywhere)


def test_a_job_runs_once_and_on_the_server_whose_disk_it_needs(pair):
    ran = []
    for api in pair:
        api.service.jobs.kinds["test"] = lambda job, api=api: ran.append((job.id, api)) or {}
    ids = [queue_job(pair[0], anywhere=number > 0) for number in range(8)]
    for api in reversed(pair):
        api.service.jobs.wake(api.memory, "test")
    assert all(pair[1].service.jobs.wait(pair[1].memory, id, 30) for id in ids)
    assert sorted(id for id, _ in ran) == ids
    assert dict(ran)[ids[0]] is pair[0]


@pytest.mark.parametrize("store", ["sqlite", "postgresql"])
def test_a_job_that_met_a_full_disk_is_taken_up_again_unasked(api, monkeypatch):
    id, writing, refusals = queue_job(api), api.service.database.writing, [Unavailable("The disk is full.")]

    def full_once(space_id):
        if refusals and threading.current_thread().name == "test":
            raise refusals.pop()
        return writing(space_id)

    monkeypatch.setattr(api.service.database, "writing", full_once)
    monkeypatch.setattr(jobs, "_RETRY_SECONDS", 0)
    api.service.jobs.kinds["test"] = lambda _: {}
    api.service.jobs.wake(api.memory, "test")
    assert (api.own("job", id=id, seconds=30)["status"], refusals) == ("completed", [])


def test_a_server_that_lost_its_lease_is_fenced_off(pair, cluster):
    (one, two), began, resumed, stopped = pair, threading.Event(), threading.Event(), threading.Event()

    def stalling(job):
        began.set()
        resumed.wait()
        try:
            with job.memory.space.write() as rows:
                rows.put(schema.notices, [{"name": "late"}])
        finally:
            stopped.set()

    one.service.jobs.kinds["test"], two.service.jobs.kinds["test"] = stalling, lambda _: {"by": "two"}
    for api in pair:
        api.service.neighbours.close()
    id = queue_job(one)
    one.service.jobs.wake(one.memory, "test")
    began.wait()
    two.service.jobs.wake(two.memory, "test")
    assert not two.service.jobs.wait(two.memory, id, 0.3)
    cluster.sql("SELECT pg_terminate_backend(pid, 5000) FROM pg_locks WHERE locktype = 'advisory'")
    two.service.jobs.wake(two.memory, "test")
    assert two.service.jobs.wait(two.memory, id, 30)
    resumed.set()
    stopped.wait()
    with one.memory.space.read() as rows:
        assert (jobs.get(rows, id).result, rows.count(schema.notices)) == ({"by": "two"}, 0)


def test_a_server_that_falls_silent_loses_its_lease_and_its_half_made_write(postgres, monkeypatch):
    with closing(PostgreSQL(postgres)) as lively:
        space = Space(lively, "a", "b")
        monkeypatch.setattr("kenning.store.postgres.LEASE_SECONDS", 2)
        with (
            closing(PostgreSQL(postgres)) as silent,
            silent.lease(space.id, "work") as is_its,
            pytest.raises(Unavailable, match="cannot be used now"),
            Space(silent, "a", "b").write() as stalled,
        ):
            stalled.put(schema.notices, [{"name": "stalled"}, {"name": "stalled too"}])
            with space.write() as rows:
                rows.put(schema.notices, [{"name": "lively"}])
            with lively.lease(space.id, "work") as is_ours:
                assert (is_its, is_ours) == (True, True)
        with space.read() as rows:
            assert rows.column(schema.notices, "name") == ["lively"]


def test_a_passage_is_embedded_once_and_a_commit_distilled_once(homes, endpoint):  # noqa: F811
    with closing(Endpoint()) as model:
        model.otherwise = answer(item("We decided that releases are cut from harbor."))
        for home in homes:
            use(home, endpoint, "bag")
            home.settings.write_text(home.settings.read_text() + model.settings)
        with Api(homes[0]) as one, Api(homes[1]) as two:
            for number, api in enumerate((one, two) * 2):
                api.say(f"s{number}", *(f"zeppelin{number}-{n}" for n in range(100)))
            one.say("s", "We decided that releases are cut from harbor.")
            two.call("POST", "/sessions/s/commit", {})
            with ThreadPoolExecutor(2) as pool:
                list(pool.map(Api.settle, (one, two)))
            assert [api.own("status")["unembedded"] for api in (one, two) if api.settle()] == [0, 0]
            with one.memory.space.read() as rows:
                assert rows.count(schema.embedders) == 1
    heard = [text for text in endpoint.heard if text.startswith("zeppelin")]
    assert (len(heard), len(set(heard)), len(model.prompts)) == (400, 400, 1)


def test_it_says_when_postgresql_is_down_and_carries_on_when_it_is_back(pair, cluster):
    one, two = pair
    one.say("s", "Staging listens on 7443.")
    two.service.neighbours.close()  # So that it is a request that meets the broken connections.
    cluster.stop("fast")
    try:
        status, _, message = one.refusal("POST", "/kenning/remember", {"text": "x"})
    finally:
        cluster.start()
    assert (status, PASSWORD in message, "cannot be used now" in message) == (503, False, True)
    assert two.say("t", "And again.")["added"] == 1
    assert one.find("staging") == ["Staging listens on 7443."]


def test_a_write_of_which_a_part_failed_is_not_acknowledged(postgres):
    with closing(PostgreSQL(postgres)) as database:
        space = Space(database, "a", "b")
        with pytest.raises(Unavailable, match="none of it"), space.write() as rows, pytest.raises(psycopg.Error):
            rows.put(schema.notices, [{"name": "twice"}] * 2)


def test_an_index_notices_that_the_database_was_put_back(pair, cluster, postgres):
    one, dump = pair[0], f"{postgres.rpartition('/')[2]}.dump"
    one.say("s", "Herons wade.")
    cluster.run("pg_dump", "-Fc", "-f", dump, postgres)
    one.say("s", "Quokkas smile.")
    assert one.find("quokkas")
    for api in pair:
        api.service.neighbours.close()
    cluster.run("pg_restore", "--clean", "--single-transaction", "-d", postgres, dump)
    pair[1].say("t", "Newts swim.")  # It gets the id that the quokkas had.
    assert (one.find("quokkas"), one.find("newts")) == ([], ["Newts swim."])


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("postgresql://kenning:tr0ub4dor@127.0.0.1:{port}/postgres", "password authentication failed"),
        ("postgresql://kenning@127.0.0.1:{closed}/postgres?password=tr0ub4dor", "cannot be used now"),
        ("postgresql://kenning:a@tr0ub4dor@127.0.0.1:{port}/postgres", "write @ as %40"),
        ("postgresql://kenning:tr0ub4dor/a@127.0.0.1:{port}/postgres", "write @ as %40"),
        ("postgresql://kenning:%tr0ub4dor@127.0.0.1:{port}/postgres", "write @ as %40"),
        ("mysql://kenning:tr0ub4dor@127.0.0.1:{port}/postgres", "such as postgresql://"),
    ],
)
def test_a_url_that_does_not_work_is_explained_without_its_password(cluster, url, cause):
    with pytest.raises(KenningError, match=cause) as raised:
        PostgreSQL(url.format(port=cluster.port, closed=free_port()))
    assert "tr0ub4dor" not in str(raised.value)
    assert raised.value.__context__ is None or raised.value.__suppress_context__


def test_a_database_that_must_not_be_used(cluster, postgres):
    cluster.sql("CREATE TABLE recipes (name text)", postgres.rpartition("/")[2])
    with pytest.raises(Unavailable, match="another program's"):
        PostgreSQL(postgres)
    latin = "ENCODING LATIN1 LOCALE_PROVIDER libc TEMPLATE template0"
    with cluster.database(latin) as url, pytest.raises(Unavailable, match="createdb -E UTF8"):
        PostgreSQL(url)


def test_a_home_that_was_served_from_postgresql_does_not_fall_back_to_a_file(home, postgres, monkeypatch):
    monkeypatch.setenv("KENNING_DATABASE", postgres)
    assert f"Database postgresql://{postgres.partition('@')[2]}\n" in kenning("status")
    kenning("stop")
    monkeypatch.delenv("KENNING_DATABASE")
    assert "was not told its URL" in kenning("remember", "x", ok=False)
    assert "pg_dump" in kenning("backup", ok=False)
    assert [path.name for path in home.path.iterdir() if path.is_file() and PASSWORD in path.read_text()] == []
    assert not home.database.exists()
