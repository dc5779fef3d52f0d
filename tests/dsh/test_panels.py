"""Studio's row, the recall tab and the settings form, in DSH's web UI."""

import re
import tomllib

from browsing import open_settings, restyle, send
from distilling import Endpoint
from playwright.sync_api import expect
from support import kenning

PORT = "Staging listens on port 7443 <img src=x onerror=alert(1)>."


def test_the_row_opens_studio_in_dshs_theme_and_language(dsh, shop, open_web):
    dsh.set_up("web")
    kenning("remember", "Backups run on Sundays.", cwd=shop)
    page = open_web()
    page.get_by_role("button", name="Relay").wait_for()
    with page.expect_response(re.compile(r"/kenning/studio/\?embedded=1&theme=light&lang=en")) as loading:
        page.get_by_role("button", name="Memory", exact=True).click()
    assert "default-src 'none'" in loading.value.headers["content-security-policy"]
    studio = page.frame_locator("iframe[title='Kenning Studio']")
    expect(studio.get_by_label("Project", exact=True).locator(":checked")).to_contain_text("shop")
    studio.get_by_role("link", name="Library").click()
    runbook = {
        "name": "runbook.md",
        "mimeType": "text/markdown",
        "buffer": b"The freezer code is ZX81." + b" " * 500_000,
    }
    studio.locator("input[type=file]").set_input_files(runbook)
    expect(studio.get_by_text("added", exact=True)).to_be_visible()
    assert "ZX81" in kenning("recall", "freezer code", cwd=shop)
    studio.get_by_role("link", name="Home").click()
    studio.get_by_role("searchbox").fill("half typed")
    restyle(page, "dark", "中文")
    expect(studio.locator("html")).to_have_attribute("lang", re.compile("^zh"))
    expect(studio.locator("html")).to_have_css("color-scheme", "dark")
    expect(page.get_by_role("button", name="记忆", exact=True)).to_be_visible()

    kenning("stop")
    expect(page.get_by_role("alert")).to_contain_text("无法连接 Kenning")
    page.get_by_role("button", name="启动").click()
    expect(page.get_by_role("alert")).to_be_hidden()
    expect(studio.get_by_role("searchbox")).to_have_value("half typed")


def test_the_tab_shows_what_was_given_and_tries_a_query(dsh, model, shop, open_web):
    dsh.set_up("web", "headless")
    model.will_say("The runbook has it now.")
    dsh.headless(shop, PORT)
    dsh.headless(shop, "The freezer code is ZX81.")
    page = open_web()
    send(page, model, "Which port does staging listen on?")
    page.get_by_title("Memory of this conversation").click()
    page.get_by_role("button", name="Memory recall").click()
    tab = page.get_by_role("region", name="Memory recall")
    expect(tab).to_contain_text("Which port does staging listen on?")
    row = tab.get_by_role("region", name="Recalled for it").locator("details")
    expect(row).to_contain_text([re.compile(rf"^strongconversation.*{re.escape(PORT)}")])
    row.first.locator("summary").press("Enter")
    expect(row.first).to_contain_text("Agent The runbook has it now.")
    expect(tab.locator("img")).to_have_count(0)

    tab.get_by_role("searchbox").fill("What is the freezer code?")
    page.keyboard.press("Enter")
    expect(tab.get_by_role("region", name="A new conversation would be given")).to_contain_text("ZX81")
    tab.get_by_role("button", name="Latest message").click()
    send(page, model, "And the staging port, again?")
    expect(tab).to_contain_text(re.compile(r"again\?.*Nothing new in memory bears on it."))
    expect(tab.get_by_role("region", name="Already in the conversation")).to_contain_text("7443")


def test_the_form_saves_checks_and_resets(dsh, home, open_web, monkeypatch, request):
    def saved():
        return tomllib.loads(home.settings.read_text())

    request.addfinalizer((endpoint := Endpoint()).close)
    url = tomllib.loads(endpoint.settings)["llm_url"]
    monkeypatch.setenv("KENNING_PROFILE_TOKENS", "500")
    dsh.set_up("web")
    page = open_web()
    form = open_settings(page)
    form.get_by_role("button", name="Memory", exact=True).click()
    expect(form.get_by_label("Tokens for standing memories", exact=True)).to_be_disabled()
    form.get_by_label("Daily cap", exact=True).fill("5000")
    form.get_by_role("switch", name="Keep conversations").click()
    form.get_by_label("Model endpoint", exact=True).fill(url)
    page.keyboard.press("Enter")
    expect(form.get_by_role("alert")).to_contain_text("needs an llm_model")
    assert saved() == {"embedder": "none"}

    form.get_by_label("Model name", exact=True).fill("m")
    form.get_by_label("Model key", exact=True).fill("a-key")
    form.get_by_role("button", name="Save and check").click()
    expect(form.get_by_role("status")).to_contain_text("It works: m")
    model = {"llm_url": url, "llm_model": "m", "llm_key": "a-key"}
    assert saved() == {"embedder": "none", "daily_tokens": 5000, "capture": False, **model}
    assert endpoint.keys == ["Bearer a-key"]
    expect(form.get_by_label("Model key", exact=True)).to_have_value("")
    endpoint.replies.append((401, {}))
    form.get_by_role("button", name="Check", exact=True).click()
    expect(form.get_by_role("status")).to_contain_text(re.compile("It does not work.*401"))

    form.get_by_role("button", name="Reset: Daily cap").click()
    expect(form.get_by_label("Daily cap", exact=True)).to_have_value("200000")
    kenning("stop")
    form.get_by_role("button", name="Save", exact=True).click()
    form.get_by_role("button", name="Start it").click()
    expect(form.get_by_role("button", name="Start it")).to_be_hidden()
    form.get_by_role("button", name="Save", exact=True).click()
    expect(form.get_by_text("There are unsaved changes.")).to_be_hidden()
    assert saved() == {"embedder": "none", "capture": False, **model}


def test_a_dsh_without_some_slots_loses_only_their_parts(dsh, model, open_web):
    dsh.set_up("web")
    page = open_web()

    def without_them(route):
        """DSH's own code gives these slots and this service other names, so that ours find none."""
        text = route.fetch().text()
        for name in ("sidebar.panellist", "settings.section", "conversation.chat.turnTail", "sidebarRightTabs"):
            text = text.replace(name, f"{name}Other")
        route.fulfill(body=text, content_type="text/javascript")

    page.route(re.compile("/plugins/.*client.js"), without_them)
    page.reload()
    send(page, model, "Hello.")
    page.get_by_title("Memory of this conversation").click()
    expect(page.get_by_role("button", name="Commit now")).to_be_visible()
    expect(page.get_by_role("button", name="Relay")).to_be_visible()
    expect(page.get_by_role("button", name=re.compile("^(Memory|Memory recall|Open in Studio)$"))).to_have_count(0)
