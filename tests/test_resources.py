"""Adding documents, through the command, the routes and the model's tool."""

import json
import os
import signal

import pytest
from samples import docx, pdf, zipped
from support import files_holding, kenning, server_pid, until, web

from kenning import client

R = "viking://resources"
SKILL = "---\nname: s\ndescription: d\n---\n"
PAGE = "<html><nav>Menu</nav><h1>Otters</h1><p>Otters hold hands while they sleep.</p></html>"


def add(*words, **options):
    return json.loads(kenning("add", "--json", *map(str, words), **options))


def counts(result):
    return [result[name] for name in ("created", "updated", "unchanged", "removed", "skipped")]


def test_a_repository_is_added_and_then_only_what_changed(repository, home):
    shop = repository("shop")
    contents = {
        ".gitignore": b"build/\n",
        ".env": b"HUSH=zebrafinch",
        "build/out.txt": b"zebrafinch",
        "docs/old/gone.md": b"Wombats dig.",
        "docs/Manual.PDF": pdf(["Cover", "Herons nest in alders."]),
        "docs/broken.pdf": b"%PDF-1.4 nonsense",
        "docs/locked.pdf": pdf(["Hidden"], encrypted=True),
        "docs/scan.pdf": pdf([""]),
        "docs/plan.docx": docx("# Budget", "The lighthouse costs nine crowns."),
        "docs/page.html": PAGE.encode(),
        "pay.py": b"def refund_order(order):\n    return order.total\n",
    }
    for name, data in contents.items():
        (shop / name).parent.mkdir(parents=True, exist_ok=True)
        (shop / name).write_bytes(data)
    said = kenning("add", ".", cwd=shop)
    assert "6 added, 4 skipped." in said
    for name, cause in (("broken", "corrupt"), ("locked", "encrypted"), ("scan", "image-only")):
        assert f"Skipped docs/{name}.pdf: the PDF is {cause}" in said
    assert files_holding(home.path, "zebrafinch") == []
    for query, label in {
        "herons nest": "shop/docs/Manual.PDF › page 2:",
        "lighthouse costs": "shop/docs/plan.docx › Budget:",
        "otters sleep": "shop/docs/page.html › Otters:",
        "refundOrder": "shop/pay.py › refund_order:",
    }.items():
        assert label in kenning("recall", query, cwd=shop)
    assert kenning("recall", "herons nest", cwd=repository("other")) == "Nothing stored matches.\n"

    (shop / "pay.py").write_text("def cancel_order(order):\n    pass\n")
    (shop / "docs/old/gone.md").unlink()
    (shop / "docs/Manual.PDF").write_bytes(b"torn")
    again = add(shop, cwd=shop)
    assert counts(again) == [0, 1, 3, 1, 5]
    assert kenning("recall", "wombats", cwd=shop) == "Nothing stored matches.\n"
    assert "alders" in kenning("recall", "herons nest", cwd=shop)
    assert "nothing is stored" in kenning("forget", f"{again['uri']}/docs/old", ok=False).lower()


def test_two_sources_with_one_name_are_both_kept(tmp_path, repository):
    for name in ("a", "b"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "README.md").write_text(f"Project {name} keeps quokkas.")
    first, second, again = (add(tmp_path / name / "README.md", "--general") for name in "aba")
    assert [one["uri"].removeprefix("viking://~/resources/") for one in (first, second, again)] == [
        "README",
        "README_1",
        "README",
    ]
    assert kenning("recall", "quokkas", cwd=repository("any")).count("quokkas") == 2


def test_an_upload_replaces_only_what_it_resembles(api):
    lines = "# Guide\nOne.\nTwo.\nThree.\n"
    assert api.add("guide.md", lines)["root_uri"] == api.add("guide.md", lines + "Four.\n")["root_uri"] == f"{R}/guide"
    assert api.add("guide.md", "# Another product\nOther.\n")["root_uri"] == f"{R}/guide_1"
    assert api.add("guide.md", "Wholly new.", to=f"{R}/guide")["meta"]["updated"] == 1
    for days in (28, 30):
        assert (
            api.add("h.pdf", pdf([f"Refunds take {days} days, counted from the day of return."]))["root_uri"]
            == f"{R}/h"
        )
    folder = {"a.md": "a", "b.md": "b"}
    assert api.add(".tmp1.zip", zipped(folder), source_name="my docs")["root_uri"] == f"{R}/my_docs"
    assert counts(api.add(".tmp2.zip", zipped({"a.md": "a", "c.md": "c"}), source_name="my docs")["meta"]) == [
        1,
        0,
        1,
        1,
        0,
    ]
    assert (
        api.add(".tmp3.zip", zipped({"a.md": "another", "c.md": "product"}), source_name="my docs")["root_uri"]
        == f"{R}/my_docs_1"
    )
    assert list(api.home.uploads.glob("*/*")) == []


