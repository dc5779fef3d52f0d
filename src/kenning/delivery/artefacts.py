"""Measuring files, and scanning them for secrets."""

import hashlib
import io
import re
from pathlib import Path
from typing import Any

import imagesize  # type: ignore[import-untyped]

from kenning.delivery.lines import Line
from kenning.documents.listing import is_secret
from kenning.text.redact import MARK, PRIVATE_KEY, redact

MB = 1 << 20
LARGEST_SCANNED, MOST_SCANNED = 2 * MB, 16 * MB
_IMAGES = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".avif", ".heic", ".bmp", ".tif", ".tiff", ".svg")
_SOURCE = re.compile(r"\.(?:py|pyi|[cm]?[jt]sx?|go|rs|java|kt|swift|c|cc|cpp|h|hpp|cs|rb|php|scala|dart|lua|vue)$")
_AS_CODE = re.compile(rf"^[^\"'`#/]*(?:(?:\"[^\"]*\"|'[^']*')[^\"'`#/]*)*{re.escape(MARK)}")


class Examiner:
    def __init__(self, most_bytes: int) -> None:
        self._to_hash, self._to_scan = most_bytes, MOST_SCANNED
        self._findings: list[Line] = []
        self._scanned = self._unscanned = 0

    def examine(self, path: Path, name: str, kind: str, in_git: bool) -> Line:
        """`in_git` says whether git holds the file, or would take it with the next `git add`."""
        size = path.stat().st_size
        if size > self._to_hash:
            self._unscanned += 1
            return Line("unread", {"path": name})
        self._to_hash -= size
        facts: dict[str, Any] = {"path": name, "size": size}
        with path.open("rb") as file:
            head = file.read(LARGEST_SCANNED)
            file.seek(0)
            if not is_secret(name):  # A short password could be guessed from its file's hash.
                facts["sha256"] = hashlib.file_digest(file, "sha256").hexdigest()
        if path.suffix.lower() in _IMAGES and min(sides := imagesize.get(io.BytesIO(head))) > 0:
            facts |= {"width": round(sides[0]), "height": round(sides[1])}
        if not self._scan(name, head, size) and in_git and is_secret(name):
            self._findings.append(Line("secret_file", {"path": name}, failed=True))
        return Line(kind, facts)

    def scan_lines(self) -> list[Line]:
        clean = [Line("scanned", {"count": self._scanned})] * bool(self._scanned and not self._findings)
        return self._findings + clean + [Line("unscanned", {"count": self._unscanned})] * bool(self._unscanned)

    def _scan(self, name: str, data: bytes, size: int) -> bool:
        text = data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig", "replace")
        if size > min(LARGEST_SCANNED, self._to_scan) or "\0" in text:
            self._unscanned += not name.lower().endswith(_IMAGES)
            return False
        self._scanned, self._to_scan = self._scanned + 1, self._to_scan - size
        if found := secret_lines(text, is_source=bool(_SOURCE.search(name.lower()))):
            lines = ", ".join(map(str, found[:10])) + ", …" * (len(found) > 10)
            self._findings.append(Line("secret", {"path": name, "lines": lines}, failed=True))
        return bool(found)


def secret_lines(text: str, is_source: bool = False) -> list[int]:
    """The numbers of the lines that the redactor would change."""
    text = re.sub(r"\r\n?", "\n", text).replace(MARK, "…")
    text = PRIVATE_KEY.sub(lambda key: f'"{MARK}"' * (len(key[0]) > 80) + "\n" * key[0].count("\n"), text)
    lines = enumerate(zip(text.split("\n"), redact(text).split("\n"), strict=False), 1)
    return [number for number, (line, safe) in lines if MARK in safe and not (is_source and _is_code(line, safe))]


def _is_code(line: str, safe: str) -> bool:
    """As in `token = make_token(16)`: unquoted, and suspect for its label alone."""
    return bool(_AS_CODE.match(safe[:1000])) and MARK not in redact(line[safe.index(MARK) :])
