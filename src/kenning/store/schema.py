"""The tables. Every row of users' data carries its space. Times are milliseconds since 1970."""

from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    PrimaryKeyConstraint,
    Table,
    Text,
    UniqueConstraint,
    text,
)
from sqlalchemy.schema import SchemaItem

metadata = MetaData()
_ID = BigInteger().with_variant(Integer, "sqlite")
_REPLACED = text("replaced_by IS NOT NULL")


def _column(name: str, kind: Any) -> Column[Any]:
    return Column(name, kind, nullable=False)


def _link(name: str, table: str, nullable: bool = False) -> Column[Any]:
    return Column(name, _ID, ForeignKey(f"{table}.id"), nullable=nullable)


def _table(name: str, *items: SchemaItem) -> Table:
    """Ids are never used twice: they appear in addresses, and the index relies on their order."""
    key = Column("id", _ID, primary_key=True)
    return Table(name, metadata, key, _link("space_id", "spaces"), *items, sqlite_autoincrement=True)


def _keyed(name: str, key: tuple[str, ...], *items: SchemaItem) -> Table:
    primary = PrimaryKeyConstraint("space_id", *key)
    return Table(name, metadata, _link("space_id", "spaces"), *items, primary, sqlite_with_rowid=False)


about = Table("about", metadata, _column("format", Integer))

accounts = Table("accounts", metadata, Column("name", Text, primary_key=True), _column("created_at", BigInteger))

