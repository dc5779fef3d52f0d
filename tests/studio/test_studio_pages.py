"""The main path through each page."""

import json
import re
import tomllib
from pathlib import Path

import logs
from distilling import Endpoint, answer, item
from playwright.sync_api import expect
from support import files_holding, kenning

RULE = "We deploy with bin/release on Tuesdays."
SKILL = "---\nname: release\ndescription: Tag and ship.\n---\nRun **bin/release**.\n"


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def link(within, name):
    return within.get_by_role("link", name=name)


def region(page, name):
    return page.get_by_role("region", name=name, exact=True)


def test_an_empty_store_shows_how_to_begin(studio):
    expect(studio().get_by_text("kenning setup")).to_be_visible()


def test_search_marks_matches_and_filters_them(studio, work, repository):
    work.say("a", RULE, "I will deploy on Tuesday.")
    work.call("remember", text="Deploying needs a green build.")
    logs.ClaudeCode("c", str(work.folder)).add(logs.user("The deploy key was rotated."))
    kenning("import")
    kenning("remember", "The blog deploys itself.", cwd=repository("blog"))
    page = studio()
    expect(region(page, "Activity")).to_contain_text("3 messages · 2 sessions")
    page.keyboard.press("/")
    page.keyboard.type("deploys")
    hits = page.get_by_role("list", name="Results").get_by_role("listitem")
    expect(hits).to_have_count(4)
    assert set(page.locator("mark").all_inner_texts()) == {"deploy", "Deploying"}
    page.get_by_label("Host").select_option("claude-code")
    expect(hits).to_have_text([re.compile("key was rotated")])
    page.get_by_label("Host").select_option("")
    page.get_by_label("To", exact=True).fill("2026-03-01")
    expect(hits).to_have_text([re.compile("key was rotated")])
    page.get_by_label("To", exact=True).fill("")
    page.get_by_label("Kind").select_option("memory")
    expect(hits).to_have_text([re.compile("green build")])
    page.get_by_label("Project", exact=True).select_option("")
    expect(hits).to_have_count(2)


def test_a_memory_is_checked_edited_pinned_undone_and_forgotten(studio, work, home):
    model = Endpoint()
    home.settings.write_text(f'embedder = "none"\n{model.settings}')
    model.replies.append(answer(item(RULE)))
    work.say("a", f"Hello. {RULE}", "Understood.")
    kenning("distil", cwd=work.folder)
    model.close()
    page = studio("sessions/dsh-a?tab=commits")
    expect(page.get_by_text("distilled", exact=True)).to_be_visible()
    link(page, RULE).last.click()
    expect(region(page, "Evidence").locator("mark")).to_have_text(RULE)
    expect(region(page, "Evidence")).to_contain_text("Understood.")
    button(page, "Edit").click()
    page.get_by_label("Text").fill(RULE.replace("Tuesdays", "Mondays"))
    page.keyboard.press("Control+Enter")
    expect(page.locator("del")).to_have_text("Tuesdays")
    expect(page.locator("ins")).to_have_text("Mondays")
    button(page, "Pin").click()
    expect(page.get_by_role("list", name="Memories")).to_contain_text("pinned")
    button(page, "Undo").click()
    expect(page.locator(".statement")).to_have_text(RULE)
    button(page, "Forget…").click()
    expect(page.get_by_role("dialog")).to_contain_text("This deletes 1 memory or file")
    page.keyboard.press("Escape")
    expect(button(page, "Forget…")).to_be_focused()
    assert work.call("memories")["total"] == 1
    page.keyboard.press("Enter")
    button(page, "Forget").click()
    expect(page.get_by_text("No memories here.")).to_be_visible()
    link(page, "New memory").click()
    page.get_by_label("Text").fill("Use pnpm.")
    button(page, "Save").click()
    expect(page.locator(".statement")).to_have_text("Use pnpm.")
    assert "Use pnpm." in work.turn("b", "hello")["profile"]


