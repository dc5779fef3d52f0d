"""ZCode's database, which is OpenCode's second generation with more tables and columns."""

from collections.abc import Iterable
from pathlib import Path

from kenning.hosts.opencode import Databases
from kenning.hosts.reading.places import find
from kenning.hosts.reading.reader import Sample


class ZCode(Databases):
    name, label, prefix = "zcode", "ZCode", "zc"

    def places(self) -> Iterable[Path]:
        return find(Path.home() / ".zcode/cli/db", "db.sqlite")

    def recognises(self, sample: Sample) -> bool:
        tables = sample.tables
        marks = {*tables, *tables.get("session", ()), *tables.get("message", ()), *sample.path.parts}
        return super().recognises(sample) and not marks.isdisjoint(("task_type", "sequence", "model_usage", ".zcode"))


READER = ZCode()
