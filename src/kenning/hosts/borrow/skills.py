"""Where other agents keep skills, and what DSH would make of each."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import yaml

from kenning.errors import Invalid
from kenning.home import expanded
from kenning.hosts import homes
from kenning.hosts.dsh.install import BUNDLE, Dsh
from kenning.hosts.reading.places import folder

MAIN = "SKILL.md"
_IN_HOME = (
    *("cursor", "gemini", "copilot", "cline", "roo", "qoder", "codebuddy", "trae", "trae-cn", "grok", "zcode"),
    *("workbuddy", "kimi", "hermes", "openclaw", "qwen", "kiro", "kilocode", "factory", "continue", "augment"),
    *("junie", "iflow", "openhands", "cc-switch"),
)
_NESTED = {"windsurf": ".codeium/windsurf", "pi": ".pi/agent", "antigravity": ".gemini/antigravity"}
_IN_CONFIG = ("opencode", "goose", "crush", "agents")
_HEAD = re.compile(r"---\r?(\n.*?)^---\r?$", re.DOTALL | re.MULTILINE)
_NAME = re.compile(r"[a-z0-9]+(?:-[a-z0-9]+)*")
_NOT_TEXT = re.compile(r"|~|null|true|false|[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|0x[\da-f]+", re.IGNORECASE)
_SWITCH = re.compile(r"true|false|yes|no|on|off|1|0", re.IGNORECASE)
_RESPELT = {
    "disableModelInvocation": "disable-model-invocation",
    "modelInvocable": "disable-model-invocation",
    "userInvocable": "user-invocable",
}


@dataclass
class Skill:
    name: str
    path: Path
    """With every link followed."""
    description: str = ""
    problem: str = ""
    """Why DSH would drop it."""
    sources: dict[str, str] = field(default_factory=dict)
    """Each place where it was found, and whose folder that is."""

    def is_from(self, source: str) -> bool:
        """`source` is an agent or a path."""
        paths = (*self.sources, str(self.path))
        return source.lower() in self.sources.values() or str(expanded(source).absolute()) in paths


def known_folders() -> dict[str, Path]:
    tops = {
        "claude-code": homes.claude_code(),
        "codex": homes.codex(),
        **{name: Path.home() / f".{name}" for name in _IN_HOME},
        **{name: Path.home() / path for name, path in _NESTED.items()},
        **{name: folder("XDG_CONFIG_HOME", "~/.config") / name for name in _IN_CONFIG},
    }
    return {name: path / "skills" for name, path in tops.items()}


def elsewhere() -> list[Skill]:
    """One for each real folder, however many agents link to it."""
    found: dict[Path, Skill] = {}
    for agent, root in known_folders().items():
        for place, skill in _below(root, depth=2):  # Some agents sort their skills into categories.
            found.setdefault(skill.path, skill).sources[str(place)] = agent
    return list(found.values())


def in_dsh(dsh: Dsh, project: Path | None = None) -> dict[Path, Skill]:
    """What DSH loads, by where it finds it."""
    roots = [project / ".dsh", project / ".agents"] if project else []
    found = {path: Skill(path.stem, path) for path in BUNDLE.glob("skills/*.md")}
    for root in (*roots, dsh.home, folder("DSH_AGENTS_HOME", "~/.agents")):
        found |= dict(_below(root / "skills", depth=1))
        found |= {path: read(path, path) for path in root.glob("skills/*.md") if path.is_file()}
    return {place: skill for place, skill in found.items() if not skill.problem}


def _below(root: Path, depth: int) -> Iterator[tuple[Path, Skill]]:
    try:
        places = sorted(path for path in root.iterdir() if not path.name.startswith("."))
    except OSError as error:
        if isinstance(error, PermissionError):
            yield root, Skill(root.name, root, problem="The folder may not be read.")
        return
    for place in places:
        if os.path.isfile(place / MAIN):  # noqa: PTH113  (pathlib raises where it may not look)
            yield place, read(place, place / MAIN)
        elif depth > 1:
            yield from _below(place, depth - 1)


def read(place: Path, file: Path) -> Skill:
    try:
        name, description = _name_and_description(_fields(file.read_bytes().decode("utf-8-sig")))
        return Skill(name, place.resolve(), description)
    except UnicodeDecodeError:
        problem = f"{file.name} is not UTF-8 text."
    except OSError as error:
        problem = f"{file.name} cannot be read: {error.strerror}."
    except Invalid as error:
        problem = str(error)
    return Skill(place.name, place.resolve(), problem=problem)


def _fields(text: str) -> dict[str, yaml.Node]:
    """Stricter than `text.front_matter`, because DSH is: about the fences, the keys' case, and repeated keys."""
    if not (head := _HEAD.match(text)):
        raise Invalid("It does not begin with front matter between two lines of exactly ---.")
    try:
        root = yaml.compose(head[1].replace("\t", " "), yaml.BaseLoader)  # PyYAML refuses tabs that YAML allows.
    except (yaml.YAMLError, RecursionError) as error:
        problem = getattr(error, "problem", None) or "it is nested too deeply or holds a control code"
        raise Invalid(f"Its front matter is not valid YAML: {problem}. A value with a colon needs quotes.") from None
    pairs = root.value if isinstance(root, yaml.MappingNode) else []
    if len(fields := {str(key.value): value for key, value in pairs}) < len(pairs):
        raise Invalid("Its front matter has the same key twice.")
    return fields


def _name_and_description(fields: dict[str, yaml.Node]) -> tuple[str, str]:
    for key in ("name", "description"):
        node = fields.get(key)
        if not isinstance(node, yaml.ScalarNode) or not node.value or not (node.style or _is_text(node.value)):
            raise Invalid(f"Its front matter has no `{key}` that is text.")
    if not _NAME.fullmatch(name := fields["name"].value):
        raise Invalid(f"Its name, {name[:80]!r}, is not lower-case letters and digits joined by hyphens.")
    for wrong, right in _RESPELT.items():
        if wrong in fields:
            raise Invalid(f"Its front matter has `{wrong}`, and DSH takes only `{right}`.")
        if right in fields and not _SWITCH.fullmatch(str(fields[right].value)):
            raise Invalid(f"Its `{right}` is neither true nor false.")
    return name, " ".join(fields["description"].value.split())


def _is_text(plain: str) -> bool:
    return not _NOT_TEXT.fullmatch(plain)
