"""Stored text stays text, other origins stay out, and what was typed survives trouble."""

from playwright.sync_api import expect
from support import kenning, web

HOSTILE = """<img src="{0}/a" onerror="window.hit=1"><script>window.hit=1</script>

![b]({0}/b) [c](javascript:window.hit=1) <link rel=stylesheet href="{0}/d"> [heron]({0}/e)

| a |
|--:|
| b |
"""


def test_stored_text_runs_nothing_and_loads_nothing(studio, work, tmp_path):
    with web({}) as (site, asked):
        text = HOSTILE.format(site)
        work.turn("a", text, text)
        memory = work.call("remember", text=text)["uri"]
        (tmp_path / "page.md").write_text(text)
        kenning("add", tmp_path / "page.md", cwd=work.folder)
        document = work.call("search", query="heron", kind="document")[0]["file"]
        page = studio()
        files = [f"{name}/{uri.replace('/', '%2F')}" for name, uri in (("memories", memory), ("library", document))]
        for place in ("?q=onerror", "recall?q=heron onerror", *files, "sessions/dsh-a"):
            page.evaluate("place => location.hash = `#/${place}`", place)
            expect(page.locator("main")).to_contain_text("<script>window.hit=1</script>")
            assert page.locator("main :is(img, script, link, [href^=javascript])").count() == 0
        expect(page.locator(".prose").get_by_role("link", name="heron")).to_have_attribute("rel", "noreferrer")
        assert (page.evaluate("window.hit"), asked) == (None, [])


def test_another_origin_can_neither_read_nor_change_nor_frame(studio, work):
    work.call("remember", text="The heron is blue.")
    page = studio()
    origin, held = page.evaluate("[location.origin, localStorage.getItem('kenning.pass')]")
    with web({"/": f'<iframe src="{origin}/studio/"></iframe>'}) as (site, _):
        other = page.context.new_page()
        other.goto(site)
        outcomes = other.evaluate(
            """([url, pass]) => Promise.all([{ headers: { 'x-api-key': pass } }, { mode: 'no-cors' }].map((how) =>
            fetch(url, { method: 'POST', body: '{"text": "heron"}', ...how }).then((r) => r.type, () => 'refused')))""",
            [f"{origin}/api/v1/kenning/forget", held],
        )
        assert set(outcomes) <= {"refused", "opaque"}
        assert other.frames[1].get_by_role("searchbox").count() == 0
    assert work.call("memories")["total"] == 1


def test_a_link_works_once(browser, work):
    link = kenning("studio", "--print").strip()
    first, second = browser.new_page(), browser.new_page()
    first.goto(link)
    expect(first.get_by_text("kenning setup")).to_be_visible()
    assert "code" not in first.url
    second.goto(link)
    expect(second.get_by_role("alert")).to_contain_text("This link has expired.")
    first.close()
    second.close()


def test_a_half_typed_edit_survives_a_refusal_a_stop_a_reload_and_a_new_link(studio, work, home, monkeypatch):
    work.call("remember", text="The heron is blue.")
    page = studio("memories")
    page.get_by_role("link", name="The heron").click()
    page.get_by_role("button", name="Edit").click()
    box, save = page.get_by_label("Text"), page.get_by_role("button", name="Save")
    box.fill("x" * 10_001)
    save.click()
    expect(page.get_by_role("alert")).to_contain_text("may hold 10,000 characters")
    box.fill("The heron is gr")
    monkeypatch.setenv("KENNING_PORT", page.evaluate("location.port"))
    kenning("stop")
    save.click()
    expect(page.locator(".banner")).to_contain_text("Kenning is not answering.")
    link = kenning("studio", "--print").strip()
    expect(page.locator(".banner")).to_contain_text("This link has expired.")
    page.reload()
    expect(box).to_have_value("The heron is gr")
    page.context.new_page().goto(link)
    expect(page.locator(".banner")).to_have_count(0)
    box.press("End")
    box.press_sequentially("ey.")
    save.click()
    expect(page.locator(".statement")).to_have_text("The heron is grey.")
