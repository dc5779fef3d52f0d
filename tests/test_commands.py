import json

from support import ROOT, files_holding, kenning

from kenning.memory import tools
from kenning.text.tokens import count_tokens


def test_remember_recall_forget(repository, home):
    shop, other = repository("shop"), repository("other")
    kept = json.loads(kenning("remember", "--json", "Staging listens on 7443.", cwd=shop))
    assert (
        kenning("remember", "-", input="\ufeffStaging listens on 7443.\r\n", cwd=shop)
        == f"Remembered for shop: {kept['uri']}\n"
    )
    kenning("remember", "--general", "Reply", "briefly.", cwd=shop)
    assert kenning("recall", "staging", "port", cwd=shop).endswith("]\nnote: Staging listens on 7443.\n")
    assert kenning("recall", "staging port", cwd=other) == "Nothing stored matches.\n"
    assert "from shop]" in kenning("recall", "--all", "staging port", cwd=other)
    assert "note: Reply briefly." in kenning("recall", "reply", cwd=other)
    assert "because:" in kenning("recall", "--explain", "staging", cwd=shop)
    assert "0 sessions, 2 notes, 2 passages" in kenning("status", cwd=shop)
    assert kenning("forget", kept["uri"]).startswith("Forgot 1 note or file.\nOut of reach:")
    assert files_holding(home.path, "listens") == []
    assert "Nothing is stored at" in kenning("forget", kept["uri"], ok=False)


def test_bad_input_gets_a_sentence(repository):
    shop = repository("shop")
    assert "the text is empty" in kenning("remember", " ", ok=False)
    assert "10,000 characters" in kenning("remember", "x" * 10_001, ok=False)
    assert "is not an address" in kenning("forget", "staging", ok=False)
    assert "cannot be deleted" in kenning("forget", "-r", "viking://~", ok=False)
    assert "recursive" in kenning("forget", "viking://~/memories", ok=False)
    assert "every project" in kenning("forget", "-r", "viking://~/sessions", ok=False)
    assert "not UTF-8" in kenning("remember", "-", input="\udcc4\udce3", errors="surrogateescape", ok=False)
    assert "not a project" in kenning("project", "off", ok=False)
    assert (
        kenning("project", "Read-Only", cwd=shop) == kenning("project", cwd=shop) == "Memory is read-only for shop.\n"
    )
    assert "kenning project on" in kenning("remember", "x", cwd=shop, ok=False)


def test_stored_text_cannot_drive_the_terminal():
    kenning("remember", "zeppelin \x1b]0;title\x07")
    assert "\x1b" not in kenning("recall", "zeppelin")


def test_the_user_is_told_when_a_secret_is_left_out():
    assert "A secret was left out: The password is [redacted]" in kenning("remember", "The password is hunter22")


def test_tool_definitions_stay_small():
    """The plugin's copy is what DSH sends with every request."""
    bundled = json.loads((ROOT / "src/kenning/hosts/dsh/bundle/tools.json").read_bytes())
    assert bundled == tools.definitions()
    assert count_tokens(json.dumps(bundled)) < 1500
