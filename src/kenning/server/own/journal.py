"""The journal. It needs the store alone."""

from datetime import date
from typing import Any

from pydantic import Field

from kenning.distil import summaries
from kenning.errors import Denied, Invalid
from kenning.memory import projects
from kenning.memory.journal import notes, page, view
from kenning.memory.projects import Mode, Project
from kenning.records import now
from kenning.server.call import Call
from kenning.server.own.everyday import InFolder
from kenning.server.routing import Id, Routes
from kenning.store.space import Rows
from kenning.text import calendar, markup
from kenning.text.calendar import Period

routes = Routes("/api/v1/kenning")


class InPeriod(InFolder):
    """With no place, every project is meant."""

    period: str = Field("", max_length=100)
    zone: str = Field("", max_length=100)
    """Empty for the server's own."""
    force: bool = False

    def when(self, call: Call) -> tuple[Period, date]:
        if not call.memory.settings().journal:
            raise Denied("The journal is switched off. Set journal = true in the settings to have it.")
        if call.confined:
            raise Denied("The journal reaches beyond one project. Ask for it without X-OpenViking-Actor-Peer.")
        return calendar.parse(self.period, calendar.day_of(now(), calendar.zone_named(self.zone)))

    def chosen(self, rows: Rows) -> Project | None:
        if not self.place:
            return None
        if (project := projects.find(rows, self.place)) is projects.NO_PROJECT:
            raise Invalid("The home folder is not a project. Leave out --here for the whole journal.")
        project.require(Mode.ON, Mode.READ_ONLY)
        return project


class Reading(InPeriod):
    detail: bool | None = None
    markdown: bool = False
    html: bool = False
    """Of the notes."""


class Note(InPeriod):
    id: Id | None = None
    text: str


class Removal(InPeriod):
    id: Id


@routes.on("POST", "/journal")
def read(call: Call, given: Reading) -> dict[str, Any]:
    (period, day), zone = given.when(call), calendar.zone_named(given.zone)
    call.memory.capture.catch_up(2)
    with call.memory.space.read() as rows:
        found = view.page(rows, period, zone, project := given.chosen(rows), given.detail)
        found["summary"] = summaries.described(rows, period, project, found)
    found["around"] = {unit: Period.around(day, unit).name for unit in calendar.UNITS}
    for note in (note for section in found["sections"] for note in section["notes"] if given.html):
        note["html"] = markup.html(note["text"])
    return found | ({"markdown": page.markdown(found, zone)} if given.markdown else {})


@routes.on("POST", "/journal/note")
def write_note(call: Call, given: Note) -> dict[str, Any]:
    """With an id, it rewords that note."""
    day, zone = given.when(call)[1], calendar.zone_named(given.zone)
    with call.memory.space.write() as rows:
        if given.id is not None:
            notes.change(rows, given.id, zone, given.text, given.force)
            return {"id": given.id}
        if project := given.chosen(rows):
            (project := projects.ensure(rows, given.place)).require(Mode.ON)
        return {"id": notes.add(rows, day, zone, project.peer if project else "", given.text, given.force), "day": day}


@routes.on("POST", "/journal/remove")
def remove(call: Call, given: Removal) -> dict[str, int]:
    given.when(call)
    with call.memory.space.write() as rows:
        notes.change(rows, given.id, calendar.zone_named(given.zone), None, given.force)
    call.memory.space.database.scrub()
    return {"id": given.id}


@routes.on("POST", "/journal/summarise")
def summarise(call: Call, given: InPeriod) -> None:
    period, _ = given.when(call)
    with call.memory.space.read() as rows:
        project = given.chosen(rows)
    summaries.request(call.memory, period, given.zone, project, given.force)
