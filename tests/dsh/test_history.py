"""The real DSH's own logs, imported and followed."""

import json

from support import kenning, until


def transcript(shop):
    (session,) = json.loads(kenning("sessions", "--json", cwd=shop))["sessions"]
    return json.loads(kenning("sessions", "show", session["host_id"], "--json"))["transcript"]


def test_an_import_after_live_capture_stores_nothing_twice(dsh, model, shop):
    dsh.set_up("headless")
    model.will_call("bash", command="echo 7443", description="Show the port")
    dsh.headless(shop, "Which port does staging use?")
    live = transcript(shop)
    assert [message["role"] for message in live] == ["user", "tool", "assistant"]
    (host,) = json.loads(kenning("import", "--json"))["hosts"]
    assert (host["read"], host["known"], host["new"], host["skipped"]) == (3, 3, 0, {})
    assert transcript(shop) == live


def test_dsh_with_no_plugin_is_followed(dsh, shop):
    dsh.headless(shop, "Staging listens on 7443.")
    kenning("import")
    dsh.headless(shop, "Releases are cut from the harbor branch.")
    until(lambda: "harbor" in kenning("recall", "releases branch", cwd=shop))
