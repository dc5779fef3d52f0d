"""Install Kenning from this folder into an environment of its own, and run `kenning setup` with our arguments."""

import shutil
import subprocess
import sys
from pathlib import Path

from environment import ROOT, install

bin_folder = install(ROOT / ".venv", str(ROOT))
command = Path(shutil.which("kenning", path=bin_folder))
status = subprocess.run([command, "setup", *sys.argv[1:]]).returncode
if not shutil.which("kenning"):
    print(f"\nThe command is {command}. To run it as `kenning`, link it into a folder on your PATH.")
sys.exit(status)
