"""The Journal page, and a session's delivery receipt."""

import json
import re

from distilling import Endpoint
from playwright.sync_api import expect
from support import ROOT, dsh_event, dsh_tool_events
from test_studio_pages import button, link, region

from kenning.delivery.lines import KINDS

SUNDAY_EVENING = 1_609_704_000_000  # 2021-01-03T20:00Z, the last day of 2020-W53.
MARKUP = "<img src=x onerror=alert(1)>"


def fix_the_cart(work):
    calls = dsh_tool_events(1, "edit", {"file_path": "cart.py"}, "ok")
    calls += dsh_tool_events(3, "bash", {"command": "pytest"}, "[exit code: 1]")
    events = [dsh_event(0, "user", "Fix the cart.", "a"), *calls, dsh_event(5, "assistant", f"It works {MARKUP}.", "b")]
    events = [one | {"time": SUNDAY_EVENING + n} for n, one in enumerate(events)]
    work.call("capture", host="dsh", header={"id": "one"}, events=events)


def saved(page, name):
    with page.expect_download() as download:
        button(page, name).click()
    return download.value.path().read_text(encoding="utf-8")


def test_the_journal_in_the_browsers_time_zone_with_notes_a_summary_and_export(studio, work, home):
    endpoint = Endpoint()
    endpoint.otherwise = f"The cart is still broken. {MARKUP}"
    home.settings.write_text(f'embedder = "none"\ndistil = false\n{endpoint.settings}')
    fix_the_cart(work)
    page = studio("journal/2020-W53", timezone_id="Asia/Shanghai")
    expect(page.get_by_text("Nothing was recorded.")).to_be_visible()
    link(page, "Later").click()
    monday = region(page, "Monday, January 4")
    expect(monday).to_contain_text(re.compile(f"Fix the cart.*4:00.*cart.py.*pytest fail.*{re.escape(MARKUP)}"))
    button(page, "Add a note").click()
    page.get_by_label("Day", exact=True).fill("2021-01-04")
    page.get_by_role("textbox", name="Your note").fill(f"Met **Ada**. {MARKUP}")
    expect(page.get_by_text("This changes a past week.")).to_be_visible()
    button(page, "Save anyway").click()
    expect(monday.locator("strong")).to_have_text("Ada")
    button(monday, "Edit").click()
    page.get_by_role("textbox", name="Your note").fill("Met Bob.")
    button(page, "Save anyway").click()
    expect(monday).to_contain_text("Met Bob.")
    button(page, "Summarise").click()
    button(page.get_by_role("dialog"), "Summarise").click()
    expect(region(page, "Summary")).to_contain_text(endpoint.otherwise)
    endpoint.close()
    assert "## Monday, 2021-01-04\n\n> **Note 1** (2021-01-04, shop)\n>\n> Met Bob." in saved(page, "Export")
    button(monday, "Remove").click()
    button(page.get_by_role("dialog"), "Remove").click()
    expect(monday).not_to_contain_text("Met Bob.")
    link(page, "Year").click()
    link(region(page, "January 2021"), "Fix the cart").click()
    expect(page.get_by_role("heading", name="Fix the cart")).to_be_visible()


def test_a_receipt_in_both_languages(studio, work, git, tmp_path):
    git(tmp_path, "clone", "--bare", work.folder, "remote.git")
    git(work.folder, "remote", "add", "origin", "../remote.git")
    git(work.folder, "fetch")
    (work.folder / "cart.py").write_text("total = 0\n")
    fix_the_cart(work)
    page = studio("sessions/dsh-one?tab=receipt")
    expect(region(page, "Verified").locator(".failed")).to_contain_text(re.compile("pytest.*failed.*exit code 1"))
    expect(region(page, "Local only")).to_contain_text(re.compile("cart.py.*not tracked by git.*10 bytes.*SHA-256"))
    expect(region(page, "Unverified")).to_contain_text(f"It works {MARKUP}.")
    expect(region(page, "Unverified").get_by_role("img", name="no evidence")).to_have_count(2)
    button(page, "Ask the remote").click()
    expect(region(page, "Verified")).to_contain_text("is on origin")
    assert "🔴 **Failed:** `pytest`" in saved(page, "Markdown")
    assert json.loads(saved(page, "JSON"))["local"][0]["facts"]["size"] == 10
    button(page, "中文").click()
    expect(region(page, "已验证")).to_contain_text("退出码 1，由宿主记录")


def test_every_line_that_studio_can_show_has_its_chinese():
    chinese = (ROOT / "src/kenning/studio/zh.js").read_text(encoding="utf-8")
    wordings = {one for kind, (_, *words) in KINDS.items() for one in words if kind != "ran" and " " in one}
    assert [one for one in wordings if not re.search(rf"['\"]{re.escape(one)}['\"]:", chinese)] == []
