"""The real DSH lends its model."""

import json
import threading

from distilling import answer, item
from support import kenning, until

HARBOR = "Releases are cut from the harbor branch."
BORROWS = 'set borrow_model = "never"'


def states(folder):
    return [one["state"] for one in json.loads(kenning("history", "--json", cwd=folder))][::-1]


def test_an_idle_conversation_is_distilled_and_the_next_has_the_result(dsh, model, shop, home):
    home.settings.write_text(home.settings.read_text() + "idle_seconds = 1\n")
    assert BORROWS in dsh.set_up("sdk")
    model.distil = lambda prompt: answer(item(HARBOR))
    with dsh.sdk(shop) as harness:
        harness.run(f"Note this. {HARBOR}", session_id="one")
        assert (sum(BORROWS in text for text in model.given()), model.lent) == (1, [])
        until(lambda: "kept" in states(shop))
        harness.run("hello", session_id="two")
    assert f"note: {HARBOR}" in model.recalled()
    assert not any(BORROWS in text for text in model.given())
    assert [request["model"] for request in model.lent] == [model.requests[0]["model"]]
    assert "DSH's, borrowed; 15 of 200,000 tokens today, in 1 call" in kenning("status")


def test_a_one_shot_run_leaves_its_job_for_the_next(dsh, model, shop):
    dsh.set_up("headless")
    assert BORROWS in dsh.headless(shop, HARBOR)
    assert "waiting for a model" in kenning("distil", cwd=shop)
    released = threading.Event()
    model.distil, model.on_request = lambda prompt: released.wait(30) and "", lambda: until(lambda: model.lent)
    assert BORROWS not in dsh.headless(shop, "hello")  # It ends while its model is still distilling.
    released.set()
    (commit,) = json.loads(kenning("history", "--json", cwd=shop))
    assert (commit["state"], commit["attempts"]) == ("waiting", 0)
    model.distil, model.on_request = (
        lambda prompt: answer(item(HARBOR)),
        lambda: until(lambda: states(shop) == ["kept"]),
    )
    dsh.headless(shop, "hello")
    dsh.headless(shop, "hello")
    assert f"note: {HARBOR}" in model.recalled()


def test_borrowing_can_be_turned_off(dsh, model, shop, home):
    home.settings.write_text(home.settings.read_text() + 'borrow_model = "never"\n')
    assert BORROWS not in dsh.set_up("headless") + dsh.headless(shop, HARBOR)
    kenning("distil", cwd=shop)
    dsh.headless(shop, "hello")
    assert (model.lent, states(shop)) == ([], ["waiting"])
