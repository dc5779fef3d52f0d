"""Moving a home's own store to its team server, again, and back."""

import logs
from distilling import Endpoint, answer, id_of, item
from samples import pdf
from support import Api, files_holding
from teams import said

REDIS, NATS = "The queue is on Redis.", "The queue is on NATS."
PEER, SECRET = "git.example-team-shop", "hunter42x"
SKILL = "---\nname: release\ndescription: Ship it\n---\nGo.\n"


def settled(api, job):
    found = api.own("job", id=job["job"], seconds=60)
    assert found["status"] == "completed", found
    return found["result"]


def counts(result):
    return {f"{kind} {why}": number for kind, some in result.items() for why, number in some.items()}


def stock(machine, repository):
    """Some of everything. Returns a log that was imported."""
    llm, shop = Endpoint(), machine.shop
    machine.home.settings.write_text(f'embedder = "none"\n{llm.settings}')
    log = logs.FORMATS["codex"]("old", str(shop))
    log.add(logs.user("Staging listens on 7443."), logs.assistant("Noted."), logs.user("The client is Bluefinch."))
    with Api(machine.home) as api:
        settled(api, api.own("import", paths=[str(log.path)]))
        api.own("forget", text="Bluefinch")
        llm.replies.extend([answer(item(REDIS)), lambda prompt: answer(item(NATS, replaces=id_of(prompt, REDIS)))])
        for month, text in (("03", REDIS), ("06", NATS)):
            api.say(f"s{month}", text, "Noted.", peer=PEER, at=f"2026-{month}-10T12:00:00Z")
            api.call("POST", f"/sessions/s{month}/commit", {})
            api.settle()
        api.say("twice", "go on", "Yes.", "go on", "Yes.", peer=PEER)
        api.own("remember", text="Reply briefly.", general=True)
        (docs := shop / "docs").mkdir()
        (docs / "ports.md").write_text(f"# Egrets\n\nEgrets wade.\n\nDB_PASSWORD={SECRET}\n")
        (docs / "plain.pdf").write_bytes(pdf(["Ibises nest."]))
        settled(api, api.own("add", shop, source=str(docs)))
        api.write("viking://resources/quokkas.md", "Quokkas smile.")
        api.call("POST", "/skills", {"data": SKILL})
        api.own("choices/change", shop, kinds=["skills"], action="deny", names=["release"])
        api.own("remember", hidden := repository("disks/hidden"), text="The merger is xanthic.")
        api.own("project", hidden, mode="off")
    llm.close()
    machine.home.settings.write_text('embedder = "none"\n')
    return log


def test_a_store_moves_whole_and_once(team, repository):
    ada = team.machine("ada")
    stock(ada, repository)

    def seen():
        recalled = ada.call("recall", query="What is the queue on?")["entries"]
        notes = ada.call("step", context={"host": "dsh"})["profile"]
        commits = [(one["state"], len(one["changes"])) for one in ada.call("commits") if one["changes"]]
        with ada.server() as server:
            talk = said(server)
        told = sorted((one["date"], one["text"]) for one in recalled)
        return (
            told,
            sorted(line for line in notes.split("\n") if line.startswith("note")),
            commits,
            talk,
            ada.call("choices")["choices"],
        )

    before = seen()
    assert "outdated since 2026-06-10" in repr(before[0])
    team.link("ada")
    assert "`kenning move` copies it" in ada.run("status")
    assert team.said("ada") == []
    assert ada.run("move") == "Moved 10 messages and 7 files.\n"
    assert seen() == before
    assert counts(ada.json("move")) == {"messages already stored": 10, "files already stored": 7}
    assert "Earlier" not in ada.run("status")
    assert "resources/docs: 2 unchanged" in ada.run("add", "docs")
    assert ada.json("import")["hosts"][0]["new"] == 0
    assert seen() == before
    for private in ("Bluefinch", "xanthic", "hidden", SECRET):
        assert not team.network.carried(private), private
    assert "Quokkas" in ada.run("recall", "quokkas")
    assert team.machine("bob", "bob").call("status")["passages"] == 0
    ada.call("forget", session="s06")
    assert "NATS" not in repr(seen())


