"""Put the bundle into DSH's profiles, and take it out again, with neither Node nor pnpm."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kenning.errors import Invalid, Unavailable
from kenning.home import LAUNCHER, Home
from kenning.hosts import homes
from kenning.hosts.edits import read_text, rewrite

PACKAGE = "kenning-dsh"
BUNDLE = Path(__file__).with_name("bundle")
STANDARD_PROFILES = ("web", "headless", "sdk")
_INSTALL = "install.json"
_DSH_SECONDS = 60


@dataclass(frozen=True)
class Dsh:
    home: Path
    program: str | None

    @classmethod
    def locate(cls) -> "Dsh":
        home = homes.dsh()
        return cls(home, shutil.which("dsh") or shutil.which("dsh", path=Path(sys.executable).parent))

    @property
    def master_copy(self) -> Path:
        """What the profiles depend on. DSH's plugin commands fail if it vanishes, so it lives with them."""
        return self.home / PACKAGE

    def profiles(self) -> list["Profile"]:
        return [Profile(self, path.parent.name) for path in sorted(self.home.glob("profiles/*/package.json"))]

    def run(self, *arguments: str, **environment: str) -> subprocess.CompletedProcess[str]:
        assert self.program
        try:
            return subprocess.run(
                [self.program, *arguments],
                env=os.environ | {"DSH_HOME": str(self.home), "DSH_TELEMETRY_DISABLED": "1"} | environment,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                timeout=_DSH_SECONDS,
            )
        except subprocess.TimeoutExpired:
            raise Unavailable(f"`dsh {' '.join(arguments)}` did not finish within {_DSH_SECONDS} seconds.") from None


@dataclass(frozen=True)
class Profile:
    dsh: Dsh
    name: str

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[^-./\\][^/\\]*", self.name):
            raise Invalid(f"{self.name!r} is not the name of a DSH profile.")

    @property
    def path(self) -> Path:
        return self.dsh.home / "profiles" / self.name

    @property
    def manifest(self) -> Path:
        return self.path / "package.json"

    @property
    def copy(self) -> Path:
        return self.path / "node_modules" / PACKAGE

    @property
    def can_be_run(self) -> bool:
        """Only the Desktop app itself may start its profile."""
        return self.dsh.program is not None and self.name != "desktop"

    def create(self) -> None:
        if self.can_be_run and not self.manifest.exists():
            self.dsh.run("--profile", self.name, "--dump-default-config")
        if not self.manifest.exists():
            raise Unavailable(
                f"DSH has no profile {self.name!r} in {self.dsh.home}. Start DSH with it once, then try again."
            )

    def bundles(self) -> list[str]:
        return list(self._read()["dsh"]["profile"]["bundles"])

    def rivals(self) -> list[str]:
        return [name for name in self.bundles() if "openviking" in name.lower()]

    def install(self, home: Home) -> Path | None:
        """Switch off any rival, and return the backup's path if the profile's manifest changed."""
        rivals = self.rivals()
        install = {"command": LAUNCHER, "home": str(home.path)}
        _copy_bundle(self.dsh.master_copy, install)
        _copy_bundle(self.copy, install)
        manifest = self._read()
        manifest.setdefault("dependencies", {})[PACKAGE] = f"file:{self.dsh.master_copy.as_posix()}"
        bundles = [name for name in self.bundles() if name not in rivals]
        manifest["dsh"]["profile"]["bundles"] = bundles if PACKAGE in bundles else [*bundles, PACKAGE]
        if rivals:
            manifest["kenningReplaced"] = rivals
        return self._write(manifest)

    def uninstall(self) -> bool:
        """Return whether it was installed. What it replaced is switched on again."""
        manifest, installed = self._read(), PACKAGE in self.bundles()
        dependencies = manifest.get("dependencies", {})
        dependencies.pop(PACKAGE, None)
        restored = [name for name in manifest.pop("kenningReplaced", []) if name in dependencies]
        kept = dict.fromkeys(name for name in self.bundles() + restored if name != PACKAGE)
        manifest["dsh"]["profile"]["bundles"] = list(kept)
        self._write(manifest)
        remove(self.copy)
        return installed

    def problem(self, home: Home) -> str:
        """What is wrong with the installed bundle, or "". Starts DSH, without a conversation, to see it load."""
        if not all(_same(file, self.copy / file.relative_to(BUNDLE)) for file in _files()):
            return "its copy of the plugin is missing, or is from another release"
        if (self.copy / _INSTALL).exists():
            install = json.loads(read_text(self.copy / _INSTALL))
            if not Path(install["command"][0]).exists():
                return f"its plugin starts {install['command'][0]}, which is gone"
            if Path(install["home"]) != home.path:
                return f"its plugin keeps memory in {install['home']}, not in {home.path}"
        elif not shutil.which("kenning"):
            return "its plugin looks for `kenning` on the PATH, and it is not there"
        if not self.can_be_run:
            return ""
        with tempfile.TemporaryDirectory() as folder:
            done = self.dsh.run("--profile", self.name, "--help", KENNING_PROBE=str(probe := Path(folder, "probe")))
            if probe.exists():
                return ""
        said = [line.strip() for line in done.stderr.splitlines() if "kenning" in line or "Error" in line]
        return "DSH did not load the plugin" + (
            f" ({said[0][:300]})" if said else "; it may be disabled in a cordis.patch.yml"
        )

    def _read(self) -> dict[str, Any]:
        try:
            manifest: dict[str, Any] = json.loads(read_text(self.manifest))
            names = manifest["dsh"]["profile"]["bundles"]
            sound = isinstance(names, list) and all(isinstance(name, str) for name in names)
        except json.JSONDecodeError as error:
            raise Invalid(f"{self.manifest} is not valid JSON: {error}. It was left as it is.") from None
        except (LookupError, TypeError):
            sound = False
        if not sound or not isinstance(manifest.get("dependencies", {}), dict):
            raise Invalid(
                f"{self.manifest} has no list at dsh.profile.bundles, or bad dependencies. It was left as it is."
            )
        return manifest

    def _write(self, manifest: dict[str, Any]) -> Path | None:
        if manifest == self._read():
            return None
        return rewrite(self.manifest, json.dumps(manifest, indent=2, ensure_ascii=False) + "\n")


def remove(folder: Path) -> None:
    """`dsh plugin add` may have made it a link, whose target is not ours to delete."""
    if folder.is_symlink():
        folder.unlink()
    elif folder.exists():
        shutil.rmtree(folder)


def _files() -> list[Path]:
    return [path for path in BUNDLE.rglob("*") if path.is_file()]


def _same(one: Path, other: Path) -> bool:
    return other.is_file() and one.read_bytes() == other.read_bytes()


def _copy_bundle(target: Path, install: dict[str, Any]) -> None:
    """Beside the target first, so that a full disk leaves the working copy alone."""
    draft = target.with_name(f".{target.name}.draft")
    remove(draft)
    shutil.copytree(BUNDLE, draft, copy_function=shutil.copyfile)
    (draft / _INSTALL).write_text(json.dumps(install), encoding="utf-8")
    remove(target)
    draft.rename(target)
