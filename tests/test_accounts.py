"""Keys, roles, and that one user can neither read, find nor change another's data."""

import json
import re
import subprocess
from io import BytesIO
from itertools import product
from zipfile import ZipFile

import pytest
from samples import pdf
from support import ROOT_KEY, Api, files_holding, kenning

from kenning import folders
from kenning.home import LAUNCHER
from kenning.memory import tools
from kenning.server.app import ROUTES
from kenning.server.wire.mcp_tools import TOOLS
from kenning.store import schema

MARK = "xanthic"
SKILL = "---\nname: release\ndescription: {}\n---\nGo.\n"


@pytest.fixture
def people(server):
    root, made = server.with_key(ROOT_KEY), {}
    for account, admin in (("acme", "boss"), ("rival", "ada")):
        made[account, admin] = root.call("POST", "/admin/accounts", {"account_id": account, "admin_user_id": admin})
    for user in ("ada", "bob"):
        made["acme", user] = root.call("POST", "/admin/accounts/acme/users", {"user_id": user})
    return {"/".join(who): server.with_key(one["user_key"]) for who, one in made.items()}


def stock(ada, folder):
    """Something of every kind. Returns the names under which another might ask for it."""
    ada.say("s", f"The heron is {MARK}.", peer="shop")
    commit = ada.call("POST", "/sessions/s/commit", {})["task_id"]
    ada.converse(folder, "d", f"The heron in DSH is {MARK}.")
    for place in ("memories/preferences", "resources", "peers/shop/resources"):
        ada.write(f"viking://~/{place}/heron.md", f"The heron is {MARK}.", tags=[f"k={MARK}"])
    ada.call("POST", "/skills", {"data": SKILL.format(f"A heron, {MARK}.")})
    job = ada.add(f"{MARK}.pdf", pdf([f"heron {MARK}"]), parent="viking://~/resources", wait=False)["task_id"]
    ada.settle()
    return {"id": ["s", commit, job], "upload": ada.upload("u.md", SKILL.format(MARK))}


def rows_of(server, account, user):
    with server.service.memory(account, user).space.read() as rows:
        owned = {table.name: rows.all(table) for table in schema.metadata.sorted_tables if "space_id" in table.c}
        return owned, rows.all(schema.users, account=account, name=user)


def attempts(names, folder):
    """Arguments that every route and tool accepts, aimed at each of Ada's addresses in turn."""
    places = ["viking://", "viking://user", "viking://~", "viking://user/ada", "viking://~/p/1", "viking://~/p/3-4"]
    insides = ("memories/preferences/heron.md", "resources", "skills/release", "sessions/s")
    for uri in places + [f"viking://{top}/{inside}" for top in ("~", "user/ada") for inside in insides]:
        aimed = dict.fromkeys(("uri", "uris", "from_uri", "root_uri", "parent"), uri)
        said = {"role": "user", "content": "heron", "query": "heron", "pattern": "heron|.*", "prompt": "heron"}
        common = aimed | said | {"recursive": True, "all_projects": True, "every_project": True, "explain": True}
        common |= {"to_uri": "viking://~/resources/loot", "operations": [{"uri": f"{uri}/x.md", "content": "x"}]}
        common |= {"messages": [said], "text": "heron", "old_string": "heron", "new_string": "x", "source": "."}
        common |= {"session_id": "s", "read_content": True, "name": "release", "id": 1, "key": "x", "path": str(folder)}
        common |= {"user_id": "ada", "account_id": "acme", "admin_user_id": "ada", "skill": SKILL.format("x")}
        common |= {"folder": vars(folders.inspect(folder)), "context": {"host": "dsh"}, "host": "dsh", "events": []}
        talk = {"name": "s", "parent": None, "messages": [{"role": "user", "text": "heron", "key": "k"}]}
        common |= {"items": [{"kind": "messages", "conversation": talk, "place": "shop"}]}
        yield common | {"header": {"id": "d"}, "temp_file_id": names["upload"], "upload": names["upload"]}


def text_of(response):
    if not response.content.startswith(b"PK"):
        return response.text
    with ZipFile(BytesIO(response.content)) as archive:
        return repr([(name, archive.read(name)) for name in archive.namelist()])


