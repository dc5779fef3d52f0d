"""Importing, as tests drive it."""

import json

from kenning.store import schema


def run_import(api, *paths, **asked):
    begun = api.own("import", paths=list(map(str, paths)), **asked)
    job = api.own("job", id=begun["job"], seconds=60)
    assert job["status"] == "completed", job
    return job["result"]


def new(api, *paths, **asked):
    return sum(host["new"] for host in run_import(api, *paths, **asked)["hosts"])


def stored(api):
    """All speech, in the order that it was said."""
    with api.memory.space.read() as rows:
        return rows.column(schema.messages, "text", "time id", text__ne="")


def listed(api, folder=None, **asked):
    """The ids of a project's sessions, or with no folder those of all."""
    return [one["id"] for one in api.own("sessions", folder, all_projects=not folder, **asked)["sessions"]]


def recalled(api, folder, query):
    return api.own("recall", folder, query=query)["rendered"]


def with_origin(log, origin):
    """Make a Codex log name another remote."""
    header, rest = log.path.read_bytes().split(b"\n", 1)
    record = json.loads(header)
    record["payload"]["git"]["repository_url"] = origin
    log.path.write_bytes(json.dumps(record).encode() + b"\n" + rest)
    return log
