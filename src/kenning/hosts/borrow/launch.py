"""A declaration, checked and filled in, as DSH's MCP client takes it. What is made here is never written down."""

import base64
import hashlib
import os
import re
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from kenning.errors import Invalid
from kenning.hosts.borrow.declarations import CLAUDE_CODE, CODEX, Declaration, Scope

VARIABLE = re.compile(r"\$\{([A-Za-z_]\w*)(?::-([^}]*))?\}")
_START_SECONDS, _CALL_SECONDS, _MOST_SECONDS = 15, 60, 86_400
_HEADER = re.compile(r"[!#-'*+.^-`|~A-Za-z0-9-]+\n[\t -~\x80-\xff]*")


class Launch:
    """Raises `Invalid`, with no value in its message, if DSH could not use the declaration."""

    def __init__(self, declaration: Declaration) -> None:
        if not isinstance(declaration.entry, dict):
            raise Invalid("Its declaration is not a table.")
        self._declaration, self._entry = declaration, declaration.entry
        self._is_codex = declaration.host == CODEX
        kind, self.command, self.url = self._text("type"), self._text("command"), self._text("url")
        if kind not in ("", "stdio", "http", "streamable-http"):
            raise Invalid("DSH speaks only stdio and streamable HTTP, and its `type` is neither.")
        self.is_http = kind != "stdio" and bool(kind or not self.command)
        if not (self.url if self.is_http else self.command):
            raise Invalid("It has no `command`, or no `url`.")
        self.args, self.env, self._cwd = self._words("args") or [], self._table("env"), self._text("cwd")
        self._headers = self._table("http_headers" if self._is_codex else "headers")
        self._forwarded = self._words("env_vars") or []
        self._bearer, self._header_variables = self._text("bearer_token_env_var"), self._table("env_http_headers")
        self._only, self._without = self._words("enabled_tools"), self._words("disabled_tools") or []
        self._start_ms = self._milliseconds("startup_timeout_sec", _START_SECONDS)
        self._call_ms = self._milliseconds("tool_timeout_sec", _CALL_SECONDS)

    def variables(self) -> list[str]:
        """Those that it takes from the user's environment."""
        named = [*self._forwarded, self._bearer, *self._header_variables.values()]
        return sorted({name for name in named if name} | {found[1] for found in self._references()})

    def unset(self) -> list[str]:
        """Like Claude Code, a reference to one of these is passed on as it is written."""
        return sorted({found[1] for found in self._references() if found[2] is None and found[1] not in os.environ})

    def for_dsh(self, folder: Path) -> dict[str, Any]:
        name = self._declaration.name
        config = self._http() if self.is_http else self._stdio(folder)
        return {
            "config": {"serverName": name, "toolCallTimeoutMs": self._call_ms, **config},
            "startMs": self._start_ms,
            "only": None if self._only is None else [_tool_name(name, tool) for tool in self._only],
            "without": [_tool_name(name, tool) for tool in self._without],
        }

    def _stdio(self, folder: Path) -> dict[str, Any]:
        declaration = self._declaration
        if declaration.scope == Scope.REPOSITORY:  # A relative path must mean the file that the user agreed to.
            folder = declaration.file.parents[0 if declaration.host == CLAUDE_CODE else 1]
        if not (cwd := folder / os.path.expanduser(self._fill(self._cwd))).is_dir():  # noqa: PTH111  (never raises)
            raise Invalid("Its `cwd` is not a folder.")
        env = {name: os.environ[name] for name in self._forwarded if name in os.environ}
        env |= {name: self._fill(value) for name, value in self.env.items()}
        args = [self._fill(word) for word in self.args]
        return {"transport": "stdio", "command": self._fill(self.command), "args": args, "env": env, "cwd": str(cwd)}

    def _http(self) -> dict[str, Any]:
        headers = {name: self._fill(value) for name, value in self._headers.items()}
        headers |= {name: value for name, one in self._header_variables.items() if (value := os.environ.get(one))}
        if self._bearer:
            if not (token := os.environ.get(self._bearer, "").strip()):
                raise Invalid("The variable that its `bearer_token_env_var` names is not set.")
            headers["Authorization"] = f"Bearer {token}"
        # DSH's own complaint about a bad address or header would quote it.
        try:
            url = urlsplit(self._fill(self.url))
            is_sound = url.scheme in ("http", "https") and url.hostname and url.port != 0
        except ValueError:
            is_sound = False
        if not is_sound:
            raise Invalid("Its `url` is not an http or https address.")
        login, _, address = url.netloc.rpartition("@")
        if login:
            pair = f"{unquote(url.username or '')}:{unquote(url.password or '')}"
            headers.setdefault("Authorization", f"Basic {base64.b64encode(pair.encode()).decode()}")
        if not all(_HEADER.fullmatch(f"{name}\n{value.strip()}") for name, value in headers.items()):
            raise Invalid("One of its headers holds a character that HTTP does not allow.")
        return {"transport": "streamable-http", "url": url._replace(netloc=address).geturl(), "headers": headers}

    def _references(self) -> list[re.Match[str]]:
        texts = [self.command, self.url, self._cwd, *self.args, *self.env.values(), *self._headers.values()]
        return [] if self._is_codex else [found for text in texts for found in VARIABLE.finditer(text)]

    def _fill(self, text: str) -> str:
        """Codex expands nothing, so a `${…}` in its files is meant for the server's own shell."""
        if self._is_codex:
            return text
        return VARIABLE.sub(lambda found: os.environ.get(found[1], found[0] if found[2] is None else found[2]), text)

    def _text(self, key: str) -> str:
        return _as_text(key, self._entry.get(key) or "")

    def _words(self, key: str) -> list[str] | None:
        if (words := self._entry.get(key)) is None:
            return None
        if not isinstance(words, list):
            raise Invalid(f"Its `{key}` is not a list.")
        if key == "env_vars":  # Each is a name, or a table with one.
            words = [word.get("name") if isinstance(word, dict) else word for word in words]
        return [_as_text(key, word) for word in words]

    def _table(self, key: str) -> dict[str, str]:
        if not isinstance(table := self._entry.get(key) or {}, dict):
            raise Invalid(f"Its `{key}` is not a table.")
        return {name: _as_text(key, value) for name, value in table.items()}

    def _milliseconds(self, key: str, default: int) -> int:
        seconds = self._entry.get(key, default)
        if not isinstance(seconds, int | float) or not seconds > 0:
            raise Invalid(f"Its `{key}` is not a number of seconds.")
        return round(min(seconds, _MOST_SECONDS) * 1000)


def _as_text(key: str, value: object) -> str:
    if not isinstance(value, str | int | float) or "\0" in str(value):
        raise Invalid(f"Its `{key}` holds something that is not text.")
    return str(value).lower() if isinstance(value, bool) else str(value)


def _tool_name(server: str, tool: str) -> str:
    """DSH ends a name with a hash if it had to respell or shorten it."""
    whole = f"mcp__{server}__{tool}"
    if (plain := re.sub(r"[^A-Za-z0-9_-]", "_", whole)) == whole and len(whole) <= 64:
        return whole
    mark = hashlib.sha256(f"{server}\0{tool}".encode()).hexdigest()
    return f"{plain[:51]}_{mark[:12]}"
