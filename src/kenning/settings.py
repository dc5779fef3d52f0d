"""Settings: defaults, overridden by one TOML file, overridden by the environment."""

import ipaddress
import os
import re
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlencode

from kenning.errors import Invalid

SWITCH = {"true": True, "on": True, "yes": True, "1": True, "false": False, "off": False, "no": False, "0": False}


@dataclass(frozen=True)
class Settings:
    port: int = field(default=1937, metadata={"range": (0, 65535)})
    auth: str = field(default="local", metadata={"choices": ("local", "keys", "trusted")})
    identity: str = "default/default"
    recall: bool = True
    capture: bool = True
    recall_tokens: int = field(default=1600, metadata={"range": (64, 32000)})
    profile_tokens: int = field(default=800, metadata={"range": (0, 32000)})
    compaction: str = field(default="both", metadata={"choices": ("both", "index", "off")})
    compact_at: int = field(default=80, metadata={"range": (10, 80)})
    index_tokens: int = field(default=6000, metadata={"range": (500, 100_000)})
    turn_receipts: bool = True
    welcome_minutes: int = field(default=30, metadata={"range": (0, 10**6)})
    continue_command: bool = True
    titles: bool = True
    distil: bool = True
    borrow_model: str = field(default="dsh", metadata={"choices": ("dsh", "all", "never")})
    daily_tokens: int = field(default=200_000, metadata={"range": (0, 10**10)})
    commit_tokens: int = field(default=20_000, metadata={"range": (100, 10**6)})
    idle_seconds: int = field(default=600, metadata={"range": (1, 10**6)})
    receipts: bool = True
    journal: bool = True
    llm_url: str = ""
    llm_model: str = ""
    llm_key: str = field(default="", repr=False)
    embedder: str = field(default="builtin", metadata={"choices": ("builtin", "endpoint", "none")})
    embedding_url: str = ""
    embedding_model: str = ""
    embedding_key: str = field(default="", repr=False)
    handoff: bool = True
    inbox: str = ""
    database: str = field(default="", repr=False)
    listen: str = "127.0.0.1"
    public_url: str = ""
    metrics_key: str = field(default="", repr=False)
    log_to: str = field(default="file", metadata={"choices": ("file", "stderr")})
    log_requests: bool = False
    drain_seconds: int = field(default=0, metadata={"range": (0, 300)})
    user_requests: int = field(default=0, metadata={"range": (0, 10**9)})
    user_megabytes: int = field(default=0, metadata={"range": (0, 10**9)})
    index_megabytes: int = field(default=1000, metadata={"range": (1, 10**9)})
    unload_seconds: int = field(default=3600, metadata={"range": (1, 10**9)})

    @property
    def is_public(self) -> bool:
        """Whether other machines are meant to reach the server."""
        return str(ipaddress.ip_address(self.listen)) not in ("127.0.0.1", "::1") or bool(self.public_url)

    @property
    def borrows(self) -> bool:
        """Whether distillation runs on DSH's model."""
        return self.distil and not self.llm_url and self.borrow_model != "never"


_FIELDS = {setting.name: setting for setting in fields(Settings)}
_PUBLIC_DEFAULTS: dict[str, Any] = {"user_requests": 3000, "user_megabytes": 2000, "drain_seconds": 2}
_URL = re.compile(r"https?://(?:[a-z0-9._-]+|\[[0-9a-f:.]+\])(?::\d{1,5})?(?:/[^\s?#]*)?", re.IGNORECASE | re.ASCII)

_PERSONAL: tuple[str, ...] = (
    "recall_tokens",
    "profile_tokens",
    "turn_receipts",
    "welcome_minutes",
    "continue_command",
    "titles",
)
_PERSONAL += ("receipts", "journal", "handoff", "borrow_model")
_preferred: ContextVar[dict[str, Any] | None] = ContextVar("preferred", default=None)

TEMPLATE = """\
# Kenning's settings. Remove a "#" to change one; all but the first three apply at once.
# An environment variable such as KENNING_RECALL_TOKENS overrides its line here.

# port = 1937
# auth = "local"          # or "keys" or "trusted", for several users
# identity = "default/default"  # the account and user that this home's own key stands for
# recall = true           # give the agent memories before each prompt
# capture = true          # keep the agent's conversations
# recall_tokens = 1600    # the most that one recall may add to a conversation
# profile_tokens = 800    # the most that standing memories may add at its start
# compaction = "both"     # DSH's summary and Kenning's index; or the "index" alone, with no model; or "off"
# compact_at = 80         # how full DSH's context gets before it is compacted, in percent
# index_tokens = 6000     # the most that the index may take
# turn_receipts = true    # say how each turn ended, and whether it passed
# welcome_minutes = 30    # show where a conversation stood once it has been idle for this long; 0 is never
# continue_command = true # offer /continue in DSH
# titles = true           # give untitled sessions a title and a kind
# distil = true           # have a language model sum conversations up as memories
# borrow_model = "dsh"    # DSH lends its model for its own sessions; or "all", or "never"
# daily_tokens = 200000   # the most that this may spend in a day
# commit_tokens = 20000   # a conversation is committed when this much is pending,
# idle_seconds = 600      # or when it has been idle for this long
# receipts = true         # delivery receipts: `kenning receipt`, and the model's tool
# journal = true          # `kenning journal`
# llm_url = ""            # an OpenAI-compatible address that ends in /v1, used instead of DSH's model
# llm_model = ""
# llm_key = ""
# embedder = "builtin"    # or "none", or "endpoint" with the next three
# embedding_url = ""      # an OpenAI-compatible address that ends in /v1
# embedding_model = ""
# embedding_key = ""
# handoff = true          # cards that continue a session elsewhere: kenning handoff, /handoff and /relay
# inbox = ""              # a folder that you sync, through which cards travel between machines

# For a team's server. The first seven need a restart. listen and public_url give the 0s below other defaults.
# database = ""           # a postgresql:// URL, in place of this home's own file
# listen = "127.0.0.1"    # any other needs auth = "keys"
# public_url = ""         # the address that users are given, as in https://memory.example.com
# metrics_key = ""        # opens /metrics, and nothing else
# log_to = "file"         # or "stderr"
# log_requests = false    # log each request, and not only those that fail
# drain_seconds = 0       # when told to stop, fail /ready but go on serving for this long (2)
# user_requests = 0       # what one user may ask in a minute; 0 is no limit (3000)
# user_megabytes = 0      # what one user may store; 0 is no limit (2000)
# index_megabytes = 1000  # past this, the search indexes that were longest unused leave memory,
# unload_seconds = 3600   # as does any that is unused for this long, but never this home's user's
"""