def test_nothing_forgotten_comes_back_by_a_move_or_on_the_way_back(team, repository):
    laptop = team.machine("laptop")
    log = stock(laptop, repository)
    team.link("ada")
    laptop.run("move")
    desktop = team.machine("desktop", "ada")
    desktop.call("forget", text="7443")
    desktop.call("forget", text="Egrets")
    desktop.call("forget", session="s06")
    assert desktop.json("import", str(log.path))["hosts"][0]["new"] == 1  # What only the laptop has forgotten.
    desktop.call("forget", text="Bluefinch")
    desktop.call("remember", text="Backups run on Sundays.")
    assert "On this machine, from before the link:\nForgot 1 note" in laptop.run("forget", "--text", "briefly", "--yes")
    later = logs.FORMATS["codex"]("new", str(laptop.shop))
    later.add(logs.user("Herons fish."), logs.user("Puffins dive."))
    laptop.run("import")
    desktop.call("forget", text="Puffins")

    assert "Brought back 1 message and 1 file." in laptop.run("setup", "--local")
    assert not laptop.home.team.exists()
    with laptop.server() as server:
        server.send("POST", "system/wait")
        assert said(server) == team.said("ada")
    assert "Sundays" in laptop.run("recall", "When do backups run?")
    for gone in ("7443", "Egrets", "NATS", "Bluefinch", "briefly", "Puffins"):
        assert files_holding(laptop.home.path, gone) == [], gone
    team.link("ada")
    assert [why for why in counts(laptop.json("move")) if why.endswith("new")] == []


def test_titles_and_pins_follow_a_later_move_and_the_way_back(team):
    ada = team.machine("ada")
    with Api(ada.home) as api:
        for name in ("first", "second"):
            api.say(name, f"Begin the {name} job.", peer=PEER)
        redis, nats = (api.own("remember", ada.shop, text=text)["uri"] for text in (REDIS, NATS))
        api.own("sessions/rename", id="first", title="Named here")
        api.own("memory/pin", uri=redis, on=True)

    def seen():
        titles = [ada.json("sessions", "outline", name)["title"] for name in ("first", "second")]
        return titles, [ada.call("memory/history", uri=uri)["pinned"] for uri in (redis, nats)]

    team.link("ada")
    ada.run("move")
    ada.run("sessions", "rename", "first", "Named there")
    ada.call("memory/pin", uri=redis, on=False)
    ada.call("memory/pin", uri=nats, on=True)
    there = seen()
    ada.run("move")
    assert seen() == there
    ada.run("setup", "--local")
    assert seen() == there
    ada.run("sessions", "rename", "second", "Named since")
    team.link("ada")
    ada.run("move")
    assert seen() == (["Named there", "Named since"], [False, True])


def test_two_machines_that_read_the_same_log_move_it_once(team):
    laptop, desktop = team.machine("laptop"), team.machine("desktop")
    log = logs.FORMATS["claude-code"]("both", str(laptop.shop))
    log.add(logs.user("go on"), logs.tool("Bash", {"command": "ls"}, "a.txt"), logs.user("go on"))
    for machine, new in ((laptop, {"messages new": 3, "files new": 1}), (desktop, {"messages new": 1})):
        with Api(machine.use().home) as api:
            settled(api, api.own("import", paths=[str(log.path)]))
            api.own("remember", machine.shop, text=REDIS)
        team.link("ada")
        assert {why: n for why, n in counts(machine.json("move")).items() if why.endswith("new")} == new
        log.add(logs.assistant("Done."))
    assert len(team.said("ada")) == 4


def test_a_move_that_is_cut_short_is_finished_by_the_next(team):
    ada = team.machine("ada")
    with Api(ada.home) as api:
        for session in range(4):
            api.say(f"s{session}", *(f"Fact {session}.{n} {'word ' * 40}" for n in range(100)), peer=PEER)
    team.link("ada")
    taken = []

    def flaky(path, body):
        if len(body) > 20_000:
            return 413, {}, b""
        taken.extend([path] * path.endswith("move/in"))
        return (502, {}, b"") if path.endswith("move/in") and len(taken) == 4 else None

    team.network.interfere = flaky
    assert "down or busy" in ada.run("move", ok=False)
    assert 0 < len(team.said("ada")) < 400
    assert "Earlier" in ada.run("status")
    ada.run("move")
    assert len(team.said("ada")) == len(set(team.said("ada"))) == 400
