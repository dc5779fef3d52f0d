import re

import pytest

from kenning import settings
from kenning.errors import Invalid
from kenning.settings import Settings


@pytest.fixture(autouse=True)
def no_overrides(home, monkeypatch):
    monkeypatch.delenv("KENNING_PORT")


@pytest.mark.parametrize(
    "content",
    [b'recall = false\nembedder = "none"\n', b'\xef\xbb\xbf\r\nRecall = "Off"\r\n\r\nEMBEDDER = " None "  # why\r\n'],
)
def test_a_file_as_users_save_it(home, content):
    home.settings.write_bytes(content)
    assert settings.load(home.settings) == Settings(recall=False, embedder="none")


def test_the_environment_overrides_the_file(home, monkeypatch):
    home.settings.write_text("recall_tokens = 500\nprofile_tokens = 100")
    monkeypatch.setenv("KENNING_RECALL_TOKENS", "700")
    assert settings.load(home.settings) == Settings(recall_tokens=700, profile_tokens=100)


def test_the_template_states_every_default(home):
    text = re.sub(r"(?m)^# (?=\w+ = )", "", settings.TEMPLATE)
    home.settings.write_text(text)
    assert settings.load(home.settings) == Settings()
    assert re.findall(r"(?m)^(\w+) =", text) == list(vars(Settings()))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"captur = false", "no setting called 'captur'"),
        (b"capture = maybe", "line 1"),
        (b'capture = "maybe"', "must be true or false"),
        (b"recall_tokens = 5", "from 64 to 32000"),
        (b"port = 1.5", "whole number"),
        (b'embedder = "endpoint"', "embedding_url"),
        ("port = 1".encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_bad_file_names_its_fault(home, content, cause):
    home.settings.write_bytes(content)
    with pytest.raises(Invalid, match=cause):
        settings.load(home.settings)


def test_changes_apply_at_once_and_a_broken_file_changes_nothing(api, home, tmp_path):
    home.settings.write_text('embedder = "none"\ncapture = false')
    assert api.converse(tmp_path, "s", "hello") == 0
    home.settings.write_text("capture = ")
    assert api.converse(tmp_path, "s", "hello") == 0
    assert "not valid TOML" in api.own("status")["settings_problem"]
    home.settings.write_text('embedder = "none"\nrecall = false')
    assert api.converse(tmp_path, "s", "hello") == 1
    assert api.step(tmp_path, "hello")["policy"] == ""