def borrowing_notice(settings: Settings, path: Path | str, model: str) -> str:
    return (
        f"Kenning will borrow {model} in the background, to sum conversations up as memories, for at most "
        f'{settings.daily_tokens:,} tokens a day. To turn that off, set borrow_model = "never" in {path}.'
    )


def load(path: Path) -> Settings:
    return checked(_read(path), path)


def checked(written: dict[str, Any], path: Path) -> Settings:
    values = {}
    for key, value in written.items():
        if key.lower() not in _FIELDS:
            raise Invalid(f"{path}: there is no setting called {key!r}. The settings are {', '.join(_FIELDS)}.")
        values[key.lower()] = convert(key.lower(), value, f"{path}: {key}")
    for name in _FIELDS:
        if value := os.environ.get(variable := f"KENNING_{name.upper()}"):
            values[name] = convert(name, value, variable)
    settings = Settings(**values)
    reachable = settings.embedding_url.lower().startswith(("http://", "https://")) and settings.embedding_model
    if settings.embedder == "endpoint" and not reachable:
        raise Invalid(f'{path}: embedder = "endpoint" needs an http(s) embedding_url and an embedding_model.')
    if settings.llm_url and not (settings.llm_url.lower().startswith(("http://", "https://")) and settings.llm_model):
        raise Invalid(f"{path}: llm_url must be an http(s) address, and needs an llm_model.")
    if settings.public_url and not _URL.fullmatch(settings.public_url):
        raise Invalid(f"{path}: public_url must be an address such as https://memory.example.com.")
    try:
        return Settings(**_PUBLIC_DEFAULTS | values) if settings.is_public else settings
    except ValueError:
        raise Invalid(f"{path}: listen must be an IP address such as 0.0.0.0, not {settings.listen!r}.") from None


def _read(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        return {}
    except UnicodeDecodeError:
        raise Invalid(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise Invalid(f"{path} is not valid TOML: {error}.") from None


def convert(name: str, value: object, source: str) -> Any:
    if isinstance(value, int) and value.bit_length() > 64:  # Python refuses to print the longest.
        raise Invalid(f"{source} is too large a number.")
    setting, word = _FIELDS[name], str(value).strip().lower()
    if setting.type is bool:
        if word not in SWITCH:
            raise Invalid(f"{source} must be true or false, not {value!r}.")
        return SWITCH[word]
    if setting.type is int:
        low, high = setting.metadata["range"]
        if not (word.isdecimal() and len(word) < 20 and low <= int(word) <= high):
            raise Invalid(f"{source} must be a whole number from {low} to {high}, not {value!r}.")
        return int(word)
    if choices := setting.metadata.get("choices"):
        if word not in choices:
            raise Invalid(f"{source} must be one of {', '.join(choices)}, not {value!r}.")
        return word
    if not isinstance(value, str):
        raise Invalid(f"{source} must be text in quotes.")
    return value.strip()


def personal(settings: Settings) -> str:
    """What a linked home asks of its team server: those of its user's own settings that were changed."""
    chosen = {name: getattr(settings, name) for name in _PERSONAL if getattr(settings, name) != _FIELDS[name].default}
    return urlencode(chosen | {"borrow_model": settings.borrow_model if settings.borrows else "never"})


@contextmanager
def preferring(asked: str) -> Iterator[None]:
    """While one request is served, its user's `personal` settings stand in place of the server's."""
    chosen = {name: convert(name, value, name) for name, value in parse_qsl(asked) if name in _PERSONAL}
    token = _preferred.set(chosen)
    try:
        yield
    finally:
        _preferred.reset(token)


class LiveSettings:
    """Follows the file. While it is broken the last good settings stand, and `problem` says why."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._stamp = self._look()
        self._settings = load(path)
        self.problem = ""

    def __call__(self) -> Settings:
        if (stamp := self._look()) != self._stamp:
            try:
                self._settings, self.problem = load(self._path), ""
            except (Invalid, OSError) as error:
                self.problem = str(error)
            self._stamp = stamp
        return replace(self._settings, **chosen) if (chosen := _preferred.get()) else self._settings

    def _look(self) -> tuple[int, int] | None:
        try:
            status = self._path.stat()
        except FileNotFoundError:
            return None
        return status.st_mtime_ns, status.st_size
