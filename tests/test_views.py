"""What Studio reads, and the way in for a browser."""

import re
import time
import tomllib
from html.parser import HTMLParser

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from support import ROOT, ROOT_KEY, Api

from kenning.memory.views import finding
from kenning.server import passes
from kenning.store import schema
from kenning.text import markup

STUDIO = ROOT / "src/kenning/studio"
RULE, PROMPT = "We deploy with bin/release on Tuesdays.", "How do we deploy with bin/release?"


def turn(api, folder, session, prompt, **context):
    added = api.step(folder, prompt, session=session, has_policy=True, **context)
    api.converse(folder, session, prompt)
    return added


def test_a_peer_names_the_project_as_a_folder_does(api, repository):
    api.own("remember", shop := repository("shop"), text=RULE)
    api.converse(shop, "a", PROMPT)
    peer = api.own("projects", shop)["current"]
    assert RULE in api.own("recall", peer=peer, query=RULE)["rendered"]
    assert RULE in api.own("tools/memory_browse", peer=peer, context={"host": "mcp"}, arguments={})
    assert api.own("commit", peer=peer) == [one["id"] for one in api.own("commits", shop)] != []


def test_a_step_is_shown_as_it_was_given_until_that_is_forgotten(api, repository):
    shop = repository("shop")
    uri = api.own("remember", shop, text=RULE)["uri"]
    added = turn(api, shop, "a", PROMPT)
    api.own("memory/edit", uri=uri, text="We deploy on Mondays.")
    (step,) = api.own("given", session="a")
    assert (step["prompt"], step["blocks"][0]["text"], step["blocks"][0]["exact"]) == (PROMPT, added["recall"], True)
    assert api.own("open", uri=step["blocks"][0]["entries"][0]["uri"])["file"] == uri
    api.own("forget", uri=uri)
    told = api.own("given/inspect", session="a", id=step["id"])
    assert (told["text"], told["exact"], told["why"]["hits"]) == ("", False, [])
    api.own("forget", session="a")
    with api.memory.space.read() as rows:
        assert rows.count(schema.injections) == 0


def test_the_record_tells_a_repeat_and_trying_a_query_leaves_none(api, repository):
    shop = repository("shop")
    api.converse(shop, "old", RULE)
    turn(api, shop, "a", PROMPT, addresses=["viking://~/p/1"])
    assert "Tuesdays" in api.own("inspect", shop, query=PROMPT)["text"]
    (recent,) = api.own("given/recent", shop)
    told = api.own("given/inspect", session="a", id=recent["id"])
    assert ([hit["outcome"] for hit in told["why"]["hits"]], told["text"]) == (["given earlier"], "")


@pytest.mark.parametrize("pause", ["capture", "read-only"])
def test_nothing_is_recorded_while_nothing_is_kept(api, repository, pause):
    api.converse(shop := repository("shop"), "a", RULE)
    api.own("settings", values={"capture": False}) if pause == "capture" else api.own("project", shop, mode=pause)
    assert api.step(shop, PROMPT, session="a")["recall"]
    assert api.own("given", session="a") == []


def test_a_hooks_steps_are_recorded(api, repository):
    api.converse(shop := repository("shop"), "old", RULE)
    event = {"hook_event_name": "UserPromptSubmit", "session_id": "c", "prompt": PROMPT}
    handed = api.own("hook", shop, host="claude-code", event=event)["hookSpecificOutput"]["additionalContext"]
    (step,) = api.own("sessions/page", session="c")["messages"][0]["given"]
    assert handed.endswith(step["blocks"][0]["text"])


def test_a_pinned_memory_leads_the_profile_whatever_its_kind(api, repository):
    api.write(uri := "viking://~/memories/events/move.md", "We moved to the new database host.")
    for n in range(80):
        api.own("remember", text=f"Standing preference number {n}, which takes some room.", general=True)
    assert "database host" not in api.step(shop := repository("shop"), "")["profile"]
    api.own("memory/pin", uri=uri)
    api.call("POST", "/fs/mv", {"from_uri": uri, "to_uri": (uri := uri.replace("move", "moved"))})
    api.own("memory/edit", uri=uri, text="We moved to the second database host.")
    assert "second database host" in api.step(shop, "")["profile"].split("\n")[3]
    api.own("memory/pin", uri=uri, on=False)
    assert "database host" not in api.step(shop, "")["profile"]


