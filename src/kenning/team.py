"""The file that links a home to a team server. It holds a key, so only its owner can read it."""

import ipaddress
import json
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from kenning.errors import Invalid
from kenning.home import Home, write_private


@dataclass(frozen=True)
class Team:
    url: str
    key: str = field(repr=False)
    allow_http: bool = False
    user: str = ""
    space: str = ""
    """Names the user's memory there, whatever becomes of the address and the key."""

    def __post_init__(self) -> None:
        try:
            address = urlsplit(self.url)
            is_sound = address.scheme in ("http", "https") and address.hostname and address.port != 0
        except ValueError:
            is_sound = False
        if not (is_sound and self.url.isprintable()) or set(self.url) & set("@?# "):
            raise Invalid("The team server's address must be like https://kenning.example.com, with no password.")
        if not (self.key and self.key.isascii() and self.key.isprintable()) or " " in self.key:
            raise Invalid("That is no key. An admin of the team server makes one with `kenning admin add-user`.")
        if address.scheme == "http" and not (self.allow_http or self.is_on_loopback):
            raise Invalid(
                f"With {self.url}, your key and your conversations would cross the network unencrypted. "
                "Use https://, or add --allow-http if that network is private."
            )

    @property
    def is_on_loopback(self) -> bool:
        host = urlsplit(self.url).hostname or ""
        try:
            return host == "localhost" or ipaddress.ip_address(host).is_loopback
        except ValueError:
            return False


def load(home: Home) -> Team | None:
    try:
        fields = json.loads(home.team.read_bytes())
        if any(type(value) is not Team.__annotations__[name] for name, value in fields.items()):
            raise TypeError
        return Team(**fields)
    except FileNotFoundError:
        return None
    except (ValueError, TypeError, AttributeError, KeyError, RecursionError, Invalid):
        raise Invalid(
            f"{home.team} is damaged. Run `kenning setup --url URL` to link again, or `kenning setup --local`."
        ) from None


def save(home: Home, team: Team) -> None:
    write_private(home.team, json.dumps(vars(team), indent=2).encode())
