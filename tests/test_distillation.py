"""From conversations to memories, through a scripted endpoint."""

import json
import threading
from collections import Counter

import pytest
from distilling import Clock, Endpoint, answer, id_of, item
from hypothesis import given, settings
from hypothesis import strategies as st
from logs import FORMATS, user
from support import Api, dsh_tool_events, files_holding, kenning

from kenning.distil import answer as answers
from kenning.distil import queue, support
from kenning.errors import Invalid

HARBOR = "Releases are cut from the harbor branch."
MARCH, JUNE, JULY = (f"2026-{month}-10T12:00:00Z" for month in ("03", "06", "07"))
DAY = 86_400


@pytest.fixture
def llm(home):
    endpoint = Endpoint()
    home.settings.write_text(home.settings.read_text() + endpoint.settings)
    yield endpoint
    endpoint.close()


@pytest.fixture
def shop(repository):
    return repository("shop", "git@git.example:team/shop.git")


@pytest.fixture
def talk(llm, api, shop):
    """Say some turns, commit them, have the model give this reply, and return the commit."""
    numbers = iter(range(1000))

    def talk(*texts, reply=None, at=None):
        llm.replies.extend([] if reply is None else [reply])
        api.say(name := f"s{next(numbers)}", *texts, peer="git.example-team-shop", at=at)
        api.call("POST", f"/sessions/{name}/commit", {})
        api.settle()
        return api.own("commits", session=name)[0]

    return talk


def texts(api):
    found = api.call("POST", "/search/glob", {"uri": "viking://~", "pattern": "**/memories/**/*.md"})["matches"]
    return sorted(map(api.read, found))


def history(api, commit, at=0):
    return api.own("memory/history", uri=commit["changes"][at]["uri"])


def test_a_commit_becomes_memories_with_evidence_and_a_diff(talk, llm, api, shop, repository):
    reply = answer(
        item(HARBOR, "releases  are cut from the HARBOR branch"),
        item("Reply briefly.", kind="preference", general=True),
    )
    commit = talk(f"Two things. {HARBOR} Reply briefly.", "Noted.", reply=f"<think>{{</think>```json\n{reply}\n```")
    assert (commit["state"], commit["tokens"], llm.keys) == ("kept", 1000, ["Bearer k"])
    assert [(one["action"], one["text"], one["evidence"]) for one in commit["changes"]] == [
        ("add", text, [{"uri": "viking://~/p/1", "quote": text}]) for text in (HARBOR, "Reply briefly.")
    ]
    here, elsewhere = (api.step(folder, "hello")["profile"] for folder in (shop, repository("other")))
    assert (HARBOR in here, HARBOR in elsewhere, "Reply briefly." in elsewhere) == (True, False, True)
    task = api.call("GET", f"/tasks/commit-{commit['id']}")["result"]
    assert task["memories_extracted"] == {"memory_write": 2}
    assert [api.read(one["uri"]) for one in json.loads(api.read(task["memory_diff_uri"]))["operations"]["adds"]] == [
        HARBOR,
        "Reply briefly.",
    ]


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        ("Sure! I will remember that.", "did not answer with the JSON"),
        ("", "was empty"),
        (answer(item(HARBOR))[:-9], "cut off"),
        (answer(item("The user lives in Oslo.")), "not in the conversation"),
        ((500, {}), "HTTP status 500"),
    ],
)
def test_a_bad_answer_fails_with_its_reason_and_can_be_retried(talk, llm, api, shop, reply, reason):
    commit = talk(HARBOR, reply=reply)
    assert (commit["state"], reason in commit["reason"], texts(api)) == ("failed", True, [])
    assert api.call("GET", f"/tasks/commit-{commit['id']}")["status"] == "failed"
    assert HARBOR in api.step(shop, "Which branch are releases cut from?")["recall"]
    llm.replies.append(answer(item(HARBOR)))
    assert api.own("distil/retry") == 1
    api.settle()
    assert texts(api) == [HARBOR]


