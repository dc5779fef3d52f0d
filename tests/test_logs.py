"""Keeping one log, as a host's hook asks."""

from concurrent.futures import ThreadPoolExecutor

from histories import recalled
from logs import ClaudeCode, assistant, user
from support import files_holding

from kenning import folders
from kenning.memory.history.logs import keep_log
from kenning.records import now


def keep(api, log, folder=None):
    return keep_log(api.memory, log.host, log.path, folder and folders.inspect(folder))


def test_only_what_is_new_is_kept_and_it_is_redacted(api, home, repository):
    shop, log = repository("shop"), ClaudeCode("one", "/elsewhere")
    assert keep(api, log, shop) == 0
    log.add(user("Staging listens on 7443, and the password=hunter2hunter2"), assistant("Noted."))
    assert [keep(api, log, shop), keep(api, log, shop), keep(api, log.add(user("Thanks.")), shop)] == [2, 0, 1]
    assert "7443" in recalled(api, shop, "staging")
    assert files_holding(home.path, "hunter2hunter2") == []


def test_with_no_folder_the_log_names_its_project(api, repository):
    shop = repository("shop")
    keep(api, ClaudeCode("one", str(shop)).add(user("Staging listens on 7443.")))
    assert "7443" in recalled(api, shop, "staging")


def test_readings_at_once_store_each_message_once(api):
    log = ClaudeCode("one").add(*(user(f"Step {n}") for n in range(1200)))
    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(lambda _: keep(api, log), range(4))) == 1200


def test_what_was_said_in_a_pause_is_never_kept(api, repository):
    shop = repository("shop")
    log = ClaudeCode("one", str(shop)).add(user("Staging listens on 7443."))
    api.own("project", shop, mode="read-only")
    assert keep(api, log.add(user("The client is Bluefinch.", now())), shop) == 0
    api.own("project", shop, mode="on")
    assert keep(api, log.add(user("Releases are cut on Fridays.", now())), shop) == 2
    assert "Bluefinch" not in recalled(api, shop, "client Bluefinch")


def test_what_was_said_while_capture_was_off_is_not_kept_later(api, home):
    home.settings.write_text('embedder = "none"\ncapture = false\n')
    log = ClaudeCode("one").add(user("The client is Bluefinch.", now()))
    assert keep(api, log) == 0
    home.settings.write_text('embedder = "none"\n')
    assert keep(api, log.add(user("Releases are cut on Fridays.", now()))) == 1
    assert files_holding(home.path, "Bluefinch") == []
