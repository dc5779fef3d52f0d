"""Run every check and test, in an environment of their own. Arguments go to pytest."""

import os
import subprocess
import sys

from environment import ROOT, install

bin_folder = install(ROOT / ".venv-dev", "--editable", f"{ROOT}[dev]")
steps = [
    ["ruff", "check"],
    ["ruff", "format", "--check"],
    ["mypy"],
    ["lint-imports"],
    ["python", "scripts/generate.py", "--check"],
    ["pytest", "--numprocesses", "auto", "--maxprocesses", "4", *sys.argv[1:]],
]
environment = os.environ | {"PATH": f"{bin_folder}{os.pathsep}{os.environ['PATH']}"}
for program, *arguments in steps:
    print("$", program, *arguments, flush=True)
    if status := subprocess.run([bin_folder / program, *arguments], cwd=ROOT, env=environment).returncode:
        sys.exit(status)
