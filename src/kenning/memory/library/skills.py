"""Skills: folders with a SKILL.md, the user's own or shared in the account."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path, PurePosixPath

from kenning.documents import archives, formats, listing
from kenning.errors import Invalid, NotFound, TooLarge
from kenning.memory import addresses, files, places
from kenning.memory.addresses import SCHEME
from kenning.memory.block import escape
from kenning.memory.files import Content
from kenning.memory.places import OWN_SKILLS, SHARED_SKILLS
from kenning.settings import SWITCH
from kenning.store import schema
from kenning.store.space import Rows
from kenning.text import front_matter
from kenning.text.redact import redact
from kenning.text.tokens import clip, count_tokens

MAIN = "SKILL.md"
ROOTS = (OWN_SKILLS, SHARED_SKILLS)
MAX_DESCRIPTION, MAX_FILES, MAX_BYTES = 1024, 2000, 100 << 20
CATALOGUE_TOKENS = 1200
_MOST_NAMED = 50
_NAME = re.compile(r"(?=.{1,64}$)[A-Za-z0-9]+(?:[-_][A-Za-z0-9]+)*")
_FOLDER = re.compile(r"(?:~|agent)/skills/[^/]+")
Package = dict[str, bytes]
"""A skill's files, by their paths within its folder."""


@dataclass(frozen=True)
class Skill:
    name: str
    description: str
    body: str
    tags: tuple[str, ...] = ()
    allowed_tools: tuple[str, ...] = ()
    for_model: bool = True
    for_user: bool = True
    path: str = ""
    """Its folder, once it is stored."""

    @property
    def shared(self) -> bool:
        return self.path.startswith(SHARED_SKILLS)


@lru_cache(maxsize=512)
def parse(text: str) -> Skill:
    fields, body = front_matter.parse(text)
    name, description = (fields.get(field) for field in ("name", "description"))
    for field, value in (("name", name), ("description", description)):
        if not (isinstance(value, str) and value.strip()):
            raise Invalid(f"A skill needs a {field}, in front matter between two lines of ---.")
    name, description = str(name).strip(), " ".join(str(description).split())
    if not _NAME.fullmatch(name):
        raise Invalid(f"A skill's name is up to 64 letters and digits, joined by hyphens, unlike {name[:80]!r}.")
    if len(description) > MAX_DESCRIPTION:
        raise TooLarge(f"A skill's description may hold {MAX_DESCRIPTION:,} characters, not {len(description):,}.")

    def words(field: str) -> tuple[str, ...]:
        value = fields.get(field) or fields.get(field.replace("-", "_")) or []
        listed = re.findall(r"(?:[^\s,(]|\([^()]*\))+", value) if isinstance(value, str) else value
        return tuple(word for word in listed if isinstance(word, str))

    def switch(field: str, default: bool) -> bool:
        return SWITCH.get(str(fields.get(field)).lower(), default)

    invocation = not switch("disable-model-invocation", False), switch("user-invocable", True)
    return Skill(name, description, body.strip(), words("tags"), words("allowed-tools"), *invocation)


def advice(skill: Skill) -> list[str]:
    """What is allowed here, but is against the Agent Skills format or its guidance."""
    faults = {
        "Some hosts need a name in lower case with hyphens.": skill.name != portable_name(skill),
        "There are no instructions after the front matter.": not skill.body,
        "It is over 500 lines long. Move the detail to other files.": skill.body.count("\n") >= 500,
    }
    return [text for text, found in faults.items() if found]


def portable_name(skill: Skill) -> str:
    return skill.name.lower().replace("_", "-")


def compose(fields: Mapping[str, object], body: str) -> str:
    """JSON is YAML, and quotes whatever needs it."""
    lines = [f"{name}: {json.dumps(value, ensure_ascii=False)}\n" for name, value in fields.items() if value]
    return f"---\n{''.join(lines)}---\n\n{body.strip()}\n"


def of(package: Package) -> Skill:
    try:
        text = formats.read(MAIN, package[MAIN]).text
    except Invalid as error:
        raise Invalid(f"{MAIN} cannot be read: {error}.") from None
    return parse(text)


def unpack(source: Path, name: str) -> list[Package]:
    """The skills in a SKILL.md, a folder or a zip. `name` is what the user calls the file."""
    if source.is_dir():
        found = [path for path in listing.listed(source) if isinstance(path, str)]
        return _packages({path: _reader(source / path) for path in found})
    if Path(name).suffix.lower() in (".zip", ".skill"):
        with archives.opened(source) as entries:
            return _packages({path: read for path, read in entries.items() if _belongs(path)})
    return _packages({MAIN: _reader(source)})


def _belongs(path: str) -> bool:
    return not listing.is_secret(path) and {".git", "__MACOSX", "node_modules"}.isdisjoint(path.split("/"))


def _reader(path: Path) -> Callable[[], bytes]:
    def read() -> bytes:
        with path.open("rb") as file:
            return file.read(MAX_BYTES + 1)

    return read


