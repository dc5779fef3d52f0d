"""Commands for documents and skills, and the MCP server."""

import sys
from pathlib import Path
from typing import Any
from urllib.parse import quote

import click

from kenning import client
from kenning.cli.options import json_option, text_of
from kenning.cli.progress import follow
from kenning.cli.terminal import here, say, show
from kenning.errors import Invalid, NotFound
from kenning.home import Home, expanded

_SHARED = "viking://agent/skills"
_shared = click.option("--shared", is_flag=True, help="The account's, which all of its users see.")


@click.command()
@click.argument("sources", nargs=-1, required=True, metavar="PATH|URL...")
@click.option("--general", is_flag=True, help="For every project, not only this folder's.")
@click.option("--shared", is_flag=True, help="For every user of the account.")
@json_option
def add(sources: tuple[str, ...], general: bool, shared: bool, as_json: bool) -> None:
    """Add documents to this project's memory.

    It takes Markdown, text, source code, HTML, PDF and DOCX: a file, a folder, a zip, a git repository or a URL. Adding
    the same again updates what changed.
    """
    from kenning.documents import urls

    if general and shared:
        raise Invalid("Choose one: --general is for your own projects, and --shared for every user of the account.")
    server, results = client.connect(Home()), []
    for source in (text_of((one,)) for one in sources):
        upload = None
        if not urls.is_url(source):
            source = str(path := _existing(source))
            upload = None if server.pid else _upload(server, path)
        begun = server.call("add", source=source, upload=upload, general=general, shared=shared, folder=here())
        job = follow(server, begun["job"], "Adding files")
        results.append({"uri": begun["uri"], **job["result"]})
        if not as_json:
            say(job["summary"])
    if as_json:
        show(results if results[1:] else results[0], as_json, "")


def _existing(name: str) -> Path:
    if not (path := expanded(name).resolve()).exists() or not name:
        raise NotFound(f"There is no file or folder at {path}. A URL begins with https://.")
    return path


def _upload(server: client.Client, path: Path) -> str:
    """A folder goes as a zip, without what is ignored or secret."""
    import tempfile
    from zipfile import ZipFile

    from kenning.documents import listing

    if not path.is_dir():
        with path.open("rb") as file:
            return server.upload(path.name, file)
    with tempfile.TemporaryFile() as zipped:
        with ZipFile(zipped, "w", strict_timestamps=False) as archive:
            for name in listing.listed(path):
                if isinstance(name, str):
                    archive.write((path / name).resolve(), f"{path.name}/{name}")
                else:
                    print(f"Skipped {name.path!r}: {name.reason}", file=sys.stderr)
        zipped.seek(0)
        return server.upload("folder.zip", zipped)


@click.group()
def skills() -> None:
    """Keep skills in memory, for every agent."""


@skills.command("add")
@click.argument("source", metavar="PATH|URL")
@_shared
@json_option
def add_skill(source: str, shared: bool, as_json: bool) -> None:
    """Add or update skills: a SKILL.md, or all those in a folder, a zip or a public repository."""
    server = client.connect(Home())
    saved = server.send("POST", "skills", **_package(server, source), target_uri=_SHARED if shared else None)
    show(saved, as_json, "\n".join(f"Saved {one['name']}: {one['uri']}" for one in saved.get("installed", [saved])))


@skills.command()
@click.argument("source", metavar="PATH|URL")
@json_option
def validate(source: str, as_json: bool) -> None:
    """Check a skill, and store nothing. Exits with 1 if it is not valid."""
    server = client.connect(Home())
    found = server.send("POST", "skills/validate", **_package(server, source))
    remarks = [one["message"] for one in found["errors"] + found["warnings"]]
    show(found, as_json, "\n".join([f"{found['name']} is valid."] * found["valid"] + remarks))
    sys.exit(0 if found["valid"] else 1)


@skills.command("list")
@json_option
def list_skills(as_json: bool) -> None:
    """List the skills in memory, your own first."""
    found = client.connect(Home()).send("GET", "skills?node_limit=0")["skills"]
    show(found, as_json, _lines(found) or "There are no skills in memory. `kenning skills add` saves one.")


@skills.command()
@click.argument("query", nargs=-1, required=True)
@json_option
def find(query: tuple[str, ...], as_json: bool) -> None:
    """Find skills by what they are for."""
    found = client.connect(Home()).send("POST", "skills/find", query=text_of(query), score_threshold=0.35)["skills"]
    show(found, as_json, _lines(found) or "No skill matches.")


@skills.command("show")
@click.argument("name")
@_shared
def show_skill(name: str, shared: bool) -> None:
    """Print a skill's SKILL.md."""
    say(client.connect(Home()).send("GET", f"{_at(name, shared)}&include_content=true")["content"])


@skills.command()
@click.argument("name")
@_shared
@json_option
def delete(name: str, shared: bool, as_json: bool) -> None:
    """Delete one of your skills, or with --shared one of the account's."""
    deleted = client.connect(Home()).send("DELETE", _at(name, shared, otherwise="viking://~/skills"))
    show(deleted, as_json, f"Deleted {deleted['uri']}")


def _at(name: str, shared: bool, otherwise: str = "") -> str:
    if not name or "/" in name:
        raise Invalid("Give the skill's name, as `kenning skills list` shows it.")
    return f"skills/{quote(text_of((name,)))}?target_uri={_SHARED if shared else otherwise}"


def _package(server: client.Client, source: str) -> dict[str, str]:
    from kenning.documents import urls

    return {"data": source} if urls.is_url(source) else {"temp_file_id": _upload(server, _existing(source))}


def _lines(found: list[dict[str, Any]]) -> str:
    return "\n".join(
        f"{one['name']}{' (shared)' * one['uri'].startswith(_SHARED)}: {one['description']}" for one in found
    )


@click.group(invoke_without_command=True)
@click.pass_context
def mcp(context: click.Context) -> None:
    """Serve the memory tools to an MCP client, on standard input and output.

    The project is that of the folder that it is started in.
    """
    if context.invoked_subcommand is None:
        from kenning.cli.stdio import serve

        serve(Home())
