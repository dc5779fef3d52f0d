"""What a redaction strikes out: whatever the redactor recognises, or one secret."""

import json
import re
from typing import Any
from urllib.parse import quote

from kenning.errors import Invalid
from kenning.memory.forgetting import needles
from kenning.text.redact import MARK, redact, redact_value

_PACKED = (b"%PDF", b"PK")
_TELLING = 6  # Characters of a secret's beginning that are worth striking out.


class Patterns:
    """Documents keep their text and bytes, as when they were added."""

    alters_documents = False

    def text(self, text: str) -> str:
        return redact(text)

    def opening(self, text: str) -> str:
        """For a text that was cut from a longer one."""
        return self.text(text)

    def run(self, texts: list[str]) -> list[str]:
        """For the consecutive pieces of one text."""
        return list(map(self.text, texts))

    def data(self, value: Any) -> Any:
        return redact_value(value, self.text)

    def original(self, data: bytes) -> bytes | None:
        """None if it cannot be struck from these bytes."""
        return data

    def is_in(self, value: Any) -> bool:
        if isinstance(value, bytes):
            return False
        return any(self.text(one) != one for one in needles.strings(value))


class Secret(Patterns):
    """As it is written, and as JSON or a URL would write it."""

    alters_documents = True

    def __init__(self, secret: str) -> None:
        needles.check_length(secret := secret.strip())
        if secret in MARK:
            raise Invalid(f"That is a part of {MARK}, which stands for the secrets that are gone already.")
        self._secret = secret
        self._forms = sorted({secret, json.dumps(secret)[1:-1], quote(secret, safe="")}, key=len, reverse=True)
        spelt = ("\0?".join(map(re.escape, word)) for word in secret.split())
        self._across_pieces = re.compile(r"[\s\0]+".join(spelt))

    def text(self, text: str) -> str:
        for form in self._forms:
            text = text.replace(form, MARK)
        return text

    def opening(self, text: str) -> str:
        text, whole = self.text(text), " ".join(self._secret.split())
        body = text.removesuffix("…")
        begun = (size for size in range(min(len(whole), len(body)), _TELLING - 1, -1) if body.endswith(whole[:size]))
        return body[:-size] + MARK if (size := next(begun, 0)) else text

    def run(self, texts: list[str]) -> list[str]:
        joined = self._across_pieces.sub(lambda found: MARK + f"\0{MARK}" * found[0].count("\0"), "\0".join(texts))
        return self.text(joined).split("\0") if texts else []

    def data(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self.text(name): self.data(item) for name, item in value.items()}
        if isinstance(value, list):
            return list(map(self.data, value))
        return self.text(str(value)) if self.is_in(value) else value

    def original(self, data: bytes) -> bytes | None:
        struck = data
        for encoding in needles.ENCODINGS:
            for form in self._forms:
                if (spelt := form.encode(encoding, "ignore")).decode(encoding) == form:
                    struck = struck.replace(spelt, MARK.encode(encoding))
        return None if data.startswith(_PACKED) or struck == data or self.is_in(struck) else struck

    def is_in(self, value: Any) -> bool:
        return any(form in one for one in needles.strings(value) for form in self._forms)