def test_a_session_shows_what_each_turn_was_given_and_why(studio, work):
    work.say("a", RULE)
    added = work.turn("b", "How do we deploy with bin/release?", "On **Tuesdays**.")
    work.turn("b", "thanks")
    page = studio("sessions")
    link(page, "How do we deploy").click()
    expect(page.locator(".prose strong")).to_have_text("Tuesdays")
    page.get_by_text(re.compile("Given .*recall")).click()
    button(page, "viking://~/p/1").click()
    expect(page.get_by_role("dialog")).to_contain_text(RULE)
    page.keyboard.press("Escape")
    link(page, "Why?").first.click()
    expect(region(page, "The block").locator(".code")).to_have_js_property("textContent", added["recall"])
    expect(region(page, "Passages")).to_contain_text("given")
    page.get_by_role("searchbox").fill("thanks")
    expect(region(page, "The gate")).to_contain_text("closed")
    expect(region(page, "The block")).to_contain_text("Given nothing")


def test_a_long_session_has_pages_an_outline_and_a_card(studio, work, home):
    work.say("a", "Never touch the ledger table.", *(f"Line {n}{' about herons' * (n == 70)}" for n in range(1, 100)))
    page = studio("?q=herons")
    page.get_by_role("list", name="Results").get_by_role("link").first.click()
    expect(page.locator(".sought")).to_contain_text("Line 70")
    expect(page.locator(".sought")).to_be_in_viewport()
    button(page, "Last page").first.click()
    expect(page.get_by_text("81–100 of 100").first).to_be_visible()
    link(page, "Outline").click()
    expect(region(page, "Turn receipts")).to_contain_text("inconclusive")
    link(page, "Handoff").click()
    expect(page.locator(".code")).to_contain_text("Never touch the ledger table.")
    button(page, "Rename").click()
    page.get_by_label("Title").fill("Ledger work")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text("Ledger work")
    button(page, "Forget…").click()
    button(page, "Forget").click()
    expect(page.get_by_text("No sessions here.")).to_be_visible()
    assert files_holding(home.path, "ledger table") == []


def test_the_outline_of_a_very_long_session_begins_with_its_last_turns(studio, work):
    work.say("a", "Plan the move.", "Planned.", "Never touch the ledger table.", *(f"Line {n}" for n in range(401)))
    page = studio("sessions/dsh-a?tab=outline")
    expect(region(page, "Goal")).to_contain_text("Plan the move.")
    expect(page.get_by_text("The lists cover the last 150 turns.")).to_be_visible()
    button(page, "Show all").click()
    expect(region(page, "Requirements, word for word")).to_contain_text("Never touch the ledger table.")


def test_the_map_pans_zooms_and_leads_to_relatives(studio, work):
    work.say("a", "Plan the move.", "Planned.", "Go on.", "Done.")
    work.say("b", "Try the other way.", "Tried.", parentSession="a")
    work.say("c", "A brief.", "Found three callers.", parentSession="b", origin="subagent")
    page = studio("sessions/dsh-b?tab=map")
    expect(page.locator(".node")).to_have_text(
        [re.compile(one, re.S) for one in ("2 turns · 2 steps", "fork", "subagent")]
    )
    node = page.locator(".node").nth(1)
    before = node.bounding_box()
    node.hover()
    page.mouse.down()
    page.mouse.move(before["x"] + before["width"] / 2 + 50, before["y"] + before["height"] / 2, steps=5)
    page.mouse.up()
    page.get_by_role("group", name="Map").press("ArrowLeft")
    assert round(node.bounding_box()["x"] - before["x"]) == 110
    button(page, "Zoom out").click()
    assert round(node.bounding_box()["width"] / before["width"], 2) == 0.8
    link(page, "Found three callers").click()
    expect(page.get_by_role("list", name="Transcript")).to_contain_text("Found three callers.")


def test_the_library_takes_dropped_files_and_shows_skills(studio, work, tmp_path):
    (tmp_path / "SKILL.md").write_text(SKILL)
    kenning("skills", "add", tmp_path / "SKILL.md", cwd=work.folder)
    work.say("a", "Hello.")
    page = studio("library")
    dropped = page.evaluate_handle(
        """() => { const data = new DataTransfer()
        data.items.add(new File(['\\ufeff# Herons\\r\\n\\r\\nThey nest in *March*.'], '鹭.md'))
        data.items.add(new File(['%PDF-1.4 torn'], 'torn.pdf'))
        return data }"""
    )
    page.locator(".dropzone").dispatch_event("drop", {"dataTransfer": dropped})
    expect(region(page, "Uploads").locator(".badge")).to_have_text(["added", "failed"])
    assert "March" in kenning("recall", "when do herons nest", cwd=work.folder)
    button(region(page, "Documents"), "鹭").click()
    link(page, "鹭.md").click()
    expect(page.locator(".prose h1")).to_have_text("Herons")
    link(region(page, "Skills"), "release").click()
    expect(page.locator(".prose strong")).to_have_text("bin/release")


