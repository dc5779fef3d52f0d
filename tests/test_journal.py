"""The journal: its calendar, what it shows, notes, and a model's summary."""

import json
from datetime import date, timedelta
from io import BytesIO
from zipfile import ZipFile

import pytest
from distilling import Endpoint
from hypothesis import given
from hypothesis import strategies as st
from support import ROOT_KEY, Api, files_holding, kenning
from working import edited, planned, ran, work

from kenning.distil import summaries
from kenning.errors import Invalid
from kenning.records import now
from kenning.text import calendar
from kenning.text.calendar import Period
from kenning.text.tokens import count_tokens

W53 = {"period": "2020-W53", "zone": "UTC"}
MODEL = json.dumps({"provider": "p", "model": "m"})


@pytest.fixture
def shop(repository):
    return repository("shop")


@pytest.fixture
def endpoint(home):
    endpoint = Endpoint()
    endpoint.otherwise = "The cart was mended."
    home.settings.write_text(f'embedder = "none"\ndistil = false\n{endpoint.settings}')
    yield endpoint
    endpoint.close()


def shown(api, period, zone="UTC", **more):
    sections = api.own("journal", period=period, zone=zone, **more)["sections"]
    return {one["name"]: [entry["session"] for entry in one["entries"]] for one in sections}


def written(api, **asked):
    return [note["text"] for one in api.own("journal", **asked)["sections"] for note in one["notes"]]


def refused(api, route, **body):
    return api.refusal("POST", f"/kenning/{route}", body)[2]


@pytest.mark.parametrize(
    ("text", "name", "start", "days"),
    [
        ("", "2026-W53", "2026-12-28", 7),
        ("2027-01-03", "2026-W53", "2026-12-28", 7),
        (" ２０２６w53 ", "2026-W53", "2026-12-28", 7),
        ("2024/12/30", "2025-W01", "2024-12-30", 7),
        ("Last week", "2026-W52", "2026-12-21", 7),
        ("month", "2027-01", "2027-01-01", 31),
        ("2024-2", "2024-02", "2024-02-01", 29),
        ("last-quarter", "2026-Q4", "2026-10-01", 92),
        ("2026-q1", "2026-Q1", "2026-01-01", 90),
        ("2024", "2024", "2024-01-01", 366),
    ],
)
def test_periods(text, name, start, days):
    period, _ = calendar.parse(text, date(2027, 1, 1))
    assert (period.name, period.start.isoformat(), len(period.days)) == (name, start, days)


def test_what_is_no_period_gets_a_reason():
    reasons = {"2025-W53": "has 52 ISO weeks", "2026-W0": "53 ISO", "2026-Q5": "no 2026-Q5", "2026-13": "no 2026-13"}
    for text, reason in (
        reasons | {"2026-02-30": "no 2026-02-30", "0001": "1971", "01/02/2026": "not a period"}
    ).items():
        with pytest.raises(Invalid, match=reason):
            calendar.parse(text, date(2027, 1, 1))


@given(st.dates(date(1972, 1, 1), date(8998, 1, 1)), st.sampled_from(calendar.UNITS))
def test_periods_tile_the_calendar(day, unit):
    period = Period.around(day, unit)
    assert day in period.days
    assert period.next.previous == period == calendar.parse(period.name, day)[0]
    assert period.days[-1] + timedelta(1) == period.next.start


def test_week_53_in_several_time_zones(api, shop):
    work(api, shop, "dsh-eve", "2020-12-31T23:30Z", "Fix the cart.")
    work(api, shop, "cc-sunday", "2021-01-03T20:00Z", "Add tax.")
    assert shown(api, "2020-W53") == {"2020-12-31": ["dsh-eve"], "2021-01-03": ["cc-sunday"]}
    assert shown(api, "2020-W53", "Asia/Shanghai") == shown(api, "2020-W53", "+08:00") == {"2021-01-01": ["dsh-eve"]}
    assert shown(api, "2021-W01", "Asia/Shanghai") == {"2021-01-04": ["cc-sunday"]}
    assert shown(api, "2021-01") == {"2020-W53": ["cc-sunday"]}
    assert (shown(api, "2020"), shown(api, "2020", "Asia/Kathmandu")) == ({"2020-12": ["dsh-eve"]}, {})
    assert api.own("journal", **W53)["next"] == "2021-W01"
    for zone in ("Mars/Olympus", "../../etc/passwd", "Europe", "+99:00", "a\0"):
        assert "no time zone" in refused(api, "journal", zone=zone)


