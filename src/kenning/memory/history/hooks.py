"""What to do at each event of a conversation in Claude Code or Codex."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field

from kenning import folders
from kenning.errors import Invalid
from kenning.folders import Folder
from kenning.hosts import hooked, marks
from kenning.hosts.claude_code.hooks import HOOKS as CLAUDE_CODE
from kenning.hosts.codex.hooks import HOOKS as CODEX
from kenning.hosts.hooked import Hooked
from kenning.hosts.window import Window
from kenning.memory import provisional, sessions, turns
from kenning.memory.history import live_logs, logs
from kenning.memory.team import steps
from kenning.memory.user import Memory
from kenning.records import Conversation, Message, now
from kenning.text.speech import spoken

_HOSTS = {host.name: host for host in (CLAUDE_CODE, CODEX)}
_MOST_CONVERSATIONS = 200
_making = threading.Lock()


class Event(BaseModel):
    """As the host sends it."""

    hook_event_name: str
    session_id: str = Field(min_length=1)
    cwd: str | None = None
    transcript_path: str | None = None
    source: str | None = None
    prompt: str | None = None
    tool_name: str | None = None
    tool_input: Any = None
    last_assistant_message: str | None = None
    agent_id: str | None = None
    agent_type: str | None = None
    agent_transcript_path: str | None = None


@dataclass
class _Talk:
    """What is known of one conversation, or of one subagent's."""

    window: Window
    lock: threading.Lock = field(default_factory=threading.Lock)
    folder: Folder | None = None
    touched: set[str] = field(default_factory=set)
    stand_ins: list[str] = field(default_factory=list)
    prompts: list[Message] = field(default_factory=list)
    """Those made before there was a log, which there may never be."""


class Hooks:
    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self.logs = live_logs.LiveLogs(memory)
        self._talk: Callable[[Hooked, str, str | None], _Talk] = lru_cache(_MOST_CONVERSATIONS)(
            lambda host, *_: _Talk(Window(host))
        )

    def answer(
        self, host_name: str, event: Event, folder: Folder | None, patience: float, seconds_missed: float | None
    ) -> dict[str, Any]:
        """What the hook prints. Without `folder`, the event's paths are taken to be on this machine."""
        if (host := _HOSTS.get(host_name)) is None:
            raise Invalid(f"{host_name!r} has no hooks. The hosts that do are {', '.join(_HOSTS)}.")
        if (name := event.hook_event_name) == hooked.PROBE:
            return {"systemMessage": hooked.PROBE}
        with _making:
            talk = self._talk(host, event.session_id, event.agent_id)
        if name in ("SessionStart", "UserPromptSubmit"):
            if folder is None and (name == "SessionStart" or talk.folder is None or seconds_missed is not None):
                self.logs.catch_up(patience / 2)
            self._memory.get_ready(patience / 2)
        with talk.lock:
            if seconds_missed is not None:
                talk.window.take_back(seconds_missed)
                talk.touched.clear()
            text = _Step(self._memory, host, event, talk, folder).run()
        if folder is None and name in ("UserPromptSubmit", "Stop"):
            self.logs.catch_up(0)
        return {"hookSpecificOutput": {"hookEventName": name, "additionalContext": text}} if text else {}


_made: Callable[[Memory], Hooks] = cache(Hooks)


def of(memory: Memory) -> Hooks:
    with _making:
        return _made(memory)