users = Table(
    "users",
    metadata,
    Column("account", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    _column("role", Text),
    Column("key_hash", LargeBinary, unique=True),
)

spaces = Table(
    "spaces",
    metadata,
    Column("id", _ID, primary_key=True),
    _column("account", Text),
    _column("owner", Text),  # Empty for the space that the account shares.
    _column("secret", LargeBinary),  # Keys the hashes that identify messages.
    _column("epoch", Text),  # Ties an index snapshot to this space of this database.
    _column("version", BigInteger),  # Rises with each write that changed passages or vectors.
    Column("purged", BigInteger),  # A snapshot of a lower version holds something that was forgotten.
    UniqueConstraint("account", "owner"),
    sqlite_autoincrement=True,
)

changes = _keyed("changes", ("version", "passage_id"), _column("version", BigInteger), _column("passage_id", _ID))

projects = _table(
    "projects",
    _column("name", Text),
    _column("peer", Text),
    _column("mode", Text),
    _column("pauses", JSON),  # [start, end] of each time it was off or read-only. An open one ends with null.
    _column("choices", JSON),  # The skills and MCP servers that a host may use here. Empty for no limit.
)

peers = _keyed("peers", ("peer",), _column("peer", Text), _link("project_id", "projects"))

checkouts = _keyed(
    "checkouts",
    ("root",),
    _column("root", Text),
    _column("born", Text),
    _column("origin", Text),
    _link("project_id", "projects"),
)

sessions = _table(
    "sessions",
    _column("name", Text),
    Column("parent", Text),
    _column("title", Text),  # The host's. Empty if it gave none.
    Column("titled_by", Integer),  # Who gave the title: see `sessions.Namer`. Null is the host.
    _column("model", Text),  # The host's name for the one that last answered in it. Empty if that is unknown.
    _column("scope", _ID),
    _column("said_at", BigInteger),  # The time of its latest message.
    _column("created_at", BigInteger),
    _column("updated_at", BigInteger),
    _column("total_count", Integer),
    _column("live_count", Integer),  # "Live" messages are those that no commit has taken.
    _column("live_tokens", BigInteger),
    _column("keep_recent", Integer),
    UniqueConstraint("space_id", "name"),
    Index("sessions_live", "space_id", "live_count"),
)

commits = _table(
    "commits",
    _link("session_id", "sessions"),
    _column("number", Integer),
    _column("requested", Boolean),  # False if the server made it of its own accord.
    _column("state", Text),  # Of its distillation: see `distil/queue.py`.
    _column("reached", _ID),  # The last message that was distilled.
    _column("attempts", Integer),
    Column("due_at", BigInteger),  # When it is next tried. For one that is running, when its lease ends.
    _column("lease", JSON),
    _column("error", Text),
    _column("refused", JSON),  # How many of the model's items were refused, by reason.
    _column("tokens", BigInteger),
    _column("created_at", BigInteger),
    _column("updated_at", BigInteger),
    UniqueConstraint("session_id", "number"),
    Index("commits_by_state", "space_id", "state", "due_at"),
)

messages = _table(
    "messages",
    _link("session_id", "sessions"),
    _link("commit_id", "commits", nullable=True),
    _column("scope", _ID),
    Column("identity", LargeBinary),
    _column("role", Text),
    _column("imported", Boolean),  # History from before Kenning, which is distilled only on request.
    _column("time", BigInteger),
    _column("tokens", Integer),
    _column("text", Text),
    _column("tools", JSON),
    _column("attachments", JSON),
    UniqueConstraint("space_id", "identity"),
    Index("messages_by_session", "session_id", "commit_id", "space_id", "id"),
    Index("messages_by_commit", "commit_id", "space_id", "session_id"),
)

marks = _table(  # See `records.Mark`.
    "marks",
    _link("session_id", "sessions"),
    _column("identity", LargeBinary),
    _column("kind", Text),
    _column("time", BigInteger),
    _column("tokens_in", BigInteger),
    _column("tokens_out", BigInteger),
    UniqueConstraint("space_id", "identity"),
    Index("marks_in_order", "session_id", "time", "id"),
)

tombstones = _keyed("tombstones", ("identity",), _column("identity", LargeBinary))

files = _table(
    "files",
    _column("path", Text),
    _column("parent", Text),
    _column("is_dir", Boolean),
    _column("scope", _ID),
    _column("standing", Boolean),  # Whether it belongs in the profile.
    _column("size", Integer),
    _column("tags", JSON),
    _column("created_at", BigInteger),
    _column("updated_at", BigInteger),
    Column("pinned", Boolean),  # True for a memory that the user put first in the profile.
    Column("origin", Text),  # The path or URL that it was added from.
    Column("digest", LargeBinary),  # Of the bytes that were last seen there.
    Column("replaced_by", _ID),  # The memory that took its place, which may since have been forgotten.
    Column("named", JSON(none_as_null=True)),  # The repository's files that it named when it was written.
    _column("summary", Text),  # A file's opening, or what a directory was described as.
    _column("text", Text),
    UniqueConstraint("space_id", "path"),
    Index("files_by_parent", "space_id", "parent", "path").ddl_if("sqlite"),
    Index("files_in_parent", "space_id", "parent").ddl_if("postgresql"),  # Its keys are too short for both.
    Index("files_standing", "space_id", "standing", "scope"),
    Index("files_pinned", "space_id", "pinned"),
)

originals = Table(
    "originals",
    metadata,
    Column("file_id", _ID, ForeignKey("files.id"), primary_key=True),
    _link("space_id", "spaces"),
    _column("data", LargeBinary),  # The bytes of a file that is not UTF-8 text.
)

passages = _table(
    "passages",
    _column("scope", _ID),
    _column("kind", Integer),
    _link("session_id", "sessions", nullable=True),
    _link("message_id", "messages", nullable=True),
    _link("file_id", "files", nullable=True),
    _column("part", Integer),
    _column("time", BigInteger),
    Column("replaced_by", _ID),  # The memory that made it history,
    Column("outdated_at", BigInteger),  # and since when that has been true.
    Column("restates", Boolean),  # True for a distilled memory whose sources are in its own project.
    Column("label", Text),  # A document's name, and the heading or page.
    _column("text", Text),
    Index("passages_in_order", "session_id", "time", "id"),
    Index("passages_by_message", "message_id"),
    Index("passages_by_file", "file_id"),
    Index("passages_replaced", "replaced_by", sqlite_where=_REPLACED, postgresql_where=_REPLACED),
)

versions = _table(
    "versions",
    _link("file_id", "files"),
    Column("commit_id", _ID),  # Null for a change that the user or a tool made.
    _column("action", Text),  # add, merge, edit, replaced or undo.
    _column("undone", Boolean),
    _column("time", BigInteger),  # When it became true,
    _column("created_at", BigInteger),  # and when it was written.
    _column("text", Text),
    Column("displaced", _ID),  # The first passage of the text before it, whose short address still names the memory.
    Index("versions_by_file", "file_id"),
    Index("versions_by_commit", "commit_id"),
)

evidence = _table(
    "evidence",
    _link("file_id", "files"),
    _link("version_id", "versions"),
    _link("passage_id", "passages"),
    _column("quote", Text),
    Index("evidence_by_file", "file_id"),
    Index("evidence_by_version", "version_id"),
    Index("evidence_by_passage", "passage_id"),
)

injections = _table(  # What each step was given: see `memory/given.py`.
    "injections",
    _column("session", LargeBinary),  # A keyed hash of its name,
    Column("prompt", LargeBinary),  # and one of the prompt's opening.
    _column("time", BigInteger),
    _column("record", JSON),
    Index("injections_by_session", "space_id", "session", "time"),
    Index("injections_by_time", "space_id", "time"),
)

spending = _keyed(
    "spending",
    ("day",),
    _column("day", Text),  # On the server's clock.
    _column("calls", Integer),
    _column("tokens", BigInteger),
    _column("paused_until", BigInteger),  # The model's provider asked for a wait, or is down.
)

notices = _keyed("notices", ("name",), _column("name", Text))  # What the user has been told once.

embedders = Table(
    "embedders",
    metadata,
    Column("id", _ID, primary_key=True),
    _column("name", Text),
    _column("fingerprint", LargeBinary),  # Its vector for a fixed sentence, which shows a swap behind the same name.
    _column("examples", Text),  # A digest of the example prompts that it was calibrated on.
    _column("calibration", LargeBinary),
    _column("chosen_at", BigInteger),  # The latest is the one in use.
    sqlite_autoincrement=True,
)

vectors = Table(
    "vectors",
    metadata,
    Column("passage_id", _ID, ForeignKey("passages.id"), primary_key=True),
    _link("space_id", "spaces"),
    _link("embedder_id", "embedders"),
    _column("data", LargeBinary),  # Little-endian float16, of unit length.
)

jobs = _table(
    "jobs",
    _column("kind", Text),
    _column("subject", Text),
    _column("status", Text),
    _column("attempts", Integer),
    _column("input", JSON),
    _column("progress", JSON),
    _column("result", JSON),
    _column("error", Text),
    _column("created_at", BigInteger),
    _column("updated_at", BigInteger),
    Column("server", Text),  # The only one that can run it, since it reads that machine's disk.
    Column("lease", Text),  # Of the latest run, which fences off those before it.
    Index("jobs_by_status", "space_id", "status"),
)

uploads = _keyed(  # Only on a shared database: see `memory/uploads.py`.
    "uploads",
    ("scratch", "part"),
    _column("scratch", Text),
    _column("part", Integer),
    _column("name", Text),
    _column("data", LargeBinary),
    _column("created_at", BigInteger),
)

bookmarks = _keyed(
    "bookmarks",
    ("source", "sieve"),
    _column("source", LargeBinary),  # A keyed hash of the host and the log's path.
    _column("sieve", Text),  # Names the filters that it holds for. Empty if it holds for all.
    _column("stamp", Text),  # The log's, if it was read to its end.
    _column("cursor", Text),
)

followed = _keyed(
    "followed",
    ("host",),
    _column("host", Text),
    _column("is_on", Boolean),
    _column("filters", JSON),  # Those of each import.
    _column("variables", JSON),  # The environment variables that say where its logs are.
)

silences = _table("silences", _column("since", BigInteger), Column("until", BigInteger))

pins = _table(
    "pins",
    _column("path", Text),  # Of the user's own Markdown, whose text is never stored.
    _column("peer", Text),  # Its project, by a name that outlasts a merge. Empty for every project.
    UniqueConstraint("space_id", "path", "peer"),
)

vaults = _keyed("vaults", ("path",), _column("path", Text))

cards = _keyed(  # A row outlives its memory, so that a card which comes back is known. It holds only keyed hashes.
    "cards",
    ("key",),
    _column("key", Text),
    _column("place", Text),  # Of the card's path in the vault.
    _column("address", Text),  # Of the memory's, when the card was last written.
    _column("texts", JSON),  # Of each text that the memory has had, in order.
    _column("revision", Integer),  # How many of those there were when the card was last written.
    _column("remark", Text),  # The last thing that the user should know of: see `markdown/card_sync.py`.
    _column("remarked_at", BigInteger),
)

gaps = _table("gaps", _column("session", Text), _column("reason", Text), _column("time", BigInteger))

# A team's database holds many spaces, so reading one through must not mean reading them all.
for _large in (messages, files, originals, passages, versions, evidence, vectors):
    Index(f"{_large.name}_by_space", _large.c.space_id, *_large.primary_key).ddl_if("postgresql")

journal = _table(  # Notes, and a model's summaries. The rest of the journal is worked out from the sessions.
    "journal",
    _column("state", Text),  # "note", or how a summary stands: see `distil/summaries.py`.
    _column("name", Text),  # A note's day, or a summary's period.
    _column("since", BigInteger),  # When that began and ended, in the writer's time zone.
    _column("until", BigInteger),
    _column("peer", Text),  # Its project, as in `pins`. Empty for the whole journal.
    _column("task", JSON),
    _column("created_at", BigInteger),
    _column("updated_at", BigInteger),
    _column("text", Text),
    Index("journal_by_state", "space_id", "state", "name"),
)
