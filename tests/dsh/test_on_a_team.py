"""The real DSH, in a home that is linked to a team server."""

from support import files_holding, kenning, until


def test_dsh_remembers_through_a_team_server_and_catches_up(dsh, model, team):
    ada = team.machine("ada")
    assert "Your memory is kept at http://" in kenning(
        "setup", "dsh", "--profile=headless", "--url", team.network.url, "--key", team.keys["ada"]
    )
    model.will_call("memory_remember", text="Releases are cut from the harbor branch.")
    dsh.headless(ada.shop, "Staging listens on 7443, and its password is hunter22.")
    assert model.tool_results()[0].startswith("Saved for this project.")
    team.network.is_down = True
    assert "The team server at" in dsh.headless(ada.shop, "Backups run on Sundays.")
    kenning("stop")
    assert files_holding(ada.home.path, "Sundays") == []
    team.network.is_down = False
    kenning("start")
    until(lambda: "Backups run on Sundays." in team.said("ada"))
    dsh.headless(ada.shop, "Which port does staging listen on, and when do backups run?")
    assert [model.recalled().count(words) for words in ("7443", "Sundays")] == [1, 1]
    assert not team.network.carried("hunter22")