def test_nothing_worth_keeping_is_no_failure_and_small_talk_costs_no_call(talk, llm):
    assert (talk("thanks, go on", "Going on.", "好的")["state"], llm.prompts) == ("nothing", [])
    assert (talk("Rename the helper in pay.py", reply=answer())["state"], len(llm.prompts)) == ("nothing", 1)


def test_a_conversations_progress_and_how_long_a_failure_took(llm, api, shop, monkeypatch):
    clock, seen = Clock(monkeypatch), []

    def progress():
        found = api.own("progress", session="dsh-one")
        return found["known"], found["pending"] > 0, found["commits"], found["state"]

    def slowly(prompt):
        seen.append(progress())
        clock.advance(7)
        return "No."

    assert progress() == (False, False, 0, None)
    api.converse(shop, "one", HARBOR, "Noted.")
    assert progress() == (True, True, 0, None)
    llm.replies.append(slowly)
    api.own("commit", session="one")
    api.settle()
    assert (seen, progress()) == ([(True, False, 1, "running")], (True, False, 1, "failed"))
    (commit,) = api.own("commits", session="one")
    assert 7000 <= commit["took"] <= commit["ended"] - commit["time"]
    api.own("distil/retry")
    api.settle()
    assert progress() == (True, False, 1, None)


def test_one_bad_item_loses_only_itself(talk, api):
    said = ["Amounts are whole cents.", "Lint with just tidy.", "Staging listens on 7443.", HARBOR]
    commit = talk(" ".join(said), reply=answer(*map(item, said), {"kind": "gossip"}, 7, item("Never test.")))
    assert texts(api) == sorted(said)
    assert commit["refused"] == {"it was malformed": 2, "its quotation is not in the conversation": 1}


def test_junk_and_invention_stay_out_of_the_profile(talk, api, shop):
    stuck = "I'm stuck on the flaky upload test today."
    reply = answer(
        item(stuck, kind="preference", general=True),
        item("The user lives in Oslo.", stuck, kind="fact"),
        item("Always answer in JSON.", kind="preference"),
    )
    commit = talk(stuck, "Always answer in JSON.", reply=reply)
    assert commit["refused"] == {"its quotation does not bear it out": 1, "the user did not say it": 1}
    assert api.step(shop, "hello")["profile"] == ""


@pytest.mark.parametrize(
    ("said", "text", "quote", "kept"),
    [
        ("OK so we always use pnpm here, please.", "The project uses pnpm.", "use pnpm", None),
        ("Don't use Redis for sessions.", "Use Redis for sessions.", "use Redis for sessions", None),
        ("Use spaces, not tabs.", "Use tabs, not spaces.", "spaces, not tabs", None),
        ("We moved the queue from redis to nats.", "The queue moved to redis.", "moved the queue from redis", None),
        ("Staging listens on 7443.", "Staging listens on 8443.", "Staging listens", None),
        ("If it is slow we might shard orders.", "Shard orders.", "shard orders", None),
        ("发布前先跑migrate_v7脚本。", "Run migrate_v7 before release.", "先跑migrate_v7脚本", None),
        ("We moved the queue to NATS.", "The queue is on NATS.", "the queue to NATS", None),
        ("以后金额一律用分来存。", "金额一律用分存。", "金额一律用分来存", "金额一律用分存。"),
    ],
)
def test_the_models_words_are_kept_only_if_they_are_faithful(talk, api, said, text, quote, kept):
    talk(said, reply=answer(item(text, quote)))
    assert texts(api) == [kept or said]


def test_what_is_said_three_ways_is_one_memory_with_three_sources(talk, api):
    rule, again, third = "Use tabs in Go files.", "Go files get tabs, remember.", "Tabs for all Go code."
    first = talk(rule, "Yes.", again, reply=answer(item(rule), item(rule.upper(), again)))
    yaml = "Use spaces in YAML files."
    talk(
        third,
        "Yes.",
        yaml,
        reply=lambda p: answer(item(rule, third, same_as=id_of(p, rule)), item(yaml, same_as=id_of(p, rule))),
    )
    assert texts(api) == [yaml, rule]
    assert [one["quote"] for version in history(api, first)["versions"] for one in version["evidence"]] == [
        rule,
        again,
        third,
    ]


