"""The delivery receipt as a tool of the real DSH, and the journal's summary on its model."""

import json

from support import kenning, until


def test_the_tool_reports_this_conversations_commands_and_runs_none(dsh, model, shop):
    (shop / "test.sh").write_text("echo ran >> runs.log\nexit 3\n")
    dsh.set_up("sdk")
    with dsh.sdk(shop) as harness:
        model.will_call("write", file_path="cart.py", content="total = 0\n")
        model.will_call("bash", command="sh test.sh", description="Test")
        model.will_call("memory_receipt", claims=["Every test passes"])
        harness.run("Fix the cart.", session_id="one")
        told = model.tool_results()[-1]
        model.will_call("memory_receipt")
        harness.run("And here?", session_id="two")
    if (log := shop / "runs.log").exists():
        assert "🔴 **Failed:** `sh test.sh`: exit code 3" in told
        assert log.read_text() == "ran\n"
    else:  # DSH runs no command where it has no sandbox, and a call that it refused shows nothing.
        assert "⚪ The outcome of `sh test.sh`: `________`" in told
    assert "`cart.py`: not tracked by git; 10 bytes; SHA-256 " in told
    assert "git has no record of it on `origin`" in told
    assert "⚪ Every test passes: `________`" in told
    assert "Tests (none was run or recorded)" in model.tool_results()[-1]
    assert len({json.dumps(request["tools"]) for request in model.requests}) == 1


def test_dsh_lends_its_model_for_a_summary(dsh, model, shop):
    dsh.set_up("sdk")
    with dsh.sdk(shop) as harness:
        harness.run("Fix the cart.", session_id="one")
        kenning("journal", "year", "--summarise")
        harness.run("Thanks.", session_id="one")
        until(lambda: "A model wrote this." in kenning("journal", "year"))
    assert "15 of 200,000 tokens today, in 1 call" in kenning("status")