def test_settings_are_saved_checked_and_reset(studio, work, home):
    model = Endpoint()
    page = studio("settings/models")
    form = region(page, "Distillation")
    form.get_by_label("Daily cap", exact=True).fill("5000")
    form.get_by_label("Endpoint").fill(tomllib.loads(model.settings)["llm_url"])
    button(form, "Save").click()
    expect(form.get_by_role("alert")).to_contain_text("needs an llm_model")
    form.get_by_label("Model", exact=True).fill("small")
    form.get_by_label("Key", exact=True).fill("hunter-two")
    button(form, "Save and check").click()
    expect(form.get_by_role("status")).to_contain_text("it works")
    assert model.keys == ["Bearer hunter-two"]
    model.close()
    button(form, "Check").click()
    expect(form.get_by_role("status")).to_contain_text("could not be reached")
    assert work.call("status")["distillation"]["cap"] == 5000
    button(form, "Reset Daily cap").click()
    button(form, "Save").click()
    expect(page.get_by_text("Saved.")).to_be_visible()
    assert "daily_tokens" not in home.settings.read_text()
    assert "hunter-two" not in page.content() + page.evaluate("JSON.stringify([localStorage, sessionStorage])")


def test_hosts_projects_and_what_dsh_borrows_are_chosen(studio, work):
    (skill := Path.home() / ".claude/skills/release").mkdir(parents=True)
    (skill / "SKILL.md").write_text(SKILL)
    (Path.home() / ".claude.json").write_text(json.dumps({"mcpServers": {"jira": {"command": "jira-mcp"}}}))
    logs.ClaudeCode("c", str(work.folder)).add(logs.user("An old conversation."))
    work.say("a", "Hello.")
    page = studio("settings/hosts")
    button(page, "Import").click()
    expect(page.get_by_role("switch", name="Claude Code")).to_be_checked()
    assert work.call("sessions")["total"] == 2
    link(page, "Skills and MCP").click()
    for name, is_on in (("Link release", True), ("Mount jira", True), ("Allow jira", False)):
        page.get_by_role("switch", name=name).click()
        expect(page.get_by_role("switch", name=name)).to_be_checked(checked=is_on)
    used = json.loads(kenning("use", "--json", cwd=work.folder))
    assert "release" in used["skills"]["allowed"] and used["servers"]["denied"] == ["jira"]
    link(page, "Projects").click()
    page.get_by_label("shop").select_option("read-only")
    link(page, "Home").click()
    expect(region(page, "Needs attention")).to_contain_text("Memory is read-only")


def test_every_page_fits_a_narrow_dark_panel_in_chinese(studio, work):
    work.turn("a", f"部署只在周二进行。{'x' * 300}", f"```\n{'wide ' * 100}\n```")
    uri = work.call("remember", text="数据库迁移之前先备份。")["uri"].replace("/", "%2F")
    page = studio("?q=数据库备份", locale="zh-CN", color_scheme="dark", viewport={"width": 340, "height": 700})
    expect(page.locator("mark")).to_have_text(["数据库", "备份"])
    expect(page.locator("html")).to_have_attribute("data-theme", "dark")
    views = [f"sessions/dsh-a?tab={tab}" for tab in ("", "outline", "commits", "map", "handoff")]
    topics = [f"settings/{topic}" for topic in ("", "models", "hosts", "projects", "borrowed")]
    for place in ("", "memories", f"memories/{uri}", "sessions", "recall?q=部署", "library", *views, *topics):
        page.evaluate("place => new Promise(done => (location.hash = `#/${place}`, setTimeout(done, 50)))", place)
        expect(page.locator("[aria-busy=true], .failure")).to_have_count(0)
        assert page.evaluate("document.documentElement.scrollWidth") <= 340, place
    button(page, "English").click()
    page.reload()
    expect(page.get_by_role("heading", level=1)).to_have_text("Settings")