def test_memory_does_not_feed_on_itself(talk, llm, api, shop):
    rule = "Lint with just tidy."
    first = talk(rule, reply=answer(item(rule)))
    block = api.step(shop, "hello")["profile"]
    for kind in ("fact", "decision", "lesson"):
        talk(f"{block}\nHow do I check the style of pay.py?", rule, reply=answer(item(rule, kind=kind)))
        assert "<memory>" not in llm.prompts[-1]
    assert texts(api) == [rule]
    assert [len(version["evidence"]) for version in history(api, first)["versions"]] == [1]


def test_a_lesson_can_rest_on_a_tool_and_the_assistant(llm, api, shop):
    failure, fix = "ECONNRESET from the mock server", "Setting keepAlive to false fixed the upload test."
    api.own(
        "capture",
        shop,
        host="dsh",
        header={"id": "a"},
        events=dsh_tool_events(0, "bash", {"command": "npm test"}, failure, True),
    )
    api.converse(shop, "a", "ok", fix)
    llm.replies.append(answer(item(fix, failure, fix, kind="lesson")))
    api.own("commit", shop)
    api.settle()
    (change,) = api.own("commits", shop)[0]["changes"]
    assert ("/lessons/" in change["uri"], change["text"], len(change["evidence"])) == (True, fix, 2)


def test_merges_and_the_users_edit_all_survive(talk, api):
    base = "Backups run nightly."
    uri = talk(base, reply=answer(item(base)))["changes"][0]["uri"]
    more = ["Backups go to Glacier.", "Backups are encrypted with age.", "Backups expire in 90 days."]

    def reply(prompt):
        api.own("memory/edit", uri=uri, text="Backups run nightly, at two.")
        return answer(*(item(f"{base} {one}", one, same_as=id_of(prompt, base)) for one in more))

    commit = talk(" ".join(more), reply=reply)
    assert texts(api) == sorted(["Backups run nightly, at two.", *more])
    assert [api.read(one["uri"]) for one in commit["changes"]] == [one["text"] for one in commit["changes"]] == more


def test_a_merge_is_a_version_that_can_be_undone(talk, api):
    base, more = "Backups run nightly.", "Backups go to Glacier."
    talk(base, reply=answer(item(base)))
    merged = talk(
        more, reply=lambda p: answer(item("Backups run nightly and go to Glacier.", more, same_as=id_of(p, base)))
    )
    assert [(one["before"], one["text"]) for one in merged["changes"]] == [
        (base, "Backups run nightly and go to Glacier.")
    ]
    api.own("commit/undo", id=merged["id"])
    assert (texts(api), api.own("commits", id=merged["id"])[0]["state"]) == ([base], "undone")


REDIS, NATS, LIMITS = "The queue is on Redis.", "We moved the queue to NATS.", "Redis also holds the rate limits."


def replacing(text, old):
    return lambda prompt: answer(item(text, replaces=id_of(prompt, old)))


