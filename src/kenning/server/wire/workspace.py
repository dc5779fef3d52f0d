"""Copying an OpenViking workspace, with its accounts and users. It is only read."""

import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from kenning.documents.limits import MAX_FILE
from kenning.errors import AlreadyExists, Invalid, KenningError, TooLarge
from kenning.memory import accounts, addresses
from kenning.memory.jobs import Job
from kenning.memory.service import Service
from kenning.server.wire import carry
from kenning.store import schema
from kenning.text.jsonish import parse_json

KIND = "workspace"
_NAMED = 3


def copy(service: Service, job: Job) -> dict[str, Any]:
    top = Path(job.subject, "viking")
    if not top.is_dir():
        raise Invalid(f"{job.subject} is not an OpenViking workspace: it has no folder called viking.")
    report, left, owners = carry.Report(), defaultdict(list), []
    for folder in sorted(path for path in top.iterdir() if path.is_dir() and path.name != "_system"):
        if not accounts.NAME.fullmatch(account := folder.name):
            left["its name cannot be an account's"].append(account)
            continue
        users = _users(service, folder, report)
        for user, entries in _by_user(folder, users[0] if users else service.identity[1], report).items():
            owners += [f"{account}/{user}"] * any(entry.path.startswith("~") for entry in entries)
            carry.take_in(
                service.memory(account, user), entries, report, lambda: job.report(done=report.carried.total())
            )
            report.left = [(addresses.expand(path, user) if path[0] == "~" else path, why) for path, why in report.left]
        for path, reason in report.left:
            left[reason.replace(addresses.SCHEME + path, "it")].append(f"{account}: {path}")
        report.left.clear()
    missed = [{"reason": reason, "count": len(paths), "paths": paths[:_NAMED]} for reason, paths in left.items()]
    return {"carried": dict(report.carried), "left": missed, "owners": owners}


def _users(service: Service, folder: Path, report: carry.Report) -> list[str]:
    """Their keys go on working, unless OpenViking held only a hash. A user who is here already is left alone."""
    listed: dict[str, Any] = {}
    try:
        with suppress(FileNotFoundError):
            listed = dict(parse_json((folder / "_system/users.json").read_bytes())["users"])
    except (KenningError, OSError, LookupError, TypeError, ValueError):
        report.left.append(("_system/users.json", "it is damaged or encrypted, so its users have no keys"))
    with service.space.write() as rows:
        with suppress(AlreadyExists):
            accounts.create(rows, folder.name)
        for name, fields in ((name, fields) for name, fields in listed.items() if isinstance(fields, dict)):
            key = fields.get("key") if isinstance(fields.get("key"), str) and fields["key"][:1] != "$" else None
            try:
                if not rows.count(schema.users, account=folder.name, name=name):
                    accounts.add_user(
                        rows, folder.name, name, "user" if fields.get("role", "user") == "user" else "admin", key
                    )
                    report.left += [(name, "only a hash of the key was kept; `kenning admin key` makes a new one")] * (
                        not key
                    )
                report.carried["user"] += 1
            except (Invalid, AlreadyExists) as error:
                report.left.append((name, str(error)))
    return [name for name in listed if accounts.NAME.fullmatch(name)]


def _by_user(folder: Path, anybody: str, report: carry.Report) -> dict[str, list[carry.Entry]]:
    """What the account shares can be written by any of its users."""
    found: dict[str, list[carry.Entry]] = defaultdict(list)
    for file in _files(folder, report):
        names = file.relative_to(folder).parts
        user = names[1] if names[0] == "user" and names[2:] else anybody
        if names[-1] in (".abstract.md", ".overview.md") and len(names) <= 3 and names[0] != "resources":
            continue  # They describe built-in directories.
        try:
            path = addresses.parse(
                addresses.SCHEME + "/".join(names).encode().decode(), accounts.check_name(user, "user")
            )
            found[user].append(carry.Entry(path, partial(_read, file), file.stat().st_mtime_ns // 1_000_000))
        except (KenningError, UnicodeError):
            report.left.append((ascii("/".join(names)), "Kenning has no such place"))
    return found


def _files(folder: Path, report: carry.Report) -> Iterator[Path]:
    def unreadable(error: OSError) -> None:
        report.left.append((str(error.filename), str(error.strerror)))

    for parent, folders, names in os.walk(folder, onerror=unreadable):
        if Path(parent) == folder:
            folders[:] = [name for name in folders if name not in ("_system", "system", "temp", "queue", "upload")]
        for path in (Path(parent, name) for name in (*names, *folders)):
            if path.is_symlink() or not (path.is_file() or path.is_dir()):
                report.left.append((path.relative_to(folder).as_posix(), "it is a link or a special file"))
            elif path.is_file():
                yield path


def _read(file: Path) -> bytes:
    if file.suffix != ".jsonl" and file.stat().st_size > MAX_FILE:
        raise TooLarge(f"it is larger than {MAX_FILE >> 20} MB")
    return file.read_bytes()
