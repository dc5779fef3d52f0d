"""Divide source code between its definitions, by layout alone, so that any language will do."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from kenning.text.split import WHOLE, split

_MAX_NAMES = 110
_MAX_DEPTH = 3
_MAX_SIGNATURE = 200
_MODIFIER = (
    r"export|default|declare|pub(?:\(\w+\))?|public|private|protected|internal|static|final|abstract|sealed|open"
    r"|async|unsafe|extern|inline|override|suspend|partial|data|case|local|typedef|const"
)
_KEYWORD = (
    r"def|defp|defmodule|class|function\*?|func|fun|fn|sub|struct|enum|union|trait|interface|protocol|extension"
    r"|impl(?:<[^>]*>)?|type|record|object|module|mod|namespace|message|service|macro_rules!"
    r"|(?i:create (?:or replace )?(?:table|view|function|procedure)(?: if not exists)?)"
)
_STATEMENT = "if|elif|elsif|else|unless|for|foreach|while|switch|match|catch|with|new|await|return|throw|raise|assert"
_DEFINITION = re.compile(
    rf"""(?:(?:{_MODIFIER})\ )*(?:{_KEYWORD.replace(" ", "[ ]")})\ (?:\([^)]*\)\ )?(?:self\.)?([\w$.]++)
        (?=\s*+(?:$|[^\w\s,]|(?:extends|implements|struct|interface|func|for|do|where|as|AS)\b))
      | (?:export\ )?(?:const|let|var)\ ([\w$]++)[^=]*+=\ (?:async\ )?(?:function|.*=>)
      # C and its family have no keyword: a type, a name and parameters, and then a body.
      | (?!(?:{_STATEMENT})\b)
        (?: (?:[\w:<>,\[\]*&?]++\ )++[*&]*+([\w:~]++)\((?!.*;$)(?:.*[{{),])?$
          | (?:(?:static|async|get|set)\ )*\#?([\w$]++)\ ?\([^()]*+\)(?::[^=]+)?\ \{{$ )""",
    re.VERBOSE,
)
_PREAMBLE = ("#", "//", "/*", "*", "@", "--", "[", "template")
_CLOSER = re.compile(r"[})\]{]|end\b")


class _Block(NamedTuple):
    name: str
    start: int
    text: str


def parts(text: str) -> Iterator[tuple[str, str]]:
    """Runs of small neighbours, or pieces of one large definition, named by what they define or where they start."""
    lines = [line + "\n" for line in text.split("\n")]
    pack: list[_Block] = []
    packed = ""
    for block in _blocks(lines, range(len(lines)), 0, "", 1):
        if pack and not _fits(packed + block.text):
            yield from _named(pack, packed)
            pack, packed = [], ""
        pack.append(block)
        packed += block.text
    yield from _named(pack, packed)


def numbered(text: str, line: int = 1) -> Iterator[tuple[str, str]]:
    """Passage-sized pieces, named by the line that each starts on."""
    for piece in split(text):
        blank = len(piece) - len(piece.lstrip("\n"))
        yield f"line {line + blank}", piece
        line += piece.count("\n")


def _blocks(lines: list[str], span: range, indent: int, owner: str, depth: int) -> Iterator[_Block]:
    """A definition too large for a passage, such as a class, is divided in turn between its members."""
    names = _starts(lines, span, indent)
    for start, end in pairwise([*names, span.stop]):
        name = ".".join(filter(None, (owner, names[start])))
        text = "".join(lines[start:end])
        if depth < _MAX_DEPTH and not _fits(text) and (inner := _member_indent(lines[start:end], indent)):
            yield from _blocks(lines, range(start, end), inner, name, depth + 1)
        else:
            yield _Block(name, start, text)


def _starts(lines: list[str], span: range, indent: int) -> dict[int, str]:
    """The lines that blocks start on, and what each defines. Comments and decorators stay with what follows."""
    names, start, preamble = {span.start: ""}, span.start, False
    for at in span:
        bare = lines[at].lstrip()
        if not bare or len(lines[at]) - len(bare) != indent or _CLOSER.match(bare):
            continue
        name = _defined(bare)
        if (at and lines[at - 1].isspace()) or (name and not preamble):
            start = at
        names[start] = names.get(start) or name
        preamble = bare.startswith(_PREAMBLE)
    return names


def _member_indent(lines: list[str], outer: int) -> int:
    indents = ((len(line) - len(bare), bare) for line in lines if (bare := line.lstrip()))
    return min((indent for indent, bare in indents if indent > outer and _defined(bare)), default=0)


def _defined(line: str) -> str:
    match = _DEFINITION.match(line[:_MAX_SIGNATURE].rstrip())
    return match[match.lastindex or 0] if match else ""


def _fits(text: str) -> bool:
    return len(text) <= WHOLE and (text.isascii() or len(split(text)) == 1)


def _named(pack: list[_Block], text: str) -> Iterator[tuple[str, str]]:
    names = ", ".join(dict.fromkeys(block.name for block in pack if block.name))
    if not names:
        yield from numbered(text, pack[0].start + 1)
    else:
        yield (names if len(names) <= _MAX_NAMES else names[:_MAX_NAMES].rsplit(", ", 1)[0] + "…"), text