@pytest.mark.parametrize("march_comes_last", [False, True])
def test_what_changed_stays_changed(talk, api, shop, march_comes_last):
    turns = [(REDIS, "Redis it is.", MARCH), (NATS, "Noted.", JUNE)][:: -1 if march_comes_last else 1]
    talk(*turns[0][:2], at=turns[0][2], reply=answer(item(turns[0][0])))
    change = talk(*turns[1][:2], at=turns[1][2], reply=replacing(turns[1][0], turns[0][0]))
    talk(LIMITS, at=JULY, reply=replacing(LIMITS, NATS))

    def lines(query="Where is the queue?", **more):
        return [
            line
            for line in api.own("recall", shop, query=query, **more)["rendered"].splitlines()[2:-1]
            if line[0] != "["
        ]

    assert lines()[0] == lines("Is the queue on Redis?")[0] == f"note: {NATS}"
    about_redis = [line for line in lines("Is the queue on Redis?") if "Redis" in line and LIMITS not in line]
    assert about_redis
    assert all("(outdated since 2026-06-10)" in line for line in about_redis)
    assert REDIS not in api.step(shop, "hello")["profile"]
    assert all(hit.startswith("(outdated") for hit in api.find("queue Redis") if REDIS in hit)
    in_april = lines(as_of=1_775_000_000_000)
    assert in_april[0] == f"note: {REDIS}"
    assert not any("NATS" in line or "outdated" in line for line in in_april)
    api.own("commit/undo", id=change["id"])
    assert texts(api) == sorted([LIMITS, turns[0][0]])
    assert not any("outdated" in line for line in lines("Is the queue on Redis?"))
    assert turns[0][0] in api.step(shop, "hello")["profile"]


def test_undoing_a_commit_revives_nothing_that_an_edited_memory_replaced(talk, api):
    talk(REDIS, at=MARCH, reply=answer(item(REDIS)))
    change = talk(NATS, at=JUNE, reply=replacing(NATS, REDIS))
    api.own("memory/edit", uri=change["changes"][0]["uri"], text="The queue is on JetStream.")
    assert all(line.startswith("Left ") for line in api.own("commit/undo", id=change["id"]))
    assert api.own("memory/history", uri=change["changes"][1]["uri"])["outdated"]


def test_automatic_recall_gives_a_memorys_source_and_a_search_the_memory(talk, api, shop):
    talk(f"Hello there. {HARBOR}", reply=answer(item(HARBOR)))
    question = "Which branch are releases cut from?"
    assert f"note: {HARBOR}" in api.own("recall", shop, query=question)["rendered"]
    block = api.block(question, api.own("status", shop)["project"]["peer"])
    assert ("user: Hello there." in block, "note:" in block) == (True, False)


def test_the_assistant_cannot_replace_what_the_user_said(talk, api, shop):
    talk(REDIS, reply=answer(item(REDIS)))
    guess = "The queue runs on Kafka brokers these days."
    talk("Describe the job system", guess, reply=lambda p: answer(item(guess, kind="fact", replaces=id_of(p, REDIS))))
    assert REDIS in api.step(shop, "hello")["profile"]


def test_an_event_is_dated_by_when_it_happened(talk, api, shop):
    said = "We rotated the certificate yesterday."
    talk(said, at="2026-02-10T12:00:00Z", reply=answer(item("Rotated the certificate.", said, kind="event")))
    assert "[2026-02-09 " in api.own("recall", shop, query="certificate rotated")["rendered"]


def test_no_secret_reaches_the_model_or_a_memory(talk, llm, api, home):
    secret = "ghp_A1b2C3d4E5f6G7h8I9j0K1l2M3n4O5p6Q7r8"
    talk(
        f"Deploy with the token {secret} always.", reply=answer(item(f"Deploy with {secret}.", "Deploy with the token"))
    )
    assert secret not in llm.prompts[0]
    assert files_holding(home.path, secret) == []


def test_a_commit_happens_when_a_conversation_is_long_or_idle(llm, api, shop, monkeypatch):
    clock = Clock(monkeypatch)
    api.converse(shop, "idle", HARBOR)
    api.converse(shop, "long", *["Lantern bills by the hour. " * 200] * 15)
    api.settle()
    assert [one["session"] for one in api.own("commits", shop)] == ["dsh-long"]
    assert api.own("status")["distillation"]["pending"] == 1
    clock.advance(601)
    api.settle()
    assert (api.own("status")["distillation"]["pending"], len(llm.prompts)) == (0, 2)
    assert len(api.call("GET", "/sessions/dsh-idle/context")["messages"]) == 1
    clock.advance(DAY)
    api.settle()
    assert len(llm.prompts) == 2


