"""A server that other machines reach: what it answers to, the documented proxy, and backup and restore."""

import json
import os
import re
import shlex
import ssl
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx2
import psycopg
import pytest
from cluster import free_port, programs
from support import ROOT, ROOT_KEY, Api, kenning, until
from test_operations import MARK, configure, served, users

from kenning import settings
from kenning.errors import Invalid

PUBLIC = "https://memory.example.com"


@pytest.fixture(autouse=True)
def root_key(monkeypatch, home):
    monkeypatch.setenv("KENNING_ROOT_KEY", ROOT_KEY)


@pytest.mark.parametrize("opening", [{"listen": "0.0.0.0"}, {"public_url": PUBLIC}])
@pytest.mark.parametrize("options", [(), ("--auth", "none")])
def test_a_public_server_needs_keys(home, opening, options):
    configure(home, **opening)
    assert 'auth = "keys"' in kenning("serve", *options, ok=False, timeout=60)


@pytest.mark.parametrize("wrong", [{"listen": "localhost"}, {"public_url": "a.example"}, {"public_url": "https://a@b"}])
def test_a_wrong_address_is_named(home, wrong):
    configure(home, **wrong)
    with pytest.raises(Invalid, match=next(iter(wrong))):
        settings.load(home.settings)


def test_limits_begin_when_the_server_is_public(home):
    def limits(**values):
        configure(home, **values)
        return (chosen := settings.load(home.settings)).user_requests, chosen.user_megabytes

    assert limits(auth="keys") == (0, 0)
    assert limits(public_url=PUBLIC) == limits(listen="::") == (3000, 2000)
    assert limits(public_url=PUBLIC, user_requests=0) == (0, 2000)


@pytest.mark.parametrize(
    ("host", "origin", "status"),
    [
        ("memory.example.com", None, 200),
        ("Memory.Example.com:443", PUBLIC, 200),
        ("127.0.0.1:1937", "http://127.0.0.1:1937", 200),
        ("memory.example.com", "http://memory.example.com", 403),
        ("memory.example.com", f"{PUBLIC}.evil.example", 403),
        ("memory.example.com", "null", 403),
        ("memory.example.com:8443", None, 403),
        ("evil.example", "http://evil.example", 403),
        ("192.0.2.1", None, 403),
        ("", None, 403),
    ],
)
def test_a_public_server_answers_only_to_its_own_names(home, host, origin, status):
    configure(home, public_url=PUBLIC)
    with Api(home, "keys") as api:
        headers = {"Host": host, "X-Forwarded-Host": "memory.example.com"} | ({"Origin": origin} if origin else {})
        assert users(api, "ada")[0].http.get("/api/v1/sessions", headers=headers).status_code == status


def test_a_link_on_another_site_opens_studios_page_and_nothing_else(home):
    configure(home, public_url=PUBLIC)
    with Api(home, "keys") as api:

        def status(path, into):
            return api.http.get(path, headers={"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": into}).status_code

        assert status("/studio/", "document") == 200
        assert status("/studio/", "iframe") == status("/api/v1/sessions", "document") == 403


def test_while_the_database_hangs_the_probes_answer(home, postgres, monkeypatch):
    monkeypatch.setenv("KENNING_DATABASE", postgres)
    with served(home) as (_, http), ThreadPoolExecutor(45) as pool, psycopg.connect(postgres) as other:
        other.execute("LOCK TABLE users")
        asked = [pool.submit(http.get, "/api/v1/sessions", headers={"X-API-Key": "some-key"}) for _ in range(45)]
        until(lambda: http.get("/ready").status_code == 503)
        assert httpx2.get(http.base_url.join("/health"), trust_env=False, timeout=20).status_code == 200
        other.rollback()
        assert {one.result().status_code for one in asked} == {401}
        until(lambda: http.get("/ready").status_code == 200)


def test_the_metrics_key_opens_nothing_else(home):
    configure(home, metrics_key="watcher")
    with Api(home, "trusted") as api:
        watcher = api.with_key("watcher", **{"X-OpenViking-Account": "a", "X-OpenViking-User": "b"}).http
        paths = ("/metrics", "/api/v1/admin/accounts", "/api/v1/sessions", "/metrics/")
        assert [watcher.get(path).status_code for path in paths] == [200, 401, 401, 401]
        assert api.with_key(ROOT_KEY).http.get("/metrics").status_code == 200


@pytest.mark.skipif(not os.path.exists("/proc/net"), reason="needs Linux, which answers on all of 127/8")  # noqa: PTH110
def test_on_another_address_the_homes_key_works_only_on_the_usual_one(home):
    configure(home, listen="127.0.0.2", auth="keys", drain_seconds=0)
    with served(home) as (_, http):
        assert http.base_url.host == "127.0.0.2"
        assert http.get("/api/v1/admin/accounts", headers={"X-API-Key": ROOT_KEY}).status_code == 200
        assert {http.get("/api/v1/sessions", headers=h).status_code for h in ({}, {"Host": "localhost"})} == {401}
        assert kenning("admin", "list") == "default: 0 users\n"


