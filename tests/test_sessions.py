"""Earlier sessions of every host, for the user and for the model."""

import json

from histories import listed, new
from logs import FEBRUARY, ClaudeCode, Codex, Pi, assistant, tool, user
from support import files_holding, kenning

NOON = FEBRUARY + 3 * 3_600_000


def write(shop, blog):
    ClaudeCode("1111-aaaa", str(shop)).add(
        user("Which port does staging use? \x1b]0;title\x07", NOON),
        tool("Bash", {"command": "make port"}, "ok", time=NOON + 1),
        assistant("Staging listens on 7443.", NOON + 2),
    )
    Pi("1111-bbbb", str(shop)).add(user("Releases are cut from the harbor branch.", NOON + 3))
    ClaudeCode("2222-cccc", str(blog)).add(user("The blog's staging is gone.", NOON + 4))


def test_the_user_lists_searches_shows_and_deletes(home, repository):
    write(shop := repository("shop"), repository("blog"))
    kenning("import")

    def ids(*words):
        return [one["id"] for one in json.loads(kenning("sessions", *words, "--json", cwd=shop))["sessions"]]

    assert kenning("sessions", "-n", "1", cwd=shop).splitlines() == [
        "Id            Host  Date        Messages  Kind   Title",
        "pi-1111-bbbb  pi    2026-02-10         1  other  Releases are cut from the harbor branch",
        "…and 1 more. --limit shows them.",
    ]
    assert ids("--all", "--host", "claude-code") == ["cc-2222-cccc", "cc-1111-aaaa"]
    assert (ids("search", "staging"), ids("search", "zeppelin")) == (["cc-1111-aaaa"], [])
    assert sorted(ids("search", "--all", "staging")) == ["cc-1111-aaaa", "cc-2222-cccc"]
    shown = kenning("sessions", "show", "1111-a")
    assert "tool:\nBash make port → completed" in shown
    assert shown.endswith("assistant:\nStaging listens on 7443.\n")
    assert "\x1b" not in shown + kenning("sessions", "--all")
    assert "fits 2 sessions" in kenning("sessions", "delete", "1111", ok=False)
    assert "There is no session called ''" in kenning("sessions", "delete", "", ok=False)
    assert "Forgot 1 session, 3 messages." in kenning("sessions", "delete", "cc-1111-aaaa")
    assert (ids(), files_holding(home.path, "listens")) == (["pi-1111-bbbb"], [])


def test_a_title_is_redacted_and_goes_with_a_forgotten_message(api, home):
    log = ClaudeCode("a").add(user("The client is Bluefinch."), user("Go on."))
    log.append(b'{"type": "ai-title", "sessionId": "a", "aiTitle": "Bluefinch, password=hunter2hunter2"}\n')
    new(api, log.path)
    assert api.own("sessions/show", id="a")["title"] == "Bluefinch, password=[redacted]"
    api.own("forget", uri="viking://~/p/1")
    new(api, log.path.rename(log.path.with_name("copy.jsonl")))
    assert (api.own("sessions/show", id="a")["title"], files_holding(home.path, "Bluefinch")) == ("Go on", [])


def test_the_model_pages_through_sessions_and_loads_part_of_one(api, repository):
    shop = repository("shop", "git@git.example:team/shop.git")
    for number in range(45):
        ClaudeCode(str(number), str(shop)).add(user(f"Task {number}", NOON + number))
    Codex("long", str(shop)).add(*(user(f"Step {number}.", NOON + 100 + number) for number in range(30)))
    ClaudeCode("other", str(repository("blog"))).add(user("Elsewhere"))
    new(api)
    assert len(listed(api, shop, limit=100)) == 46
    recent = api.tool(shop, "memory_browse")
    assert "2026-02-10 viking://~/sessions/cx-long Step 0. (codex, length 30)" in recent
    assert "viking://~/sessions/ has older sessions" in recent
    assert "6 older, from offset 40" in api.tool(shop, "memory_browse", uri="viking://~/sessions")
    oldest = api.tool(shop, "memory_browse", uri="viking://~/sessions/", offset=45)
    assert oldest.splitlines()[2:-1] == ["2026-02-10 viking://~/sessions/cc-0 Task 0 (claude-code, length 1)"]
    ending = api.tool(shop, "memory_read", uri="viking://~/sessions/cx-long", offset=28)
    assert [line for line in ending.splitlines() if line.startswith("user")] == ["user: Step 28.", "user: Step 29."]
    assert api.tool(shop, "memory_read", uri="viking://~/sessions/cc-other").startswith("Error: Nothing is stored")
