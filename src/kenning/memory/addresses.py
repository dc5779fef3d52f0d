"""`viking://` addresses. Inside Kenning an address is a path, and the caller's own space is `~`."""

import re

from kenning.errors import Denied, InvalidAddress, NotFound

SCHEME = "viking://"
MAX_LENGTH, MAX_DEPTH = 2000, 64
HOME = ("memories", "peers", "resources", "sessions", "skills")
ROOTS = ("agent", "resources", "system", "user")
_PASSAGES = re.compile(r"~/p/([0-9]{1,15})(?:-([0-9]{1,15}))?")


def parse(address: str, owner: str) -> str:
    address = address.lstrip().rstrip("\r\n\t")  # A name may end with a space.
    if address[: len(SCHEME)].lower() != SCHEME:
        raise InvalidAddress(f"{address[:80]!r} is not an address. Addresses begin with {SCHEME}, as in {short(12)}.")
    names = [name for name in address[len(SCHEME) :].split("/") if name not in ("", ".")]
    if len(address) > MAX_LENGTH or len(names) > MAX_DEPTH or re.search(r"[\x00-\x1f]", address):
        raise InvalidAddress(
            f"An address has at most {MAX_LENGTH} characters, {MAX_DEPTH} levels and no control codes."
        )
    if ".." in names:
        raise Denied(f"An address may not hold '..': {address}")
    if names and names[0] not in ("~", *ROOTS):
        raise InvalidAddress(f"{address} is in no known place. Addresses begin with ~, {', '.join(ROOTS)}.")
    if names[:1] == ["user"] and len(names) > 1:
        if names[1] != owner and names[1] in HOME:
            raise missing(address)
        if names[1] != owner:
            raise Denied(f"{address} is another user's. Yours is {SCHEME}~.")
        names[:2] = ["~"]
    return "/".join(names)


def expand(path: str, owner: str) -> str:
    return SCHEME + (f"user/{owner}{path[1:]}" if path.startswith("~") else path)


def short(first: int, last: int | None = None) -> str:
    """The address of one passage, or of a run of neighbours."""
    return f"{SCHEME}~/p/{first}" + (f"-{last}" if last not in (None, first) else "")


def span(path: str) -> tuple[int, int] | None:
    """The first and last passage that a short address names."""
    match = _PASSAGES.fullmatch(path)
    return (int(match[1]), int(match[2] or match[1])) if match else None


def parent(path: str) -> str:
    return path.rpartition("/")[0]


def name(path: str) -> str:
    return path.rpartition("/")[2]


def is_within(path: str, directory: str) -> bool:
    """Whether it is that directory, or below it."""
    return not directory or f"{path}/".startswith(f"{directory}/")


def join(directory: str, relative: str) -> str:
    """Checked like any address, since the relative path may come from an archive."""
    return parse(f"{SCHEME}{directory}/{relative}", "")


def missing(path: str) -> NotFound:
    return NotFound(f"Nothing is stored at {SCHEME}{path.removeprefix(SCHEME)}.")
