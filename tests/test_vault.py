"""The memories as cards in the user's folder."""

import json
import shutil
import subprocess

import pytest
from support import Api, files_holding, kenning, until

from kenning.memory import memories
from kenning.text import front_matter

TEXT = "Staging listens on 7443."


class Folder:
    def __init__(self, api, root):
        self.api, self.root = api, root
        self.uri = api.own("remember", text=TEXT, general=True)["uri"]
        api.own("vault/on", path=str(root))
        (self.card,) = root.rglob("*.md")

    def sync(self):
        return self.api.own("vault")

    def remarks(self):
        return [one["kind"] for one in self.sync()["remarks"]]

    def change(self, old, new):
        """As an editor that saves whole files."""
        (draft := self.card.with_name(".draft")).write_bytes(self.card.read_bytes().replace(old.encode(), new.encode()))
        draft.replace(self.card)

    def body(self):
        return front_matter.parse(self.card.read_text(encoding="utf-8"))[1].strip()

    def versions(self):
        with self.api.memory.space.read() as rows:
            found = memories.history(rows, memories.get(rows, self.uri.removeprefix("viking://")))
        return [one["text"] for one in found["versions"]]

    def forget(self):
        self.api.call("DELETE", "/fs", uri=self.uri)


@pytest.fixture
def live(api, tmp_path):
    return Folder(api, tmp_path / "my vault")


@pytest.fixture
def vault(live):
    """With its thread ended, so that it syncs only when asked."""
    live.api.service.vault.close()
    return live


def test_keeps_a_card_for_each_memory_by_project_and_kind(vault, api, repository):
    for folder in ("one/CON", "two/con"):
        api.own("remember", repository(folder), text='Use "pnpm": 不要 npm?')
    api.write("viking://~/resources/guide.md", "Not a memory.")
    assert vault.sync()["memories"] == 3
    assert sorted(path.relative_to(vault.root).as_posix()[:-10] for path in vault.root.rglob("*.md")) == [
        "con_/notes/use-pnpm-不要-npm",
        "con__2/notes/use-pnpm-不要-npm",
        "general/preferences/staging-listens-on-7443",
    ]
    fields, text = front_matter.parse(vault.card.read_text())
    assert (fields["kenning-address"], fields["kenning-kind"], text) == (vault.uri, "preferences", f"{TEXT}\n")


def test_git_stays_clean_and_what_is_the_users_is_kept(vault, api, git):
    (vault.root / "mine.md").write_bytes(b"\xef\xbb\xbf---\r\na: [\r\n---\r\nMine.")
    vault.change("\n---\n", "\ntags:\n  - ops  # mine\nbad: [\n---\n")
    vault.change("\n", "\r\n")
    for words in (["init"], ["add", "."], ["commit", "-m", "Cards"]):
        git(vault.root, *words)
    api.say("s", "Hello.", "Hello.")
    api.own("vault/off")
    api.own("vault/on", path=str(vault.root))
    assert subprocess.check_output(["git", "-C", vault.root, "status", "--porcelain"]) == b""
    assert vault.versions() == [TEXT]
    api.write(vault.uri, "Staging listens on 8443.")
    vault.sync()
    assert vault.card.read_bytes().endswith(b"  - ops  # mine\r\nbad: [\r\n---\r\nStaging listens on 8443.\r\n")


def test_changes_pass_both_ways_unasked(live, api, tmp_path):
    live.change("7443.", "8443.")
    until(lambda: api.read(live.uri) == "Staging listens on 8443.")
    api.write(live.uri, "Staging listens on 9443.")
    until(lambda: live.body() == "Staging listens on 9443.")
    shutil.copytree(live.root, tmp_path / "copy")
    live.root.rename(tmp_path / "away")
    (tmp_path / "copy").rename(live.root)
    for old, new in (("9443.", "1443."), ("1443.", "2443.")):
        live.change(old, new)
        until(lambda new=new: api.read(live.uri).endswith(new))
    live.forget()
    until(lambda: not live.card.exists())


def test_takes_an_edit_to_a_moved_card_made_while_the_server_was_down(home, tmp_path):
    with Api(home) as api:
        vault = Folder(api, tmp_path / "vault")
    vault.card = vault.card.rename(vault.root / "Ports.md")
    vault.change("7443.", "8443.")
    edited = vault.card.read_bytes()
    with Api(home) as vault.api:
        until(lambda: vault.versions() == [TEXT, "Staging listens on 8443."])
        assert vault.remarks() == []
    assert {path: path.read_bytes() for path in vault.root.rglob("*.md")} == {vault.card: edited}


def test_no_start_of_a_card_changes_anything(vault):
    whole = vault.card.read_bytes()
    for length in range(len(whole) - 1):
        vault.card.write_bytes(whole[:length])
        assert len(vault.sync()["files"]) == 1, length
        assert [path.read_bytes() for path in vault.root.rglob("*.md")] == [whole[:length]]
    assert vault.versions() == [TEXT]


