"""What the user switched off stays off when a backup is restored. The agents' logs still hold what was said then."""

from contextlib import closing
from pathlib import Path

from kenning.memory import projects
from kenning.store import schema, space
from kenning.store.space import Rows, Space
from kenning.store.sqlite import SQLite


def carry(source: Path, target: Path) -> None:
    """From one database to another, neither of which is in use."""
    with closing(SQLite(source)) as old, closing(SQLite(target)) as new:
        for account, owner in set(space.everyone(old)) & set(space.everyone(new)):
            with Space(old, account, owner).read() as before, Space(new, account, owner).write() as after:
                _projects(before, after)
                after.update(
                    schema.followed, {"is_on": False}, host=before.column(schema.followed, "host", is_on=False)
                )
                for since, until in before.all(schema.silences, "since until"):
                    after.delete(schema.silences, since=since)
                    after.add(schema.silences, since=since, until=until)


def stop_following(database: Path) -> None:
    """For when the pauses since the backup cannot be known."""
    with closing(SQLite(database)) as opened:
        for account, owner in space.everyone(opened):
            with Space(opened, account, owner).write() as rows:
                rows.update(schema.followed, {"is_on": False})


def _projects(before: Rows, after: Rows) -> None:
    for project in (one for one in projects.everything(before) if one.pauses):
        places: list[projects.Place] = [*projects.checkouts_of(before, project.id)]
        for place in places or [project.peer]:
            restored = projects.ensure(after, place)
            starts = {start for start, _ in project.pauses}
            pauses = [pause for pause in restored.pauses if pause[0] not in starts] + project.pauses
            stays_paused = any(end is None for _, end in pauses) and project.mode == projects.Mode.ON
            mode = restored.mode if stays_paused else project.mode
            after.update(schema.projects, {"mode": mode, "pauses": pauses}, id=restored.id)
