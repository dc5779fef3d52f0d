"""DSH's web UI, driven in Chromium."""

import pytest
from browsing import send
from support import kenning


@pytest.mark.parametrize("preset", ["standard", "minimal"])
def test_recall_capture_and_tools(dsh, model, shop, open_web, preset):
    dsh.set_up("web", "headless")
    dsh.headless(shop, "Staging listens on 7443.")
    dsh.patch(f"- {{id: agent-preset-registry, config: {{default: {preset}}}}}\n")
    page = open_web()
    model.will_call("memory_remember", text="Backups run on Sundays.")
    send(page, model, "Which port does staging listen on? The freezer code is ZX81.")
    assert ("glob" in [tool["name"] for tool in model.requests[-1]["tools"]]) == (preset == "standard")
    assert any(text.startswith("<memory-policy>") for text in model.given())
    assert "Staging listens on 7443." in model.recalled()
    assert "Sundays" in kenning("recall", "backups", cwd=shop)
    assert "ZX81" in kenning("recall", "freezer code", cwd=shop)


def test_the_plugins_page_lists_it(dsh, open_web):
    from playwright.sync_api import expect

    dsh.set_up("web")
    page = open_web()
    page.get_by_text("Plugins").first.click()
    expect(page.get_by_text("Kenning memory").first).to_be_visible(timeout=15_000)