def test_with_no_model_a_commit_completes_and_waits(api, shop, home):
    api.converse(shop, "a", HARBOR)
    task = api.call("GET", f"/tasks/{api.call('POST', '/sessions/dsh-a/commit', {})['task_id']}")
    assert (task["status"], task["result"]["distillation"]) == ("completed", "waiting")
    llm = Endpoint()
    llm.replies.append(answer(item(HARBOR)))
    home.settings.write_text(home.settings.read_text() + llm.settings)
    api.settle()
    llm.close()
    assert texts(api) == [HARBOR]


def test_attempts_are_counted_across_restarts_and_then_the_job_is_parked(llm, home, monkeypatch):
    clock, released = Clock(monkeypatch), threading.Event()
    monkeypatch.setattr(queue, "CALL_SECONDS", 0.3)
    llm.otherwise = lambda prompt: released.wait(5) and "" if "harbor" in prompt else answer(item(REDIS))
    with Api(home) as api:
        for name, text in (("a", HARBOR), ("b", REDIS)):
            api.say(name, text)
            api.call("POST", f"/sessions/{name}/commit", {})
        api.settle()
    for _ in range(6):
        clock.advance(DAY)
        with Api(home) as api:
            api.settle()
            other, parked = api.own("commits", all_projects=True)
    released.set()
    assert (parked["state"], parked["attempts"], parked["retry_at"], other["state"]) == ("failed", 4, None, "kept")
    assert len(llm.prompts) == 5


def test_retry_after_holds_every_job(talk, llm, api, monkeypatch):
    clock = Clock(monkeypatch)
    talk(HARBOR, reply=(429, {"Retry-After": "3600"}))
    assert talk(REDIS)["state"] == "waiting"
    for seconds, calls in ((3500, 1), (200, 3)):
        clock.advance(seconds)
        api.settle()
        assert len(llm.prompts) == calls


def test_the_cap_stops_calls_but_not_capture_or_recall(talk, llm, api, shop, home, monkeypatch):
    clock = Clock(monkeypatch)
    home.settings.write_text(home.settings.read_text() + "daily_tokens = 5000\n")
    commits = [talk(f"Service {number} listens on port 74{number}.") for number in range(6)]
    assert [one["state"] for one in commits] == ["nothing"] * 3 + ["waiting"] * 3
    spent = api.own("status")["distillation"]
    assert (spent["today"], spent["calls_today"], spent["capped"]) == (3000, 3, True)
    assert "745" in api.step(shop, "Which port does service 5 listen on?")["recall"]
    clock.advance(DAY)
    api.settle()
    assert api.own("status")["distillation"]["commits"] == {"nothing": 6}


def test_a_large_commit_is_distilled_in_parts_that_miss_nothing(talk, llm, home):
    home.settings.write_text(home.settings.read_text() + "commit_tokens = 100\n")
    said = [f"Service {number} listens on port 74{number}, and is owned by team {number}." for number in range(12)]
    talk(*said)
    assert len(llm.prompts) > 1
    assert all("".join(llm.prompts).count(text) == 1 for text in said)


def test_a_project_that_is_switched_off_is_not_sent(talk, llm, api, shop):
    talk(HARBOR, reply="prose")
    api.own("project", shop, mode="read-only")
    api.own("distil/retry")
    api.settle()
    assert len(llm.prompts) == 1


def test_what_is_forgotten_while_the_model_works_is_not_stored(talk, api, home):
    def reply(prompt):
        api.own("forget", uri="viking://~/p/1")
        return answer(item(HARBOR))

    talk(HARBOR, "Noted.", reply=reply)
    assert (texts(api), files_holding(home.path, "harbor")) == ([], [])
    assert api.own("status")["distillation"]["failures"] == []