class _Step:
    def __init__(self, memory: Memory, host: Hooked, event: Event, talk: _Talk, folder: Folder | None) -> None:
        self._memory, self._host, self._event, self._talk = memory, host, event, talk
        self._session = host.reader.session_name(event.session_id)
        # A subagent's events name its parent's log, which tells nothing of what it can see.
        path = Path(event.transcript_path) if event.transcript_path and not event.agent_id else None
        self._log = path if path and path.is_file() else None
        if self._log:
            talk.window.follow(self._log)
            talk.prompts.clear()
        talk.folder = folder or self._folder()

    def _folder(self) -> Folder | None:
        """The one that the session began in: `cwd` follows the agent's shell. Git is not asked while a prompt waits."""
        event, known = self._event, self._talk.folder
        if known and event.hook_event_name not in ("SessionStart", "Stop"):
            return known
        began = known.path if known else self._talk.window.cwd
        is_start = event.hook_event_name == "SessionStart" and event.source != "compact"
        cwd = event.cwd if is_start or not (began and Path(began).is_dir()) else began
        return folders.inspect(Path(cwd)) if cwd else None

    def run(self) -> str:
        event = self._event
        match event.hook_event_name:
            case "SessionStart":
                return self._start()
            case "UserPromptSubmit" if not event.agent_id:
                return self._prompt(self._host.reader.typed(event.prompt or ""))
            case "PostToolUse":
                return self._touch(hooked.touched(event.tool_name or "", event.tool_input, event.cwd or ""))
            case "Stop" | "PreCompact" | "SessionEnd" if not event.agent_id:
                self._capture(spoken(event.last_assistant_message or ""))
            # Claude Code compacts with a subagent that has no type, and whose reply is a summary.
            case "SubagentStop" if event.agent_type and event.agent_transcript_path:
                logs.keep_log(self._memory, self._host.name, Path(event.agent_transcript_path), self._talk.folder)
        return ""

    def _start(self) -> str:
        talk = self._talk
        if self._event.source == "compact":
            talk.window.compacted()
        elif self._event.source == "clear":
            talk.window.clear()
        if self._event.source in ("compact", "clear"):
            talk.touched.clear()
            talk.stand_ins.clear()
        return self._add()

    def _prompt(self, prompt: str) -> str:
        if not prompt:
            return ""
        added = self._add(prompt)
        if not self._event.transcript_path:
            self._stand_in([Message("user", prompt, now())])
        elif not self._log:
            self._talk.prompts.append(Message("user", prompt, now()))
        return added

    def _touch(self, paths: list[str]) -> str:
        fresh = [path for path in paths if path not in self._talk.touched]
        added = self._add(paths=fresh) if fresh else ""
        self._talk.touched.update(fresh)
        return added

    def _add(self, prompt: str = "", paths: list[str] | None = None) -> str:
        host, talk, seen = self._host, self._talk, self._talk.window.seen()
        context = turns.Context(
            host.name,
            [id for one in seen for id in one.message_ids],
            [address for one in seen for address in one.addresses],
            has_policy=bool(self._event.agent_id) or any(one.is_policy for one in seen),
            session="" if self._event.agent_id else self._event.session_id,
        )
        manner = turns.Manner(turns.stated_policy(host.tools), host.limit // 4, talk.stand_ins)
        while True:
            added = self._additions(prompt, paths or [], context, manner)
            text = "\n".join(filter(None, vars(added).values()))
            if (size := host.size(text)) <= host.limit:
                break
            # Some scripts take more of the host's units than our tokens allow for.
            manner = replace(manner, room=int(0.9 * manner.room * host.limit / size))
        if not self._memory.link:
            turns.record(self._memory, context, added)
        if text:
            talk.window.hand(text)
        return text

    def _additions(
        self, prompt: str, paths: list[str], context: turns.Context, manner: turns.Manner
    ) -> turns.Additions:
        memory, folder = self._memory, self._talk.folder
        if memory.link:
            answer = steps.ask(memory, memory.link, folder, context, manner, prompt=prompt, files=paths)
            return turns.Additions(**{name: answer[name] for name in vars(turns.Additions())})
        with memory.space.read() as rows:
            return turns.before_step(memory, rows, folder, prompt, paths, context, manner)

    def _capture(self, reply: str) -> None:
        talk, event, last = self._talk, self._event, self._talk.window.last
        if self._log:
            logs.keep_log(self._memory, self._host.name, self._log, talk.folder)
        is_logged = last is not None and last.role == "assistant" and reply.endswith(last.text)
        self._stand_in([*talk.prompts, *([Message("assistant", reply, now())] if reply and not is_logged else [])])
        talk.prompts.clear()
        live_logs.retire_stand_ins(self._memory, self._session)
        if event.hook_event_name == "SessionEnd" and event.transcript_path and not self._log:
            marks.slip(self._memory.home, event.transcript_path).unlink(missing_ok=True)  # None was ever written.

    def _stand_in(self, said: list[Message]) -> None:
        memory, folder, name = self._memory, self._talk.folder, self._session
        if not (said and memory.settings().capture):
            return
        secrets = memory.capture.secrets.of(name)
        cleaned = [sessions.clean(replace(one, text=one.text[: sessions.MAX_TEXT // 2]), secrets) for one in said]
        keyed = [replace(one, key=provisional.key(name, one.role, one.text)) for one in cleaned]
        memory.capture.keep(folder, Conversation(name, None, keyed))
        self._talk.stand_ins += [one.key for one in keyed if one.key]