def test_days_on_which_the_clocks_change(api, shop):
    work(api, shop, "dsh-long", "2020-11-02T04:30Z", "The 25th hour of a Sunday in New York.")
    assert shown(api, "2020-W44", "America/New_York") == {"2020-11-01": ["dsh-long"]}
    work(api, shop, "dsh-before", "2018-11-04T02:59Z", "In São Paulo the next day had no midnight.")
    work(api, shop, "dsh-after", "2018-11-04T03:00Z", "It began at one.")
    assert shown(api, "2018-W44", "America/Sao_Paulo") == {"2018-11-03": ["dsh-before"], "2018-11-04": ["dsh-after"]}


def test_a_week_as_markdown(api, shop, repository):
    commit = ran("git add -A && git commit -m \"$(cat <<'EOF'\nRound the total\n\nBecause.\nEOF\n)\"")
    steps = [edited("cart.py"), ran("git commit -m 'Refused'", 1), commit, planned(Write_docs="pending")]
    work(
        api, shop, "dsh-one", "2020-12-28T09:00Z", "Fix the <b>cart</b>.", *steps, "We chose cents.", "It is **done**."
    )
    work(api, shop, "dsh-helper", "2020-12-28T09:05Z", "", edited("tax.py"), ran("pytest", 1), parent="dsh-one")
    work(api, shop, "dsh-one", "2020-12-29T10:00Z", "Go on.", ran("pytest"))
    work(api, repository("site"), "cx-two", "2020-12-29T08:00Z", "Add a footer.", title="Footer")
    api.own("journal/note", period="2020-12-29", text="\ufeffMet *Ada*.\r\n# Then lunch\r\n", force=True)
    assert api.own("journal", markdown=True, **W53)["markdown"].splitlines() == [
        *("# Journal: 2020-W53", "", "2020-12-28 to 2021-01-03. 2 sessions and 3 prompts, on 2 days.", ""),
        *("- Projects: shop (1), site (1)", "- Agents: DSH (1), Codex (1)", "- Kinds: fix (1), feature (1)", ""),
        *("## Monday, 2020-12-28", ""),
        "- **Fix the \\<b\\>cart\\</b\\>** (fix, shop, DSH, 09:00 to 09:05)",
        *("  - Edited: `cart.py`, `tax.py`", "  - Committed: Round the total", "  - Last check: `pytest`, **failed**"),
        *("  - Decided: We chose cents.", "  - Left to do: Write docs", "  - The agent said: It is done.", ""),
        *("## Tuesday, 2020-12-29", "", "> **Note 1** (2020-12-29)", ">", "> Met *Ada*.", "> # Then lunch", ""),
        "- **Footer** (feature, site, Codex, 08:00)",
        *("- **Fix the \\<b\\>cart\\</b\\>** (fix, shop, DSH, 10:00)", "  - Last check: `pytest`, passed"),
    ]
    for detail in (None, True):
        assert ("cart.py" in api.own("journal", period="2020", detail=detail, markdown=True)["markdown"]) == bool(
            detail
        )


@pytest.mark.parametrize("change", [edited("cart.py"), ran("sed -i s/1/2/ cart.py")])
def test_every_view_doubts_a_check_that_came_before_an_edit(api, shop, change):
    work(api, shop, "dsh-one", "2020-12-29T10:00", "Fix the cart.", ran("pytest"), change, "It is fixed.")
    assert "Last check: `pytest`, inconclusive" in api.own("journal", **W53, markdown=True)["markdown"]
    assert "succeeded, but files were edited since: pytest" in api.own("handoff", session="dsh-one")["text"]
    assert api.own("sessions/turns", id="dsh-one")["turns"][0]["reason"] == "edited_since"
    assert api.own("receipt/recorded", session="dsh-one")["commands"][0]["edited_since"]


