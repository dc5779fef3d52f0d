"""From the model's items to claims that their source bears out."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from kenning.distil import support
from kenning.distil.answer import Item
from kenning.distil.support import Cited
from kenning.records import UNDATED, milliseconds
from kenning.store.space import Record
from kenning.text.dates import periods
from kenning.text.redact import redact
from kenning.text.tokens import count_wide

NO_QUOTE = "its quotation is not in the conversation"
UNSUPPORTED = "its quotation does not bear it out"
NOT_THE_USERS = "the user did not say it"
ECHO = "the assistant only repeated what was known"
_STANDING = ("preference", "decision")


@dataclass(frozen=True)
class Claim:
    item: Item
    kind: str
    text: str
    """The model's words if they are faithful, and otherwise the source's."""
    cited: list[Cited]
    time: int

    @property
    def by_user(self) -> bool:
        return any(one.by_user for one in self.cited)

    @property
    def source(self) -> str:
        return " ".join(dict.fromkeys(one.sentence for one in self.cited))

    @property
    def general(self) -> bool:
        return self.kind == "preference" and bool(self.item.general) and not support.is_local(self.source)


def checked(
    items: Sequence[Item],
    passages: Sequence[Record],
    stored: dict[int, str],
    is_echo: Callable[[Cited], bool],
    refused: Counter[str],
) -> list[Claim]:
    """In the order of their events. `stored` holds the texts of the memories that the model was shown."""
    claims = []
    for item in items:
        found = _claim(item, passages, stored.get(item.same_as or 0, ""), is_echo)
        if isinstance(found, Claim):
            claims.append(found)
        else:
            refused[found] += 1
    return sorted(claims, key=lambda claim: claim.time)


def _claim(item: Item, passages: Sequence[Record], merged: str, is_echo: Callable[[Cited], bool]) -> Claim | str:
    """The claim, or the reason to refuse it."""
    cited = _cited(item, passages)
    if not cited:
        return NO_QUOTE
    if not (by_user := [one for one in cited if one.by_user]):
        if item.kind in _STANDING:
            return NOT_THE_USERS
        if item.same_as or all(map(is_echo, cited)):
            return ECHO
    elif item.kind in _STANDING:  # The user cannot have agreed to what was said afterwards.
        cited = cited[: cited.index(by_user[-1]) + 1]
    places = [passages.index(one.passage) for one in cited]
    context = "\n".join(row.text for at in places for row in passages[max(at - 1, 0) : at + 2])
    text, sentences = " ".join(redact(item.text.encode(errors="replace").decode()).split()), [c.sentence for c in cited]
    translated = bool(count_wide(sentences[0])) != bool(count_wide(text))
    if not translated and (support.share_in(text, context, merged) < 0.5 or not support.share_in(text, *sentences)):
        return UNSUPPORTED
    if not any(support.is_faithful(text, source) for source in _sources(cited)):
        text = support.verbatim(sentences)
    passing = item.kind in _STANDING and all(support.is_passing(one.sentence) for one in by_user)
    kind = "event" if passing else item.kind
    return Claim(item, kind, text, cited, max(_time(one, kind) for one in by_user or cited))


def _cited(item: Item, passages: Sequence[Record]) -> list[Cited]:
    """What the user said is cited from the user, and an assistant's words only where they first stand."""
    found: dict[tuple[int, str], Cited] = {}
    for quote in item.quotes:
        every = support.cite(quote.encode(errors="replace").decode(), passages)
        for one in [one for one in every if one.by_user] or every[:1]:
            found[one.passage.id, one.sentence] = one
    return sorted(found.values(), key=lambda one: (one.passage.time, one.passage.id))[-20:]


def _sources(cited: list[Cited]) -> list[str]:
    """Only the last word stands for the rest, and never the assistant's for the user's."""
    whole = " ".join(dict.fromkeys(one.sentence for one in cited))
    stands = cited[-1].by_user or not any(one.by_user for one in cited)
    return [whole, cited[-1].sentence] if stands else [whole]


def _time(cited: Cited, kind: str) -> int:
    """An event that is told of as on an earlier day is dated then."""
    said: int = cited.passage.time
    if kind != "event" or said == UNDATED:
        return said
    when = datetime.fromtimestamp(said / 1000)
    past = next((one for one in periods(cited.sentence, when.date()) if one.start <= when.date()), None)
    if past is None or past.end - past.start != timedelta(1) or past.start.year < 1971:
        return said
    return milliseconds(datetime.combine(past.start, when.time()).astimezone())
