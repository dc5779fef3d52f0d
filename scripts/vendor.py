"""Copy the libraries that Studio runs on into its folder, with their licences. Needs npm; users do not."""

import re
import subprocess
import tempfile
from pathlib import Path

VERSIONS = {"preact": "11.3.0", "htm": "3.1.1"}
FILES = {"preact.js": "preact/dist/preact.mjs", "hooks.js": "preact/hooks/dist/hooks.mjs", "htm.js": "htm/dist/htm.mjs"}
TARGET = Path(__file__).parents[1] / "src/kenning/studio/vendor"

with tempfile.TemporaryDirectory() as scratch:
    wanted = [f"{name}@{version}" for name, version in VERSIONS.items()]
    subprocess.run(["npm", "install", "--silent", "--prefix", scratch, *wanted], check=True)
    modules = Path(scratch, "node_modules")
    for name, source in FILES.items():
        code = (modules / source).read_text(encoding="utf-8").replace('from"preact"', 'from"./preact.js"')
        (TARGET / name).write_text(re.sub(r"//# sourceMappingURL=.*", "", code).strip() + "\n", encoding="utf-8")
    licences = (
        f"{one}\n\n{(modules / one.partition('@')[0] / 'LICENSE').read_text(encoding='utf-8')}" for one in wanted
    )
    (TARGET / "LICENSES.txt").write_text("\n\n".join(licences), encoding="utf-8")
