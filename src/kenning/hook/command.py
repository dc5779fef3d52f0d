"""Pass a host's event to the server, and print the answer. The server makes every decision about memory.

Whatever happens, the process ends in time and with 0: with 2, the host would block the user's prompt.
"""

from __future__ import annotations

import json
import os
import threading
import time
from pathlib import Path

from kenning.errors import KenningError, Unavailable
from kenning.home import Home, remote_url
from kenning.hook import HOSTS, loopback
from kenning.hosts import marks

TYPE_CHECKING = False  # Importing `typing` takes a tenth of the hook's time.
if TYPE_CHECKING:
    from typing import Any, NoReturn

    Json = dict[str, Any]

_SECONDS, _LAUNCH_SECONDS = 1, 5
_MOST_BYTES = 32 << 20  # Parsing cannot be interrupted, and more would outlast the deadline.
_TAKE_CONTEXT = ("SessionStart", "UserPromptSubmit", "PostToolUse")
_IN_A_TURN = ("UserPromptSubmit", "Stop")
_UNNEEDED = ("tool_response", "compact_summary")
_FOR_MODEL = "This is a failure, not a lack of matches: earlier work may exist that was not recalled."


def main(arguments: list[str]) -> NoReturn:
    try:
        host = arguments[0].lower() if arguments else ""
        home = Home(Path(arguments[arguments.index("--home") + 1]) if "--home" in arguments[:-1] else None)
        if host not in HOSTS:
            os.write(2, f"kenning: `hook` is run by an agent, and takes one of {', '.join(HOSTS)}.\n".encode())
        elif output := _Exchange(home, host).run():
            with open(1, "wb", closefd=False) as stdout:
                stdout.write(json.dumps(output).encode())
    finally:
        os._exit(0)  # It waits for no thread, and reports no error.


class _Exchange:
    """The work is done in a thread, so that nothing it waits for can outlast the deadline, not even standard input."""

    def __init__(self, home: Home, host: str) -> None:
        self._home, self._host = home, host
        self._began, self._clock, self._seconds = time.time(), time.monotonic(), _SECONDS
        self._name, self._is_subagent = "", False
        self._trouble: marks.Trouble | None = None
        self._answer: Json | None = None
        self._failure = "the server did not answer in time"

    def run(self) -> Json:
        worker = threading.Thread(target=self._work, daemon=True)
        worker.start()
        while worker.is_alive() and self._left() > 0:
            worker.join(self._left())
        if self._trouble is None:
            return {}
        if (answer := self._answer) is None:
            return self._complaint(self._trouble)
        self._trouble.ended()
        return answer

    def _left(self) -> float:
        return self._clock + self._seconds - time.monotonic()

    def _work(self) -> None:
        try:
            event = _event()
            self._name = event["hook_event_name"]
            trouble = marks.Trouble(self._home, f"{self._host} {event['session_id']}")
            self._is_subagent = bool(event.get("agent_id"))
            missed = trouble.seconds_missed()
            if missed is not None and self._name == "PostToolUse":
                return  # A silent server costs one wait for each prompt, not one for each tool.
            self._trouble = trouble
            self._answer = dict(self._ask({"host": self._host, "event": event, "seconds_missed": missed}))
        except Exception as error:  # noqa: BLE001  (the hook's boundary)
            self._failure = str(error) if isinstance(error, KenningError | OSError) else repr(error)

    def _ask(self, body: Json) -> Any:
        event = body["event"]
        if remote_url():
            from kenning import folders

            return self._by_client(body | {"folder": vars(folders.inspect(Path(event.get("cwd") or ".")))})
        if self._name in _IN_A_TURN and isinstance(log := event.get("transcript_path"), str) and log:
            marks.leave_slip(self._home, self._host, event["session_id"], log, event.get("cwd"))
        try:
            server = loopback.Connection(self._home)
            if server.started > self._began - _LAUNCH_SECONDS and server.is_silent(0.1):
                self._await_launch()  # Hosts start our MCP server at the same moment, and that launches it too.
            server.greet()
        except loopback.Absent:
            self._await_launch()
            return self._by_client(body)
        return server.call("hook", body | self._patience())

    def _by_client(self, body: Json) -> Any:
        from kenning import client

        return client.connect(self._home).call("hook", **body, **self._patience())

    def _await_launch(self) -> None:
        if self._name == "SessionEnd":  # Hosts allow it less time, and the slip says what is left to read.
            raise Unavailable("the server is not running")
        self._seconds = _LAUNCH_SECONDS

    def _patience(self) -> Json:
        return {"patience": max(self._left() - 0.75, 0)}

    def _complaint(self, trouble: marks.Trouble) -> Json:
        trouble.began(self._began)
        can_tell = self._name in _TAKE_CONTEXT and not self._is_subagent
        if not can_tell or not trouble.is_news(unless_known=self._name == "SessionStart"):
            return {}
        told = f"Memory is unavailable: {self._failure[:500].rstrip('.')}."
        return {
            "systemMessage": f"Kenning: {told} `kenning doctor` says more.",
            "hookSpecificOutput": {"hookEventName": self._name, "additionalContext": f"{told} {_FOR_MODEL}"},
        }


def _event() -> Json:
    with open(0, "rb", closefd=False) as stdin:
        data = stdin.read(_MOST_BYTES)
        while stdin.read(1 << 20):  # A host may report a closed pipe as an error.
            pass
    event = json.loads(data.decode("utf-8-sig", "replace"))
    return {name: value for name, value in event.items() if name not in _UNNEEDED}
