"""Stored skills and documents, in the real DSH."""

from support import kenning

RELEASE = "---\nname: release\ndescription: Ship a Lantern release.\n---\n\nTag it with {{version}}, then deploy.\n"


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