def test_adding_again_leaves_what_others_put_there(api):
    api.add("d.zip", zipped({"a.md": "a", "b.md": "b"}), to=f"{R}/d")
    api.write(f"{R}/d/mine.md", "mine")
    api.add("other.md", "other", parent=f"{R}/d")
    api.add("d.zip", zipped({"a.md": "a", "c.md": "c"}), to=f"{R}/d")
    assert api.paths(f"{R}/d") == ["a.md", "c.md", "mine.md", "other", "other/other.md"]
    api.add("v2.md", "new", to=f"{R}/d")
    api.add("top.md", "top", to=R)
    assert api.paths(R) == ["d", "d/mine.md", "d/other", "d/other/other.md", "d/v2.md", "top.md"]


def test_a_file_may_become_a_folder_and_back_and_a_name_may_end_with_a_space(api):
    for files in ({"thing": "x"}, {"thing/deep/i.md": "x"}, {"thing": "y"}, {"a.md": "one", "a.md ": "two"}):
        api.add("d.zip", zipped(files | {"z.md": "z"}), to=f"{R}/d")
        assert {name: api.read(f"{R}/d/{name}") for name in files} == files
        api.call("POST", "/skills", {"temp_file_id": api.upload("s.zip", zipped(files | {"SKILL.md": SKILL}))})
        assert {name: api.read(f"viking://~/skills/s/{name}") for name in files} == files
    assert api.paths(f"{R}/d") == ["a.md", "a.md ", "z.md"]


def test_exact_bytes_come_back(api):
    for name, data in {
        "a.pdf": pdf(["Herons"]),
        "b.md": b"\xef\xbb\xbfHerons\r\n",
        "c.txt": "苍鹭在桤木上筑巢。".encode("gbk"),
    }.items():
        root = api.add(name, data)["root_uri"]
        assert api.send("GET", "/content/download", uri=f"{root}/{name}").content == data
    assert api.read(f"{R}/c/c.txt") == "苍鹭在桤木上筑巢。"
    appended = {"uri": f"{R}/a/a.pdf", "content": "x", "mode": "append"}
    assert "Only plain UTF-8 text" in api.refusal("POST", "/content/write", appended)[2]


def test_include_exclude_and_tags(api):
    files = {"a.md": "heron", "b.py": "heron", "private/c.md": "heron", "d.draft.md": "heron"}
    api.add("x.zip", zipped(files), include="*.md", exclude="*.draft.md", ignore_dirs="private", tags=["k=v"])
    assert api.paths(f"{R}/x") == ["a.md"]
    assert api.find("heron", tags=["k=v"]) == ["heron"]