@contextmanager
def nginx(program, folder, port, upstreams):
    """With the documented settings, but for names, ports and paths. Yields its certificate."""
    certificate = ["-keyout", folder / "privkey.pem", "-out", folder / "fullchain.pem", "-subj", "/CN=localhost"]
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-addext", "subjectAltName=DNS:localhost"]
    subprocess.run(["openssl", "req", "-x509", *certificate, *key], check=True, capture_output=True)
    text = re.sub("/etc/ssl/kenning|/var/log/nginx", str(folder), (ROOT / "deploy/nginx.conf").read_text())
    text = text.replace("listen 443", f"listen 127.0.0.1:{port}").replace("memory.example.com", "localhost")
    text = text.replace("server 127.0.0.1:1937;", "".join(f"server 127.0.0.1:{one};" for one in upstreams))
    spare = "".join(f"{kind}_temp_path {folder};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    head = f"daemon off; master_process off; pid {folder}/pid; events {{}}"
    (folder / "nginx.conf").write_text(f"{head} http {{ access_log off; {spare}\n{text}}}")
    with subprocess.Popen([program, "-e", folder / "start.log", "-c", folder / "nginx.conf"]) as proxy:
        try:
            until((folder / "pid").exists)
            yield folder / "fullchain.pem"
        finally:
            proxy.terminate()


def test_behind_the_documented_proxy(home, needs, tmp_path, monkeypatch):
    program, _ = needs("nginx"), needs("openssl")
    url = f"https://localhost:{(port := free_port())}"
    configure(home, auth="keys", public_url=url, drain_seconds=0)
    (folder := tmp_path / "nginx").mkdir()
    with served(home) as (_, direct), nginx(program, folder, port, [direct.base_url.port]) as certificate:
        for name, value in (("SSL_CERT_FILE", certificate), ("KENNING_URL", url), ("KENNING_API_KEY", ROOT_KEY)):
            monkeypatch.setenv(name, str(value))
        monkeypatch.setenv("KENNING_API_KEY", key := kenning("admin", "add-account", "acme", "ada").split()[-1])
        (document := tmp_path / "big.md").write_text(f"The heron is {MARK}.\n\n" + "Reeds sway. " * 100_000)
        kenning("add", str(document))
        assert MARK in kenning("recall", "heron")
        with httpx2.Client(base_url=url, verify=ssl.create_default_context(), trust_env=False) as http:

            def status(key, **headers):
                return http.get(f"/api/v1/sessions?q={MARK}", headers={"X-API-Key": key, **headers}).status_code

            assert (status(key, Origin=url), http.get("/ready").status_code) == (200, 200)
            assert status(key, Origin="https://evil.example") == status(key, Host="evil.example") == 403
            assert status("") == status(home.key()) == status(home.key(), Host="127.0.0.1") == 401
    assert " GET 401 " in (logged := "".join(one.read_text() for one in folder.glob("*.log"))) and MARK not in logged


def documented(start):
    """The words of the manual's command that begins so."""
    text = (ROOT / "docs/deployment.md").read_text()
    return shlex.split(os.path.expandvars(re.search(rf"(?m)^{start} .*$", text)[0]), comments=True)


@pytest.mark.sqlite_only
@pytest.mark.parametrize("engine", ["sqlite", "postgres"])
def test_the_documented_backup_and_restore(home, engine, request, monkeypatch, tmp_path):
    def run(program):
        subprocess.run([programs() / program, *documented(program)[1:]], cwd=tmp_path, check=True)

    def say(http, *texts):
        body = {"messages": [{"role": "user", "content": text} for text in texts]}
        http.post("/api/v1/sessions/s/messages/batch", json=body, headers=ada).raise_for_status()

    def found(http):
        hits = http.post("/api/v1/search/find", json={"query": "heron"}, headers=ada).json()["result"]["memories"]
        return sorted(hit["abstract"] for hit in hits if "heron" in hit["abstract"])

    if engine == "postgres":
        monkeypatch.setenv("KENNING_DATABASE", request.getfixturevalue("postgres"))
    configure(home, auth="keys", public_url=PUBLIC, drain_seconds=0)
    with served(home) as (server, http):
        made = http.post("/api/v1/admin/accounts/default/users", json={"user_id": "ada"})
        ada = {"X-API-Key": json.loads(made.text)["result"]["user_key"]}
        say(http, "The first heron.")
        run("pg_dump") if engine == "postgres" else kenning("backup", f"{tmp_path}/backups/")
        for batch in range(11):  # Enough for a snapshot, which must not outlive the restore.
            say(http, *(f"Reed {batch} {number}" for number in range(100)))
        say(http, "A lost heron.")
        assert found(http) == ["A lost heron.", "The first heron."]
        server.terminate()
        assert (server.wait(60), len(list(home.snapshots.iterdir()))) == (0, 1)
    run("pg_restore") if engine == "postgres" else kenning("restore", *map(str, tmp_path.glob("backups/*")))
    with served(home) as (_, http):
        say(http, "A new heron.")
        assert found(http) == ["A new heron.", "The first heron."]


def test_the_commands_for_sqlite_do_not_pass_for_a_backup_of_postgresql(home):
    home.database.touch()
    configure(home, database="postgresql://127.0.0.1/unused")
    assert "pg_dump" in kenning("backup", ok=False) and "pg_dump" in kenning("restore", str(home.database), ok=False)
