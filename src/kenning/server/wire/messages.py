"""Messages as the protocol writes them."""

from datetime import datetime
from functools import lru_cache
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, model_validator

from kenning.errors import Invalid
from kenning.records import LAST_TIME, Message, ToolCall, milliseconds, moment
from kenning.server.routing import Input
from kenning.store.space import Record

PEER = r"^[A-Za-z0-9._@-]+$"


def _in_range(when: datetime) -> datetime:
    if not 0 <= milliseconds(when) <= LAST_TIME:
        raise ValueError("the time must be between the years 1970 and 9000")
    return when


Time = Annotated[datetime, AfterValidator(_in_range)]


class WireMessage(Input):
    role: str = Field(min_length=1, max_length=40)
    content: str | None = None
    parts: list[dict[str, Any]] | None = Field(None, max_length=1000)
    peer_id: str | None = Field(None, pattern=PEER, max_length=1000)
    created_at: Time | None = None

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if self.content is None and self.parts is None:
            raise ValueError("either content or parts must be given")
        return self

    def parsed(self) -> Message:
        parts = self.parts or [{"text": self.content or ""}]
        texts = [_string(part, "text") for part in parts if part.get("type", "text") == "text"]
        return Message(
            self.role.lower(),
            "\n".join(texts),
            milliseconds(self.created_at) if self.created_at else None,
            tools=[_call(part) for part in parts if part.get("type") == "tool"],
            attachments=[part for part in parts if part.get("type", "text") not in ("text", "tool")],
        )


def _call(part: dict[str, Any]) -> ToolCall:
    id, name, output, status = (_string(part, f"tool_{field}") for field in ("id", "name", "output", "status"))
    return ToolCall(id, name, part.get("tool_input"), output, status[:40] or "completed")


def _string(part: dict[str, Any], name: str) -> str:
    if not isinstance(value := part.get(name) or "", str):
        raise Invalid(f"A part's {name} must be a string.")
    return value


@lru_cache(maxsize=1024)
def iso(time: int) -> str:
    return moment(time).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def written(message: Record) -> dict[str, Any]:
    parts = [{"type": "text", "text": message.text}] if message.text else []
    parts += [{"type": "tool", **{f"tool_{name}": value for name, value in call.items()}} for call in message.tools]
    return {
        "id": f"msg_{message.id}",
        "role": message.role,
        "parts": parts + message.attachments,
        "created_at": iso(message.time),
    }