def test_a_conflict_loses_neither_side(vault, api):
    api.write(vault.uri, "Staging listens on 8443.")
    vault.change("7443.", "9443.")
    assert [(one["kind"], one["uri"]) for one in vault.sync()["remarks"]] == [("conflict", vault.uri)]
    assert vault.versions() == [TEXT, "Staging listens on 8443.", "Staging listens on 9443."]
    assert vault.body() == "Staging listens on 9443."


def test_an_edit_that_cannot_be_taken_stays_in_the_card(vault):
    vault.change("7443.", "word " * 3000)
    assert "may hold 10,000 characters" in vault.sync()["files"][0]["problem"]
    assert (vault.versions(), vault.body().count("word")) == ([TEXT], 3000)


def test_the_marks_of_a_merge_are_no_edit_unless_the_memory_quotes_them(vault, api):
    marks = "<<<<<<< ours\n7443\n=======\n8443\n>>>>>>> theirs"
    vault.change(TEXT, marks)
    assert "merge conflict" in vault.sync()["files"][0]["problem"]
    assert vault.versions() == [TEXT]
    vault.card.unlink()
    for text in (marks, "Staging is gone."):
        api.write(vault.uri, text)
        assert (vault.sync()["files"], vault.body()) == ([], text)


def test_a_secret_typed_into_a_card_is_redacted_on_both_sides(vault, api):
    vault.change("7443.", f"7443 with ghp_{'a1B2' * 9}")
    vault.sync()
    assert vault.remarks() == []
    assert vault.body() == api.read(vault.uri) != TEXT
    assert files_holding(vault.root, "a1B2") == files_holding(api.home.path, "a1B2") == []


def test_a_superseded_card_says_so(vault, api):
    api.own("remember", text="Staging is gone.", general=True, replaces=[vault.uri])
    vault.sync()
    old, new = (
        front_matter.parse(next(vault.root.rglob(f"staging-{word}-*")).read_text())[0] for word in ("listens", "is")
    )
    assert old["kenning-superseded-by"] == new["kenning-id"]


def test_an_older_copy_reverts_nothing_but_the_user_can_go_back(vault, api):
    old = vault.card.read_bytes()
    vault.change("7443.", "8443.")
    vault.sync()
    vault.card.write_bytes(old)
    assert vault.remarks() == ["older"]
    assert vault.body() == api.read(vault.uri) == "Staging listens on 8443."
    vault.change("8443.", "7443.")
    vault.sync()
    assert api.read(vault.uri) == TEXT


@pytest.mark.parametrize("is_edited", [False, True])
def test_what_was_forgotten_stays_gone_when_an_older_copy_comes_back(vault, api, tmp_path, is_edited):
    shutil.copy(vault.card, vault.root / "conflicted copy.md")
    if is_edited:
        vault.change("7443.", "7443, always.")
    shutil.copytree(vault.root, tmp_path / "copy")
    vault.forget()
    for _ in range(2):
        api.service.vault.sync()
        assert [path.name for path in vault.root.iterdir()] == [".kenning-vault"]
        shutil.copytree(tmp_path / "copy", vault.root, dirs_exist_ok=True)
    assert vault.remarks() == ["forgotten"] * is_edited
    assert api.find("Staging") == []
    assert files_holding(api.home.path, "listens") == []


def test_a_missing_folder_or_card_deletes_nothing(vault, api, tmp_path):
    vault.root.rename(tmp_path / "away")
    assert "is missing" in vault.sync()["problem"]
    assert not vault.root.exists()
    vault.root.mkdir()
    assert "may be unmounted" in vault.sync()["problem"]
    vault.root.rmdir()
    (tmp_path / "away").rename(vault.root)
    vault.card.unlink()
    assert vault.sync()["problem"] == ""
    assert vault.body() == api.read(vault.uri) == TEXT


def test_the_command(home, tmp_path):
    assert kenning("vault").startswith("There is no vault.")
    assert "Kenning's home" in kenning("vault", str(home.path / "cards"), ok=False)
    kenning("remember", "--general", TEXT)
    assert kenning("vault", "cards", cwd=tmp_path) == f"The vault at {tmp_path / 'cards'} has 1 card.\n"
    kenning("vault", "--off")
    assert json.loads(kenning("vault", "--json"))["path"] is None
    assert len(files_holding(tmp_path / "cards", TEXT)) == 1


def test_struck_words_leave_a_cards_name_and_address(vault, api):
    api.own("redact", secret="7443", dry_run=False)
    (card,) = vault.root.rglob("*.md")
    assert "7443" not in card.name + card.read_text()
    api.own("memory/edit", uri=front_matter.parse(card.read_text())[0]["kenning-address"], text="Herons nest.")
    api.own("forget", text="staging listens", dry_run=False)
    (card,) = vault.root.rglob("*.md")
    assert "staging" not in (card.name + card.read_text()).lower()
    assert (card.name[:11], vault.sync()["files"]) == ("herons-nest", [])


def test_a_card_that_cannot_be_reached_is_told_of(vault, api):
    (vault.root / "stray.md").write_text("---\nkenning-id: m0123456789ab\n---\nHerons nest.\n")
    assert "`kenning vault` lists them" in api.own("forget", text="herons", dry_run=False)["summary"]
    assert [one["path"] for one in api.own("status")["vault"]["files"]] == ["stray.md"]
