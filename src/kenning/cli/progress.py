"""Following a job of the server's."""

from typing import Any

from kenning.client import Client
from kenning.errors import KenningError

_OPEN = ("pending", "running")


def follow(server: Client, id: int, doing: str) -> dict[str, Any]:
    """Return the job once it has succeeded. A quick one shows no bar."""
    job: dict[str, Any] = server.call("job", id=id, seconds=0.5)
    if job["status"] in _OPEN:
        from rich.console import Console
        from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

        columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn()
        try:
            with Progress(
                *columns, transient=True, console=(console := Console(stderr=True)), disable=not console.is_terminal
            ) as bar:
                task = bar.add_task(doing, total=None)
                while (job := server.call("job", id=id, seconds=0.25))["status"] in _OPEN:
                    bar.update(task, completed=job["progress"].get("done", 0), total=job["progress"].get("total"))
        except KeyboardInterrupt:
            raise KenningError("It goes on in the background. `kenning status` shows how far it is.") from None
    if job["status"] != "completed":
        raise KenningError(job["error"] or "It was cancelled.")
    return job