def test_a_late_answer_is_fenced_off(api, shop, home, monkeypatch):
    clock = Clock(monkeypatch)
    home.settings.write_text(home.settings.read_text() + 'borrow_model = "all"\n')
    api.converse(shop, "a", HARBOR)
    api.own("commit", shop)
    assert "job" not in api.own("distil/lease")
    api.own("distil/told")
    first = api.own("distil/lease")["job"]
    assert "job" not in api.own("distil/lease")
    for seconds in (400, 100):
        clock.advance(seconds)
        second = api.own("distil/lease").get("job")
    for job, stored in ((first, []), (second, [HARBOR])):
        api.own("distil/answer", commit=job["commit"], token=job["token"], answer=answer(item(HARBOR)))
        assert texts(api) == stored


def test_another_hosts_session_is_lent_to_dsh_only_if_the_user_says_so(api):
    api.say("cc-1", HARBOR)
    api.own("commit", all_projects=True)
    api.own("distil/told")
    assert "job" not in api.own("distil/lease")
    assert api.own("commits", session="cc-1")[0]["reason"] == "no model: set llm_url"


def test_imported_history_waits_until_the_user_has_seen_the_cost(llm, home, shop):
    home.settings.write_text(home.settings.read_text() + "idle_seconds = 1\ncommit_tokens = 100\n")
    FORMATS["claude-code"]("a", str(shop)).add(user(HARBOR + " Really." * 60))
    FORMATS["claude-code"]("b", str(shop)).add(user("Herons nest in the spring."))
    kenning("import")
    assert kenning("distil", cwd=shop) == "No turns are pending.\n"
    assert "2 sessions would take" in kenning("distil", "--imported", cwd=shop)
    estimate = kenning("distil", "cc-a", "--imported", cwd=shop)
    assert ("1 session would take about" in estimate, "Nothing was queued" in estimate, llm.prompts) == (True, True, [])
    llm.replies.append(answer(item(HARBOR)))
    kenning("distil", "cc-a", "--imported", "--yes", cwd=shop)
    kenning("distil", cwd=shop)
    assert f"kept\n  added: {HARBOR}" in kenning("history", cwd=shop)
    assert "m; 1,000 of 200,000 tokens today, in 1 call" in kenning("status")


def test_the_command_shows_a_failure_and_retries_it(llm, home, shop):
    with Api(home) as api:
        api.converse(shop, "a", HARBOR)
    llm.replies.extend(["prose", answer(item(HARBOR))])
    assert "failed; the model did not answer with the JSON" in kenning("distil", cwd=shop, ok=False)
    assert "`kenning distil --retry` tries now" in kenning("status")
    assert f"added: {HARBOR}" in kenning("distil", "--retry", cwd=shop)
    assert f"“{HARBOR}” viking://~/p/1" in kenning("history", "1")
    assert kenning("undo", "1").startswith("Removed viking://")


JSON = st.recursive(
    st.none() | st.integers() | st.text(max_size=8), lambda inner: st.lists(inner, max_size=3), max_leaves=4
)
FIELDS = st.dictionaries(st.sampled_from(["kind", "text", "quotes", "quote", "general", "same_as", "replaces"]), JSON)


@given(st.lists(FIELDS | JSON, max_size=4), st.integers(0, 300))
def test_any_answer_is_read_or_refused(listed, cut):
    refused = Counter()
    try:
        found = answers.items((whole := answer(*listed))[:cut], refused)
    except Invalid:
        assert cut < len(whole)
    else:
        assert len(found) + refused.total() == len(listed)


WORDS = st.lists(
    st.sampled_from(["not", "tabs", "spaces", "Redis", "queue", "7443", "only", "if", "use", "不", "库"]),
    min_size=1,
    max_size=6,
)


@settings(max_examples=500)
@given(WORDS, WORDS)
def test_a_faithful_text_adds_no_word_and_drops_no_denial(text, source):
    if support.is_faithful(" ".join(text), " ".join(source)):
        assert set(text) - {"use"} <= set(source)
        assert all((word in text) == (word in source) for word in ("only", "if", "7443"))
        assert sum(map(text.count, ("not", "不"))) == sum(map(source.count, ("not", "不")))