@pytest.mark.parametrize("who", ["acme/bob", "acme/boss", "rival/ada", "root"])
def test_every_route_and_tool_keeps_users_apart(server, people, repository, who):
    folder, ada, other = repository("shop"), people["acme/ada"], people.get(who) or server.with_key(ROOT_KEY)
    names = stock(ada, folder)
    before, worked = rows_of(server, "acme", "ada"), set()
    parameters = {"id": names["id"], "name": ["release", "queue", *tools.TOOLS], "archive": ["archive_001"]}
    parameters |= {"account": ["acme"], "user": ["ada"]}
    # An admin may manage a user, which is to replace their key or delete them.
    routes = [one for one in ROUTES if not ("/admin/" in one.path and who in ("root", "acme/boss"))]
    for route, given in product(routes, attempts(names, folder)):
        method, holes = min(route.methods - {"HEAD"}), re.findall(r"{(\w+)}", route.path)
        for filling in product(*(parameters[hole] for hole in holes)):
            path = route.path.format(**dict(zip(holes, filling, strict=True)))
            for response in send(other, route, method, path, given):
                assert MARK not in text_of(response), (path, given["uri"])
                assert response.status_code < 500, (path, response.text)
                worked |= {route.path} if response.status_code < 300 else set()
    assert rows_of(server, "acme", "ada") == before
    assert ada.call("POST", "/skills/validate", {"temp_file_id": names["upload"]})["description"] == MARK
    assert len(worked) > (2 if who == "root" else 40)


def send(api, route, method, path, given):
    if path == "/mcp":
        for name in TOOLS:
            call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": name, "arguments": given}}
            yield api.http.post(path, json=call, headers={"Accept": "application/json, text/event-stream"})
    elif method in ("GET", "DELETE"):
        yield api.http.request(method, path, params={"uri": given["uri"], "recursive": True, "include_content": True})
    elif path.endswith("temp_upload"):
        yield api.http.post(path, files={"file": ("a.md", b"x")})
    else:
        for more in ({}, {"mode": "context", "read_content": False}, {"target_uri": given["uri"]}):
            yield api.http.request(method, path, json=given | more | {"arguments": given})
            if "/search/" not in path and "/skills" not in path:
                break


def test_an_account_shares_its_resources_and_skills_with_no_other(people):
    ada, bob, rival = (people[who] for who in ("acme/ada", "acme/bob", "rival/ada"))
    ada.write("viking://resources/heron.md", f"The heron is {MARK}.")
    ada.call("POST", "/skills", {"data": SKILL.format("Ship."), "target_uri": "viking://agent/skills"})
    address = re.search(r"viking://~/p/\d+", bob.block("What is the heron?", "shop"))[0]
    assert MARK in bob.read(address)
    assert bob.call("GET", "/skills")["total"] == 1
    assert (rival.find("heron"), rival.paths("viking://resources"), rival.call("GET", "/skills")["total"]) == (
        [],
        [],
        0,
    )
    assert rival.refusal("GET", "/content/read", uri=address)[0] == 404
    bob.own("forget", uri=address)
    assert ada.find("heron") == []


def test_with_a_users_key_naming_a_project_hides_the_others(server, people):
    ada = people["acme/ada"]
    ada.write("viking://~/peers/a/memories/x.md", f"The heron is {MARK}.")
    in_b = server.with_key(ada.http.headers["X-API-Key"], **{"X-OpenViking-Actor-Peer": "b"})
    assert in_b.refusal("GET", "/content/read", uri="viking://~/peers/a/memories/x.md")[0] == 403
    assert in_b.refusal("DELETE", "/fs", uri="viking://~/peers", recursive=True)[0] == 403
    assert in_b.refusal("POST", "/kenning/memory/history", {"uri": "viking://~/p/1"})[0] == 404
    assert in_b.refusal("POST", "/kenning/journal", {})[0] == 403
    assert in_b.find("heron") == in_b.paths("viking://~/peers") == []
    assert in_b.call("POST", "/search/grep", {"uri": "viking://~", "pattern": "heron"})["count"] == 0
    assert ada.find("heron") == ada.find("heron", "a") == [f"The heron is {MARK}."]


