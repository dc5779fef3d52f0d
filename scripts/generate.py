"""Write the files that are generated from the source. With --check, fail if one is stale."""

import json
import sys
from pathlib import Path

import click

from kenning.cli.app import app
from kenning.memory import tools

ROOT = Path(__file__).resolve().parents[1]


def command_reference():
    root = click.Context(app, info_name="kenning", terminal_width=110, max_content_width=110)
    sections = ["# Commands\n\nGenerated from `--help` by `python scripts/generate.py`."]
    return "\n\n".join([*sections, *_sections(root)]) + "\n"


def _sections(parent):
    for name, command in parent.command.commands.items():
        if command.hidden:
            continue
        context = click.Context(command, info_name=name, parent=parent)
        level = "##" if parent.command is app else "###"
        yield f"{level} {context.command_path}\n\n```text\n{command.get_help(context)}\n```"
        if isinstance(command, click.Group):
            yield from _sections(context)


def main():
    generated = {
        ROOT / "docs/commands.md": command_reference(),
        ROOT / "src/kenning/hosts/dsh/bundle/tools.json": json.dumps(tools.definitions(), indent=2) + "\n",
    }
    for path, text in generated.items():
        if "--check" not in sys.argv:
            path.write_text(text, encoding="utf-8")
        elif path.read_text(encoding="utf-8") != text:
            sys.exit(f"{path.relative_to(ROOT)} is stale. Run `python scripts/generate.py`.")


if __name__ == "__main__":
    main()