def test_a_pass_opens_only_studios_routes_and_dies_with_its_key_or_its_time(home, monkeypatch):
    with Api(home, "keys") as api:
        made = api.with_key(ROOT_KEY).call("POST", "/admin/accounts", {"account_id": "acme", "admin_user_id": "ada"})
        ada, nobody = api.with_key(made["user_key"]), api.with_key("")
        hers, own = (api.with_key(nobody.own("studio/enter", code=one.own("studio/link"))) for one in (ada, api))
        assert hers.own("status")["user"] == "acme/ada"
        for path in ("/kenning/studio/link", "/kenning/settings", "/admin/accounts/acme/users"):
            assert hers.refusal("POST", path, {})[0] == 403
        ada.call("POST", "/admin/accounts/acme/users/ada/key")
        assert (
            hers.refusal("POST", "/kenning/status", {})[0]
            == nobody.refusal("POST", "/kenning/studio/link", {})[0]
            == 401
        )
        link, now = api.own("studio/link"), time.time()
        monkeypatch.setattr(time, "time", lambda: now + passes.LINK_SECONDS + 1)
        assert "expired" in nobody.refusal("POST", "/kenning/studio/enter", {"code": link})[2]
        assert own.own("settings")["fields"]
        monkeypatch.setattr(time, "time", lambda: now + passes.PASS_SECONDS + 1)
        assert own.refusal("POST", "/kenning/settings", {})[0] == 401


def test_the_files_need_no_key_and_nothing_else_is_among_them(api):
    http = api.with_key("").http
    assert "default-src 'none'" in http.get("/studio").headers["content-security-policy"]
    assert http.get("/studio/main.js").headers["content-type"].startswith("text/javascript")
    for path in ("/studio/%2e%2e/home.py", "/studio/..%2fhome.py", "/studio/%00", f"/studio/{'x' * 5000}"):
        assert http.get(path).status_code in (400, 401, 404)


@pytest.mark.parametrize(
    "written", ["# Mine.\nrecall = true\n", "\ufeff# Mine.\r\n\r\nRECALL = true\r\n", '# Mine.\n"recall" = true']
)
def test_saving_settings_keeps_the_rest_of_the_file(api, home, monkeypatch, written):
    monkeypatch.setenv("KENNING_EMBEDDER", "none")
    home.settings.write_bytes(written.encode())
    fields = api.own("settings", values={"recall": False, "llm_model": 'a "b"\\c\nport = 1'})["fields"]
    assert (fields["recall"]["value"], fields["llm_model"]["value"]) == (False, 'a "b"\\c\nport = 1')
    assert fields["embedder"]["variable"] == "KENNING_EMBEDDER"
    assert (b"\r\n" in home.settings.read_bytes()) == ("\r" in written)
    assert home.settings.read_text().startswith("# Mine.") and len(tomllib.loads(home.settings.read_text())) == 2


def test_a_key_is_never_shown_and_does_not_follow_the_endpoint_elsewhere(api, home):
    api.own("settings", values={"llm_url": "http://127.0.0.1:1/v1", "llm_model": "m", "llm_key": "hunter-two"})
    kept = api.own("settings", values={"llm_url": "http://127.0.0.1:1/other/v1"})
    assert kept["fields"]["llm_key"]["value"] is True and "hunter-two" not in str(kept)
    before = home.settings.read_bytes()
    for values in ({"auth": "keys"}, {"recall": False, "daily_tokens": -1}, {"llm_url": "http://["}):
        assert api.refusal("POST", "/kenning/settings", {"values": values})[0] == 400
    assert home.settings.read_bytes() == before
    api.own("settings", values={"llm_url": "http://127.0.0.1:2/v1"})
    assert "hunter-two" not in home.settings.read_text()


def test_everything_that_studio_says_has_its_chinese():
    chinese = (STUDIO / "zh.js").read_text()
    known = {"".join(found) for found in re.findall(r"""^  (?:'(.+?)'|"(.+?)"|(\w+)):""", chinese, re.M)}
    sources = "".join(path.read_text() for path in STUDIO.rglob("*.js") if "vendor" not in path.parts)
    said = {"".join(found) for found in re.findall(r"""\bt\(\s*(?:'([^']*)'|"([^"]*)")""", sources)}
    assert len(said) > 200 and said - known == set()


PIECES = [
    "<script>",
    "<img src=x>",
    "![a](",
    "[a](",
    "javascript:",
    "http://a/",
    ")",
    '"',
    "`",
    "```",
    "\n",
    "|",
    "-:",
    " on=",
    "<",
]


@example("![a]()")
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=4), max_size=30).map("".join))
def test_markdown_gives_only_harmless_elements(text):
    class Checker(HTMLParser):
        def handle_starttag(self, tag, attributes):
            assert re.fullmatch(r"a|p|h\d|[uo]l|li|pre|code|em|strong|s|blockquote|[bh]r|table|thead|tbody|t[rhd]", tag)
            assert dict(attributes).keys() <= {"href", "target", "rel", "class", "start"}
            assert dict(attributes).get("href", "http").lower().startswith("http")

    Checker().feed(markup.html(text))


@given(*[st.text("ab 数据\n", max_size=40)] * 2)
def test_a_difference_holds_both_texts_and_marks_hold_theirs(old, new):
    runs = markup.difference(old, new)
    assert ["".join(text for change, text in runs if change != other) for other in ("added", "removed")] == [old, new]
    assert "".join(finding.marked(old, new)) == " ".join(old.split())