def test_one_projects_journal_holds_nothing_of_another(api, shop, repository):
    site = repository("site")
    work(api, shop, "dsh-one", now(), "Fix the cart.")
    work(api, site, "dsh-two", now(), "Add a footer.")
    for folder, text in ((shop, "Of the shop."), (site, "Of the site."), (None, "Of my week.")):
        api.own("journal/note", folder, text=text)
    assert list(shown(api, "", folder=shop).values()) == [["dsh-one"]]
    assert written(api, folder=shop) == ["Of the shop."]
    api.own("project", site, mode="off")
    assert (list(shown(api, "").values()), written(api)) == ([["dsh-one"]], ["Of the shop.", "Of my week."])


def test_the_command_and_a_past_week(home, tmp_path):
    assert kenning("journal").endswith("Nothing was recorded.\n")
    assert kenning("journal", "--note", "-", input="Shipped.\n").startswith("Kept note 1, on ")
    assert "2020-W53 is a past week" in kenning("journal", "2021-01-02", "--note", "Late.", ok=False)
    assert "--force" in kenning("journal", "last", "week", "--note", "Late.", ok=False)
    assert kenning("journal", "2020-W53", "--note", "Late.", "--force") == "Kept note 2, on 2021-01-03.\n"
    for change in (["--edit", "2", "--note", "Later."], ["--remove", "2"]):
        assert "--force" in kenning("journal", *change, ok=False)
    kenning("journal", "--edit", "2", "--note", "Later.", "--force")
    kenning("journal", "2021-Q1", "-o", page := tmp_path / "q1.md")
    assert page.read_text().endswith("> Later.\n")
    assert "exists" in kenning("journal", "-o", page, ok=False)
    kenning("journal", "--remove", "1")
    assert files_holding(home.path, "Shipped") == []
    assert "no note 1" in kenning("journal", "--remove", "1", ok=False)
    assert "empty" in kenning("journal", "--note", " ", ok=False)
    assert "20,000 characters" in kenning("journal", "--note", "x" * 20_001, ok=False)
    home.settings.write_text(home.settings.read_text() + "journal = false\n")
    assert "switched off" in kenning("journal", ok=False)


def test_the_command_uses_its_own_time_zone_and_not_the_servers(home, shop, monkeypatch):
    with Api(home) as api:
        work(api, shop, "dsh-one", "2021-01-03T20:00Z", "Add tax.")
    for zone, heading in (("UTC", ""), ("Asia/Shanghai", "## Monday, 2021-01-04"), ("CST-8", "## Monday, 2021-01-04")):
        monkeypatch.setenv("TZ", zone)
        assert (heading or "Nothing was recorded.") in kenning("journal", "2021-W01")


def test_notes_are_redacted_exported_and_forgotten(api, shop, home):
    for text in ("The password is hunter22", "The client is Bluefinch.", "The door code is zq81kk."):
        api.own("journal/note", text=text)
    api.own("journal/note", shop, text="Of the heron.")
    with ZipFile(BytesIO(api.send("POST", "/kenning/export", {}).content)) as archive:
        last = json.loads(archive.read("journal.jsonl").splitlines()[-1])
    assert (last["kind"], last["project"], last["text"]) == ("note", "shop", "Of the heron.")
    api.own("forget", text="bluefinch")
    api.own("redact", secret="zq81kk")
    api.own("forget", project="shop")
    assert written(api) == ["The password is [redacted]", "The door code is [redacted]."]
    assert [files_holding(home.path, text) for text in ("hunter22", "Bluefinch", "zq81kk", "heron")] == [[]] * 4


def test_notes_are_each_users_own_and_count_against_their_limit(home):
    home.settings.write_text('embedder = "none"\nuser_megabytes = 1\n')
    with Api(home, "keys") as api:
        id = api.own("journal/note", text="Mine.")["id"]
        made = api.with_key(ROOT_KEY).call("POST", "/admin/accounts/default/users", {"user_id": "ada"})
        ada = api.with_key(made["user_key"])
        assert (written(ada), refused(ada, "journal/remove", id=id)) == ([], f"The journal has no note {id}.")
        for _ in range(50):
            ada.own("journal/note", text="x" * 20_000)
        assert "may hold 1 MB" in refused(ada, "journal/note", text="x")
        assert written(api) == ["Mine."]


