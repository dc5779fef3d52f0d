"""The real DSH, with a scripted model and nothing that reaches the network."""

import os
import subprocess
from pathlib import Path

import pytest
from browsing import web_ui
from scripted_model import ScriptedModel
from support import kenning

ONLINE = (
    *("session-log-deepseek", "plugin-package-inventory-deepseek", "web-search-deepseek", "web-deepseek-api"),
    *("web-fetch-http", "tool-web", "llm-deepseek-account"),
)


class Dsh:
    def __init__(self, program, model):
        self.program, self.model, self.home = program, model, Path(os.environ["DSH_HOME"])
        self.home.mkdir()
        self.patch("".join(f"- {{id: {row}, disabled: true}}\n" for row in ONLINE))

    def patch(self, rows):
        with (self.home / "cordis.patch.yml").open("a", encoding="utf-8") as file:
            file.write(rows)

    def plugin(self, name, source):
        """Mount a plugin of the test's own in every profile."""
        (path := self.home / f"{name}.mjs").write_text(source, encoding="utf-8")
        self.patch(f"- insert: [{{id: {name}, name: '{path}'}}]\n")

    def set_up(self, *profiles):
        return kenning("setup", "dsh", *(f"--profile={name}" for name in profiles))

    def headless(self, folder, prompt):
        """One process, one turn. Returns what it wrote to standard error."""
        done = subprocess.run(
            [self.program, "headless", prompt], cwd=folder, capture_output=True, encoding="utf-8", timeout=60
        )
        assert done.returncode == 0, done.stderr
        return done.stderr

    def sdk(self, folder, profile="sdk"):
        from deepseek_harness import DeepSeekHarness

        return DeepSeekHarness(dsh_home=str(self.home), cwd=str(folder), profile=profile, request_timeout_seconds=60)


@pytest.fixture
def model(monkeypatch):
    model = ScriptedModel()
    monkeypatch.setenv("DEEPSEEK_BASE_URL", model.url)
    monkeypatch.setenv("DEEPSEEK_API_KEY", "unused")
    yield model
    model.close()


@pytest.fixture
def dsh(home, needs, model):
    return Dsh(needs("dsh"), model)


@pytest.fixture
def open_web(dsh, shop, needs):
    with web_ui(dsh, shop, needs("chromium")) as start:
        yield start


@pytest.fixture
def shop(repository):
    return repository("shop", "git@git.example:team/shop.git")
