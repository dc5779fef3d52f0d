"""A card as a file, and the folder that the user syncs between machines. Nothing here needs the store."""

import hashlib
import json
import re
import unicodedata
from pathlib import Path
from typing import Annotated, Any

from pydantic import Base64Bytes, BaseModel, Field, ValidationError

from kenning.errors import Invalid, KenningError, NotFound
from kenning.home import write_private
from kenning.memory.handoff.card import Item, Section
from kenning.records import LAST_TIME
from kenning.text.jsonish import parse_json

FORMAT, SUFFIX, TAKEN = 1, ".handoff.json", "taken"
MAX_BYTES = 40 << 20
Text = Annotated[str, Field(max_length=4096)]
Lines = Annotated[list[Item], Field(max_length=1000)]
Counts = dict[Section, Annotated[int, Field(ge=0, le=10**9)]]


class Parcel(BaseModel):
    title: Text
    label: Text
    """Of the agent that the session was in."""
    machine: Text
    time: int = Field(ge=0, le=LAST_TIME)
    lines: Lines
    left_out: Counts
    origin: Text = ""
    branch: Text = ""
    commit: str = Field("", pattern="^[0-9a-f]{0,64}$")
    files: list[Text] = []
    withheld: dict[Text, Text] = {}
    """The changed files that are not in the patch, each with the reason."""
    patch: Base64Bytes = b""
    """In base64, so that nothing on the way can change its line endings."""
    id: str = Field("", exclude=True)
    """The start of its checksum, which a copy or a renaming does not change."""


def write(parcel: Parcel, target: Path) -> Path:
    """Into a folder, or as a file. It appears whole or not at all, and its name tells nothing of the work."""
    content = parcel.model_dump(mode="json")
    checksum = _checksum(content)
    path = target / f"{checksum[:12]}{SUFFIX}" if target.is_dir() else target
    if path.exists():
        raise Invalid(f"{path} already exists. Name a new file.")
    whole = {"kenning_handoff": FORMAT, "sha256": checksum, "card": content}
    write_private(path, json.dumps(whole, ensure_ascii=False, indent=1).encode() + b"\n")
    return path


def read(path: Path) -> Parcel:
    if not path.is_file() or path.stat().st_size > MAX_BYTES:
        raise Invalid(f"{path} is not a card: a card is a file of at most {MAX_BYTES >> 20} MiB. Nothing was changed.")
    damaged = f"{path} is damaged, or has not finished syncing"
    try:
        whole = parse_json(path.read_bytes())
    except Invalid:
        raise Invalid(f"{damaged}: it is not whole UTF-8 JSON. Nothing was changed.") from None
    if not isinstance(whole, dict) or "kenning_handoff" not in whole:
        raise Invalid(f"{path} is not a handoff card. Nothing was changed.")
    if isinstance(format := whole["kenning_handoff"], int) and format > FORMAT:
        raise Invalid(f"{path} is a card of a newer Kenning. Upgrade this one. Nothing was changed.")
    if whole.get("sha256") != _checksum(whole.get("card")):
        raise Invalid(f"{damaged}: its checksum does not match. Nothing was changed.")
    try:
        return Parcel.model_validate(whole.get("card")).model_copy(update={"id": whole["sha256"][:12]})
    except ValidationError as error:
        field = ".".join(map(str, error.errors()[0]["loc"])) or "card"
        raise Invalid(f"{path} is not a sound card: see its {field[:80]}. Nothing was changed.") from None


def waiting(inbox: Path) -> tuple[list[Parcel], list[str]]:
    """The cards, newest first and each once; and what is wrong with the other files that are named like cards."""
    cards, problems = {}, []
    for path in _files(inbox):
        try:
            parcel = read(path)
            cards[parcel.id] = parcel.model_copy(update={"patch": b""})
        except (KenningError, OSError) as error:
            problems.append(str(error))
    return sorted(cards.values(), key=lambda one: -one.time), problems


def find(inbox: Path | None, name: str) -> Path:
    """By its path, or by its id or a beginning of it, whether it is waiting or was taken."""
    wanted = name.strip().lower().removeprefix("card-")
    if not (inbox and re.fullmatch("[0-9a-f]{4,12}", wanted)) or Path(name).exists():
        if not Path(name).exists():
            raise NotFound(f"There is no card called {name!r}. `kenning inbox` lists them.")
        return Path(name)
    every, found = [*_files(inbox), *_files(inbox / TAKEN)], dict[str, Path]()
    named = [path for path in every if path.name.startswith(wanted)]
    for path in named or every:
        if id := _id(path):
            found.setdefault(id, path)
    fitting = [path for id, path in found.items() if id.startswith(wanted)] or named[:1]
    if len(fitting) != 1:
        raise NotFound(f"{len(fitting) or 'No'} cards in {inbox} begin with {name!r}. `kenning inbox` lists them.")
    return fitting[0]


def put_away(inbox: Path, id: str) -> None:
    """Move a card and its copies where no machine offers it again, and its patch can still be had."""
    for path in _files(inbox):
        if _id(path) == id:
            (inbox / TAKEN).mkdir(exist_ok=True)
            path.replace(inbox / TAKEN / f"{id}{SUFFIX}")


def _id(path: Path) -> str:
    try:
        return read(path).id
    except (KenningError, OSError):
        return ""


def _files(place: Path) -> list[Path]:
    """Syncing programs hide a file that is on its way, and put words in the name of a conflicting copy."""
    named = re.compile(r"(?![.~]).*\.handoff\b.*\.json", re.IGNORECASE)
    return sorted(path for path in place.glob("*") if named.fullmatch(path.name))


def _checksum(content: Any) -> str:
    """Of the data and not of its spelling, so saving the file again does no harm."""
    spelling = unicodedata.normalize("NFC", json.dumps(content, sort_keys=True, ensure_ascii=False))
    return hashlib.sha256(spelling.encode()).hexdigest()