def _packages(entries: Mapping[str, Callable[[], bytes]]) -> list[Package]:
    mains = {addresses.parent(path): path for path in entries if addresses.name(path).lower() == MAIN.lower()}
    outermost = [one for one in mains if not any(one != other and addresses.is_within(one, other) for other in mains)]
    if not outermost:
        raise Invalid(f"There is no {MAIN} in it.")
    packages, size = [], 0
    for folder in sorted(outermost):
        package: Package = {}
        for path in (path for path in entries if addresses.is_within(path, folder)):
            package[MAIN if path == mains[folder] else path[len(folder) :].lstrip("/")] = data = entries[path]()
            if (size := size + len(data)) > MAX_BYTES or len(package) > MAX_FILES:
                raise TooLarge(f"A skill may hold {MAX_FILES:,} files, and those added together {MAX_BYTES >> 20} MiB.")
        try:
            of(package)
        except Invalid as error:
            raise Invalid(f"{mains[folder]}: {error}" if outermost[1:] else str(error)) from None
        packages.append(package)
    return packages


def prepare(package: Package, root: str) -> list[Content]:
    """Check a skill, and make its files ready for `store`. Its SKILL.md comes first."""
    folder = f"{root}/{of(package).name}"
    return [files.from_bytes(addresses.join(folder, path), package[path]) for path in sorted(package, key=MAIN.__ne__)]


def store(rows: Rows, contents: Sequence[Content], whole: bool = False) -> Skill:
    """The files replace the skill's `whole` folder, or else leave the others in it."""
    folder = addresses.parent(contents[0].path)
    if whole:
        holder, kept = places.holder(rows, folder), {one.path for one in contents}
        stored = holder.all(schema.files, "id path is_dir", **places.below(folder))
        folders = {str(parent) for path in kept for parent in PurePosixPath(path).parents}
        gone = [row.id for row in stored if row.path not in (folders if row.is_dir else kept)]
        files.drop(holder, id=gone)
    files.put(rows, contents)
    rows.shared.update(schema.files, {"origin": None}, path=folder)  # It is no longer what its author shared.
    return replace(parse(contents[0].text), path=folder)


def everything(rows: Rows, roots: Sequence[str] = ROOTS) -> list[Skill]:
    """The user's own first. A folder whose SKILL.md is missing or broken is no skill."""
    folders = [path for root in roots for path in places.holder(rows, root).column(schema.files, "path", parent=root)]
    return _at(rows, folders)


def usable(rows: Rows) -> list[Skill]:
    """One for each name: the user's own hides a shared one."""
    first: dict[str, Skill] = {}
    for skill in everything(rows):
        first.setdefault(portable_name(skill), skill)
    return list(first.values())


def get(rows: Rows, name: str, roots: Sequence[str] = ROOTS) -> Skill:
    if found := _at(rows, [f"{root}/{name}" for root in roots]):
        return found[0]
    raise NotFound(f"There is no skill called {name}.")


def holding(rows: Rows, path: str) -> Skill | None:
    folder = _FOLDER.match(path)
    return next(iter(_at(rows, [folder[0]])), None) if folder else None


def instructions(rows: Rows, skill: Skill) -> str:
    """What a model is given when it loads the skill."""
    inside = {"is_dir": False, "path__ne": f"{skill.path}/{MAIN}", **places.below(skill.path)}
    others = places.holder(rows, skill.path).column(schema.files, "path", "path", _MOST_NAMED, **inside)
    note = "\n\nThis skill's other files are in memory, not on disk. memory_read shows them:" * bool(others)
    return redact("\n".join([skill.body + note, *(f"- {SCHEME}{path}" for path in others)]))


def description_at(rows: Rows, path: str) -> str:
    skill = holding(rows, path) if _FOLDER.fullmatch(path) else None
    return redact(skill.description) if skill else ""


def _at(rows: Rows, folders: list[str]) -> list[Skill]:
    found = []
    for path, text in rows.visible(schema.files, "path text", "path", path=[f"{one}/{MAIN}" for one in folders]):
        with suppress(Invalid):
            folder = addresses.parent(path)
            found.append(replace(parse(text), name=addresses.name(folder), path=folder))
    return found


def catalogue(skills: Sequence[Skill], budget: int = CATALOGUE_TOKENS) -> str:
    """For a host with no list of its own: descriptions if they fit, else names, else a count."""
    offered = [skill for skill in skills if skill.for_model]
    own = f"{SCHEME}{OWN_SKILLS}/NAME/{MAIN}"
    head = f"Saved skills. Before a task that fits one, read {own}; a shared one is under {SCHEME}{SHARED_SKILLS}."
    names = [escape(skill.name) + " (shared)" * skill.shared for skill in offered]
    about = [escape(redact(skill.description)) for skill in offered]
    forms = [
        *(
            "\n".join(f"- {name}: {clip(text, most)}" for name, text in zip(names, about, strict=True))
            for most in (250, 25)
        ),
        ", ".join(names),
        f"There are {len(offered):,}. Search memory to find one.",
    ]
    framed = (f"<memory-skills>\n{head}\n{form}\n</memory-skills>" for form in forms if offered)
    return next((text for text in framed if count_tokens(text) <= budget), "")
