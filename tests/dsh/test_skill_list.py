"""Stored skills and documents, in the real DSH."""

import json
import os
import signal

import pytest
from support import kenning, server_pid

RELEASE = "---\nname: release\ndescription: Ship a Lantern release.\n---\n\nTag it with {{version}}, then deploy.\n"
# Whenever a request to the server begins, DSH's thread is held for longer than a prompt would wait.
BUSY = """
import { subscribe } from 'node:diagnostics_channel'
export const apply = () => subscribe('http.client.request.start', ({ request }) => {
  if (/choices|step/.test(request.path)) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1200)
})
"""


def test_a_stored_skill_is_in_the_skill_list_and_loads(dsh, model, shop, tmp_path):
    (folder := tmp_path / "release").mkdir()
    (folder / "SKILL.md").write_text(RELEASE)
    (folder / "checklist.md").write_text("Ask the heron.\n")
    dsh.set_up("headless")
    kenning("skills", "add", str(folder), "--shared")
    model.will_call("skill", name="release")
    model.will_call("memory_read", uri="viking://agent/skills/release/checklist.md")
    dsh.headless(shop, "Go on.")
    catalogue = next(text for text in model.given() if "kenning-lessons" in text)
    assert "Ship a Lantern release." in catalogue
    assert "kenning-writing-skills" in catalogue
    assert not any("<memory-skills>" in text for text in model.given())
    loaded, checklist = model.tool_results()
    assert "Tag it with {{version}}, then deploy." in loaded
    assert "viking://agent/skills/release/checklist.md" in loaded
    assert "Ask the heron." in checklist


def test_the_model_saves_a_skill_and_the_list_follows(dsh, model, shop):
    dsh.set_up("sdk")
    with dsh.sdk(shop) as harness:
        model.will_call("write", file_path="viking://~/skills/release/SKILL.md", content=RELEASE)
        model.will_call("memory_add_skill", skill="No front matter.")
        model.will_call("memory_add_skill", skill=RELEASE)
        harness.run("Save that as a skill.", session_id="one")
        denied, refused, saved = model.tool_results()
        assert "Use memory_add_skill" in denied
        assert "needs a name" in refused
        assert "Saved the skill release" in saved
        assert "Ship a Lantern release." in model.given()[-1]
        kenning("skills", "delete", "release")
        harness.run("Thanks.", session_id="two")
        assert not any("Ship a Lantern release." in text for text in model.given() if "kenning-lessons" in text)


def test_a_document_that_the_model_adds_is_recalled_in_its_project_only(dsh, model, shop, repository, tmp_path):
    (shop / "ops.md").write_text("# Ops\n\n## Certificates\n\nThe gateway certificate is renewed by certwheel.\n")
    (tmp_path / "diary.md").write_text("Private.\n")
    dsh.set_up("headless")
    model.will_call("memory_add_resource", source="ops.md")
    model.will_call("memory_add_resource", source="../diary.md")
    dsh.headless(shop, "Keep the ops page.")
    added, refused = model.tool_results()
    assert "1 added" in added
    assert "not in this project's folder" in refused
    dsh.headless(shop, "How is the gateway certificate renewed?")
    assert "ops/ops.md › Ops › Certificates:\n" in model.recalled()
    assert "renewed by certwheel" in model.recalled()
    dsh.headless(repository("other"), "How is the gateway certificate renewed?")
    assert model.recalled() == ""


@pytest.fixture
def release(dsh, shop, tmp_path):
    (folder := tmp_path / "release").mkdir()
    (folder / "SKILL.md").write_text(RELEASE)
    dsh.set_up("headless")
    kenning("skills", "add", str(folder), "--shared")


def test_time_in_which_dsh_is_busy_is_not_the_servers_lateness(dsh, model, shop, home, release):
    kenning("remember", "--general", "Staging listens on 7443.")
    home.server_record.write_text(json.dumps(json.loads(home.server_record.read_text()) | {"started": 0}))
    dsh.plugin("busy", BUSY)
    assert "unavailable" not in dsh.headless(shop, "Which port does staging listen on?")
    assert any("Ship a Lantern release." in text for text in model.given())
    assert "7443" in model.recalled()


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
def test_a_late_answer_reaches_the_next_step(dsh, model, shop, home, release):
    def listed():
        return any("Ship a Lantern release." in text for text in model.given())

    seen, pid = [], server_pid(home)
    home.server_record.write_text(json.dumps(json.loads(home.server_record.read_text()) | {"started": 0}))
    model.on_request = lambda: (seen.append(listed()), os.kill(pid, signal.SIGCONT), kenning("status"))
    model.will_call("memory_search", query="anything")
    os.kill(pid, signal.SIGSTOP)
    try:
        dsh.headless(shop, "Go on.")
    finally:
        os.kill(pid, signal.SIGCONT)
    assert seen == [False, True]