def test_a_summary_is_made_on_request_and_counts_against_the_cap(endpoint, api, shop, home):
    assert "nothing to sum up" in refused(api, "journal/summarise", **W53)
    work(api, shop, "dsh-one", "2020-12-28T09:00Z", "Fix the cart.", edited("cart.py"))
    assert (api.own("journal", **W53)["summary"], endpoint.prompts) == (None, [])
    api.own("journal/summarise", **W53)
    found = api.own("journal", markdown=True, **W53)
    assert "The cart was mended.\n\n*A model wrote this.*" in found["markdown"]
    assert "`cart.py`" in endpoint.prompts[0] and "`cart.py`" in found["markdown"]
    assert "--force" in refused(api, "journal/summarise", **W53)
    endpoint.replies.append((500, {}))
    api.own("journal/summarise", force=True, **W53)
    api.own("journal/note", text="More.", force=True, **W53)
    summary = api.own("journal", **W53)["summary"]
    assert (summary["state"], summary["text"], summary["outdated"]) == ("failed", "The cart was mended.", True)
    spent = api.own("status")["distillation"]
    assert (spent["today"], spent["calls_today"]) == (1000, 2)
    home.settings.write_text(home.settings.read_text() + "daily_tokens = 2000\n")
    assert "1,000 are left of today's cap" in refused(api, "journal/summarise", force=True, **W53)
    assert len(endpoint.prompts) == 2


def test_a_summary_goes_with_what_it_drew_on(endpoint, api, shop, home):
    work(api, shop, "dsh-one", "2020-12-28T09:00Z", "Fix the cart.")
    work(api, shop, "dsh-two", "2020-12-29T09:00Z", "Add tax.")
    work(api, shop, "dsh-old", "2020-06-01T09:00Z", "Begin.")
    api.own("journal/summarise", **W53)
    api.own("forget", session="dsh-old")
    assert api.own("journal", **W53)["summary"]["state"] == "done"
    api.own("forget", session="dsh-one")
    assert (api.own("journal", **W53)["summary"], files_holding(home.path, "mended")) == (None, [])
    endpoint.replies.append(lambda _: api.own("forget", session="dsh-two") and "Tax was added.")
    api.own("journal/summarise", **W53)
    assert files_holding(home.path, "Tax was") == []


def test_a_long_period_is_cut_to_its_busiest_sessions(endpoint, api, shop, monkeypatch):
    monkeypatch.setattr(summaries, "PROMPT_TOKENS", 300)
    for n in range(40):
        work(api, shop, f"dsh-{n}", f"2020-12-28T09:{n:02}Z", f"Fix part {n}.", edited("cart.py"))
    work(api, shop, "dsh-39", "2020-12-28T11:00Z", "And more.")
    api.own("journal/summarise", **W53)
    assert count_tokens(endpoint.prompts[0]) <= 300 and "Fix part 39" in endpoint.prompts[0]


def test_a_borrowed_model_sees_only_its_own_sessions_unless_the_user_allows_more(api, shop, home):
    api.own("distil/told")
    work(api, shop, "dsh-one", "2020-12-28T09:00Z", "Fix the cart.", model=MODEL)
    api.own("journal/summarise", **W53)
    job = api.own("distil/lease")["job"]
    assert (job["model"], "Fix the cart" in job["prompt"]) == (MODEL, True)
    api.own("distil/answer", commit=job["commit"], token=job["token"], interrupted=True)
    work(api, shop, "cc-two", "2020-12-29T09:00Z", "Add tax.")
    assert "job" not in api.own("distil/lease")
    assert 'borrow_model = "all"' in api.own("journal", **W53)["summary"]["error"]
    assert 'borrow_model = "all"' in refused(api, "journal/summarise", **W53)
    home.settings.write_text(home.settings.read_text() + 'borrow_model = "all"\n')
    api.own("journal/summarise", **W53)
    job = api.own("distil/lease")["job"]
    api.own("distil/answer", commit=job["commit"], token=job["token"], answer="Two things.")
    assert api.own("journal", **W53)["summary"]["text"] == "Two things."
