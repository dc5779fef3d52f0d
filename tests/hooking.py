"""Play a host's part: run the hook command with events, and write what it injects into the host's log."""

import json
import sqlite3
import subprocess
import uuid
from contextlib import closing

import logs

from kenning.home import LAUNCHER


def hook(*words, **options):
    """What the command prints. It must always succeed."""
    done = subprocess.run([*LAUNCHER, "hook", *words], capture_output=True, timeout=60, **options)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout or "{}")


def stored(home):
    """Each message's role and text, in the order of their times."""
    with closing(sqlite3.connect(home.database)) as database:
        return database.execute("SELECT role, text FROM messages ORDER BY time, id").fetchall()


class Talk:
    def __init__(self, host, folder, logged=True):
        self.host, self.folder, self.logged = host, folder, logged
        self.log = logs.FORMATS[host](str(uuid.uuid4()), str(folder))
        self.told = []
        """What the user was shown."""

    def event(self, name, **fields):
        """What the model is given, which the log does not show yet."""
        path = str(self.log.path) if self.logged else None
        event = {"hook_event_name": name, "session_id": self.log.id, "cwd": str(self.folder), "transcript_path": path}
        output = hook(self.host, input=json.dumps(event | fields).encode())
        self.told += [output["systemMessage"]] if "systemMessage" in output else []
        specific = output.get("hookSpecificOutput", {"hookEventName": name, "additionalContext": ""})
        assert specific["hookEventName"] == name
        return specific["additionalContext"]

    def start(self, source="startup"):
        return self._injected(self.event("SessionStart", source=source))

    def prompt(self, text):
        given = self.event("UserPromptSubmit", prompt=text)
        self.write(logs.user(text))
        return self._injected(given)

    def use(self, tool, **arguments):
        return self._injected(self.event("PostToolUse", tool_name=tool, tool_input=arguments, tool_response="…"))

    def reply(self, text):
        self.write(logs.assistant(text))
        assert self.event("Stop", last_assistant_message=text) == ""

    def turn(self, prompt, reply="Noted."):
        given = self.prompt(prompt)
        self.reply(reply)
        return given

    def compact(self):
        """In the order in which each host does it."""
        self.event("PreCompact")
        if self.host == "codex":
            self._record({"type": "compacted", "payload": {"message": "", "replacement_history": []}})
        given = self.event("SessionStart", source="compact")
        if self.host == "claude-code":
            self._record({"type": "system", "subtype": "compact_boundary"})
        return self._injected(given)

    def write(self, *steps):
        if self.logged:
            self.log.add(*steps)

    def _record(self, record):
        if self.logged:
            self.log.append(json.dumps(record).encode() + b"\n")

    def _injected(self, text):
        if text and self.logged:
            self.log.append(b"".join(line for line in self.log.lines(logs.Step("rules", text)) if _is_hooks(line)))
        return text


def _is_hooks(line):
    return b"isMeta" not in line and b"# AGENTS.md" not in line
