"""A virtual environment for the scripts beside this one. Standard library only."""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def install(folder, *requirements):
    """Create the environment if it is missing, install into it, and return its folder of commands."""
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("Kenning needs Python 3.11 or later.")
    commands = folder / ("Scripts" if os.name == "nt" else "bin")
    if not any(commands.glob("pip*")):
        venv.create(folder, with_pip=True, symlinks=os.name != "nt")
    print(f"Installing into {folder} ...", flush=True)
    if subprocess.run([commands / "python", "-m", "pip", "install", "--quiet", *requirements]).returncode:
        sys.exit("pip could not install Kenning. Its message is above.")
    return commands
