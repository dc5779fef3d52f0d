"""Reading the model's answer. One bad item loses only itself."""

import json
import re
from collections import Counter
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, Field, ValidationError

from kenning.errors import Invalid

MAX_ANSWER, MAX_ITEMS = 200_000, 40
MALFORMED = "it was malformed"
_OPENING = re.compile(r'\{\s*"memories"\s*:')


def _id(value: object) -> object:
    digits = re.fullmatch(r"\D{0,8}([0-9]{1,15})", str(value))
    return int(digits[1]) if digits else None


def _texts(value: object) -> object:
    return [value] if isinstance(value, str) else value


class Item(BaseModel):
    kind: Annotated[
        Literal["preference", "decision", "fact", "event", "lesson"], BeforeValidator(lambda kind: str(kind).lower())
    ]
    text: str = Field(min_length=1, max_length=2000)
    quotes: Annotated[list[str], BeforeValidator(_texts), Field(min_length=1, max_length=20)]
    general: bool | None = None
    same_as: Annotated[int | None, BeforeValidator(_id)] = None
    replaces: Annotated[int | None, BeforeValidator(_id)] = None


def items(answer: str, refused: Counter[str]) -> list[Item]:
    found = []
    for one in _listed(answer[:MAX_ANSWER].rpartition("</think>")[2])[:MAX_ITEMS]:
        try:
            found.append(Item.model_validate({"quotes": one.get("quote")} | one))
        except (ValidationError, AttributeError):
            refused[MALFORMED] += 1
    return found


def _listed(answer: str) -> list[Any]:
    """The reason for a failure never repeats the answer, which may repeat the conversation."""
    if not answer.strip():
        raise Invalid("the model's answer was empty")
    if not (opening := _OPENING.search(answer)):
        raise Invalid("the model did not answer with the JSON that was asked for")
    try:
        listed = json.JSONDecoder(strict=False).raw_decode(answer, opening.start())[0]["memories"]
    except (ValueError, RecursionError):
        raise Invalid("the model's JSON was cut off or malformed") from None
    if not isinstance(listed, list):
        raise Invalid("the model's JSON held no list of memories")
    return listed