def test_keys_are_stored_hashed_and_die_at_once(server, people, home):
    boss, bob = people["acme/boss"], people["acme/bob"]
    assert bob.refusal("POST", "/admin/accounts/acme/users", {"user_id": "eve"})[0] == 403
    assert boss.refusal("POST", "/admin/accounts/acme/users", {"user_id": "eve", "role": "root"})[0] == 400
    assert (
        boss.refusal("GET", "/admin/accounts/rival/users")[0]
        == boss.refusal("DELETE", "/admin/accounts/acme")[0]
        == 403
    )
    new = boss.call("POST", "/admin/accounts/acme/users/bob/key")["user_key"]
    assert bob.refusal("GET", "/system/status")[0] == 401
    assert server.with_key(new).call("GET", "/system/status")["user"] == "bob"
    assert files_holding(home.path, new) == files_holding(home.path, ROOT_KEY) == []
    assert new not in json.dumps(boss.call("GET", "/admin/accounts/acme/users"))


def test_deleting_a_user_or_an_account_leaves_nothing(server, people, home, repository):
    root, ada, boss = server.with_key(ROOT_KEY), people["acme/ada"], people["acme/boss"]
    stock(ada, repository("shop"))
    ada.write("viking://resources/kept.md", "Quokkas smile.")
    assert boss.send("DELETE", "/admin/accounts/acme/users/ada").status_code == 202
    assert ada.refusal("GET", "/system/status")[0] == 401
    assert files_holding(home.path, MARK) == []
    successor = server.with_key(boss.call("POST", "/admin/accounts/acme/users", {"user_id": "ada"})["user_key"])
    assert (successor.find("heron"), successor.find("quokkas")) == ([], ["Quokkas smile."])
    assert root.send("DELETE", "/admin/accounts/acme").status_code == 202
    assert files_holding(home.path, "Quokkas") == []
    assert "own user" in root.refusal("DELETE", "/admin/accounts/default")[2]


def test_each_users_passages_get_vectors_from_one_embedder(vectors, people):
    for who in ("acme/ada", "rival/ada"):
        people[who].say("s", "The staging server listens on port 7443.")
        assert people[who].find("预发环境的端口") == ["The staging server listens on port 7443."]


def test_a_trusted_gateway_names_the_user(home):
    with Api(home, "trusted") as server:

        def as_user(user, key=ROOT_KEY):
            return server.with_key(key, **{"X-OpenViking-Account": "acme", "X-OpenViking-User": user})

        as_user("ada").say("s", f"The heron is {MARK}.")
        assert (as_user("ada").find("heron"), as_user("bob").find("heron")) == ([f"The heron is {MARK}."], [])
        assert as_user("ada", "wrong").refusal("GET", "/sessions")[0] == 401
        assert as_user("../ada").refusal("GET", "/sessions")[0] == as_user("").refusal("GET", "/sessions")[0] == 400


def test_with_no_keys_nobody_is_an_admin(home, tmp_path):
    with Api(home, "none") as server:
        anybody = server.with_key("")
        assert anybody.refusal("GET", "/admin/accounts")[0] == 403
        assert anybody.refusal("POST", "/kenning/workspace", {"path": str(tmp_path)})[0] == 403


def test_the_admin_command(monkeypatch):
    refused = subprocess.run([*LAUNCHER, "serve", "--auth", "keys"], capture_output=True, text=True, timeout=60)
    assert "KENNING_ROOT_KEY" in refused.stderr
    kenning("admin", "add-account", "acme", "ada")
    old = kenning("admin", "add-user", "acme", "bob").split()[-1]
    kenning("admin", "role", "acme", "bob", "Admin")
    assert kenning("admin", "list") == "default: 0 users\nacme: 2 users\n"
    assert "--yes" in kenning("admin", "remove", "acme", "ada", ok=False)
    kenning("admin", "remove", "acme", "ada", "--yes")
    new = kenning("admin", "key", "acme", "bob").split()[-1]
    monkeypatch.setenv("KENNING_URL", kenning("start").strip())
    monkeypatch.setenv("KENNING_API_KEY", new)
    assert kenning("admin", "list", "acme") == "bob (admin)\n"
    assert "needs the root key" in kenning("admin", "list", ok=False)
    monkeypatch.setenv("KENNING_API_KEY", old)
    assert "key is wrong" in kenning("status", ok=False)