@pytest.mark.parametrize(
    ("name", "content", "more", "cause"),
    [
        ("a.pdf", b"junk", {}, "a.pdf: the PDF is corrupt"),
        ("a.zip", zipped({"ok.md": "x", "../up.md": "x"}), {}, "'..'"),
        ("a.zip", b"junk", {}, "not a zip"),
        ("a.md", b"x", {"to": "viking://~/memories/a"}, "resources directory"),
        ("a.md", b"x", {"to": "viking://~/sessions/a"}, "cannot be written"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_added_is_named_and_leaves_nothing(api, name, content, more, cause):
    status, _, message = api.refusal(
        "POST", "/resources", {"temp_file_id": api.upload(name, content), "wait": True, **more}
    )
    assert (status, cause in message) == (400, True), message
    assert api.paths(R) == list(api.home.uploads.glob("*/*")) == []


def test_a_task_tells_how_it_ended(api):
    begun = [api.add(name, data, wait=False) for name, data in (("a.md", b"x"), ("b.pdf", b"junk"))]
    api.settle()
    good, bad = (api.call("GET", f"/tasks/{one['task_id']}") for one in begun)
    assert (good["status"], good["resource_id"], good["meta"]) == ("completed", f"{R}/a", {"done": 1, "total": 1})
    assert api.call("GET", "/tasks", status="failed", task_type="add_resource") == [bad]
    assert "corrupt" in bad["error"]
    assert api.own("status")["jobs"][0]["error"] == bad["error"]


def test_a_malformed_upload_is_refused(api):
    for request in (
        {"content": b"{}"},
        {"files": {"other": ("a", b"x")}},
        {"content": b"x", "headers": {"content-type": "multipart/form-data; boundary=b"}},
    ):
        assert api.http.post("/api/v1/resources/temp_upload", **request).status_code == 400


def test_only_the_user_at_the_machine_may_add_a_private_address(api, repository):
    shop, key = repository("shop"), api.call("POST", "/admin/accounts/default/users", {"user_id": "bob"})["user_key"]
    with web({"/otters": PAGE}) as (site, asked):
        url = f"{site}/otters"
        assert api.refusal("POST", "/resources", {"path": url, "wait": True})[0] == 403
        assert api.refusal("POST", "/skills", {"data": url})[0] == 403
        assert "Error" in api.tool(shop, "memory_add_resource", source=url)
        bob = api.with_key(key)
        assert bob.own("job", id=bob.own("add", shop, source=url)["job"], seconds=30)["status"] == "failed"
        assert bob.refusal("POST", "/kenning/add", {"source": str(shop)})[0] == 403
        assert asked == []
        begun = api.own("add", shop, source=url.replace("//", "//ada:hunter22@"))
        assert api.own("job", id=begun["job"], seconds=30)["status"] == "completed"
    assert "Otters hold hands" in api.step(shop, "How do otters sleep?")["recall"]
    assert "hunter22" not in json.dumps([begun, api.call("GET", "/tasks"), api.paths("viking://~")])
    api.service.database.scrub(rebuild=False)
    assert files_holding(api.home.path, "hunter22") == []


def test_the_models_tool_stays_inside_the_project(api, repository, tmp_path):
    shop = repository("shop")
    (tmp_path / "diary.md").write_text("Private.")
    (shop / "link.md").symlink_to(tmp_path / "diary.md")
    (shop / ".env").write_text("A=1")
    (shop / ".aws").mkdir()
    (shop / ".aws/config").write_text("[default]")
    for source in (".aws", "link.md", "../diary.md", str(tmp_path / "diary.md"), ".env", ".git/config"):
        assert api.tool(shop, "memory_add_resource", source=source).startswith("Error")
    assert "not in this project" in api.tool(tmp_path / "user", "memory_add_resource", source=".")
    assert api.own("status")["files"] == 0


def test_a_remote_user_uploads(tmp_path, home, monkeypatch):
    (folder := tmp_path / "docs").mkdir()
    (folder / "a.md").write_text("Quokkas smile.")
    (folder / ".env").write_text("A=1")
    key = kenning("admin", "add-account", "acme", "ada").split()[-1]
    monkeypatch.setenv("KENNING_URL", kenning("start").strip())
    monkeypatch.setenv("KENNING_API_KEY", key)
    assert counts(add(folder, "--shared")) == [1, 0, 0, 0, 0]
    assert counts(add(folder, "--shared")) == [0, 0, 1, 0, 0]
    assert "docs/a.md:\nQuokkas smile." in kenning("recall", "quokkas")


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM])
def test_a_job_survives_a_restart(tmp_path, home, ending):
    (folder := tmp_path / "many").mkdir()
    for number in range(1500):
        (folder / f"{number}.md").write_text(f"File {number}. " + "Words and more words. " * 150)
    server = client.connect(home)
    id = server.call("add", source=str(folder), general=True)["job"]
    assert until(lambda: server.call("job", id=id)["progress"])["done"] < 1500
    os.kill(server_pid(home), ending)
    until(lambda: not client.is_locked(home))
    result = (server := client.connect(home)).call("job", id=id, seconds=60)["result"]
    assert result["unchanged"] > 0
    assert result["created"] + result["unchanged"] == server.call("status")["files"] == 1500
