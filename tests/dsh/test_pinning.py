"""A pinned note, in the real DSH."""

from support import files_holding, kenning


def test_each_conversation_is_given_the_note_as_it_is_then(dsh, model, shop, home):
    (note := shop / "style.md").write_text("---\ntags: [go]\n---\nIndent with tabs.\n")
    dsh.set_up("headless")
    assert kenning("pin", "style.md", cwd=shop) == f"{note} (shop): whole\n"
    dsh.headless(shop, "hello")
    assert f"pinned {note}]\nIndent with tabs.\n</memory>" in model.recalled()
    note.write_text("Indent with spaces.\n")
    dsh.headless(shop, "hello again")
    assert "Indent with spaces." in model.recalled()
    assert "tabs" not in model.recalled()
    kenning("stop")
    assert files_holding(home.path, "Indent with") == []
