"""Receipts and the journal in a home that is linked to a team server."""

from support import dsh_event, dsh_tool_events, files_holding, kenning


def notes(machine, *words):
    return [note["text"] for one in machine.json("journal", *words)["sections"] for note in one["notes"]]


def test_the_record_comes_from_the_team_server_and_the_files_from_this_disk(team):
    laptop = team.machine("laptop", "ada")
    (laptop.shop / "heron.txt").write_text("x")
    said = dsh_event(0, "user", "Fix the cart.", "m")
    ran = dsh_tool_events(1, "bash", {"command": "pytest"}, "[exit code: 1]")
    laptop.call(
        "capture", host="dsh", header={"id": "one"}, events=[said, *(one | {"time": said["time"]} for one in ran)]
    )
    for told in (
        laptop.call("tools/memory_receipt", context={"host": "dsh", "session": "one"}, arguments={}),
        laptop.call("receipt", session="one")["markdown"],
    ):
        assert "`pytest`: exit code 1" in told and "`heron.txt`: not tracked" in told
    assert not team.network.carried("heron")
    assert "Fix the cart" in laptop.run("journal", "year")
    laptop.home.settings.write_text('embedder = "none"\nreceipts = false\njournal = false\n')
    assert all("switched off" in laptop.run(*words, ok=False) for words in (["journal"], ["receipt", "--offline"]))


def test_notes_move_with_a_store_and_come_back(team):
    laptop = team.machine("laptop")
    for words in (["Of the week."], ["Of the shop.", "--here"], ["Of the heron."]):
        laptop.run("journal", "--note", *words)
    team.link("ada")
    assert "3 journal notes" in laptop.run("move")
    assert (notes(laptop, "--here"), len(notes(laptop))) == (["Of the shop."], 3)
    laptop.run("journal", "--edit", "1", "--note", "Reworded.")
    laptop.run("journal", "--remove", "3")
    laptop.run("journal", "--note", "Written on the server.")
    kenning("setup", "--local")
    assert notes(laptop) == ["Reworded.", "Of the shop.", "Written on the server."]
    assert files_holding(laptop.home.path, "heron") == []
