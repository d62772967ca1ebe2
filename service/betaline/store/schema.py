"""The registry's tables, as of the latest migration."""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Dialect,
    Double,
    ForeignKey,
    ForeignKeyConstraint,
    Integer,
    MetaData,
    Table,
    Text,
    TypeDecorator,
    UniqueConstraint,
)

REVISIONS = ("0001", "0002", "0003")
READABLE_AS_THEY_ARE = ("0001", "0002", "0003")  # only writing needs an upgrade
GUARD_ID = "needs revision 0002"  # a second identity, on which a release that knows only revision 0001 fails to start


class Key(TypeDecorator[str]):
    """Text to look rows up by. It sorts by code point in both databases."""

    impl = Text().with_variant(Text(collation="C"), "postgresql")
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return value and value.replace("\0", "\ufffd")  # PostgreSQL refuses NUL, and no name holds either


metadata = MetaData()

# `marked` says that the files' home has been given a marker with this id. The only other row is that of GUARD_ID.
identity = Table("identity", metadata, Column("id", Key, primary_key=True), Column("marked", Boolean, nullable=False))

# A name's row outlives its versions, so that numbers are never reused.
models = Table(
    "models",
    metadata,
    Column("name", Key, primary_key=True),
    Column("last_version", Integer, nullable=False),
)

versions = Table(
    "versions",
    metadata,
    Column("name", Key, ForeignKey("models.name"), primary_key=True),
    Column("version", Integer, primary_key=True),
    Column("created_at", Text, nullable=False),
    Column("summary", JSON, nullable=False),
    Column("artifact_key", Text, nullable=False),
    Column("artifact_sha256", Text, nullable=False),
    Column("data_key", Text),
    Column("idempotency_key", Key),
    Column("fingerprint", Text),
    UniqueConstraint("name", "idempotency_key", name="one_version_a_key"),
)

aliases = Table(
    "aliases",
    metadata,
    Column("name", Key, primary_key=True),
    Column("alias", Key, primary_key=True),
    Column("version", Integer, nullable=False),
    ForeignKeyConstraint(["name", "version"], ["versions.name", "versions.version"]),
)

# A dataset is the parts that share its name, in the order of their numbers.
parts = Table(
    "dataset_parts",
    metadata,
    Column("name", Key, primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("created_at", Text, nullable=False),
    Column("summary", JSON, nullable=False),
    Column("data_key", Text, nullable=False),
)

# `expires` is in seconds since 1970: when an unfinished job counts as lost, or a finished one is forgotten.
jobs = Table(
    "jobs",
    metadata,
    Column("id", Key, primary_key=True),
    Column("kind", Text, nullable=False),
    Column("state", Text, nullable=False),
    Column("progress", Double, nullable=False),
    Column("created_at", Text, nullable=False),
    Column("finished_at", Text),
    Column("expires", Double, nullable=False),
    Column("outcome", JSON, nullable=False),
    Column("table_key", Text),
    Column("page_key", Text),
)

audit = Table(
    "audit",
    metadata,
    Column("id", BigInteger, primary_key=True, autoincrement=False),
    Column("at", Text, nullable=False),
    Column("action", Text, nullable=False),
    Column("name", Key, nullable=False),
    Column("detail", JSON, nullable=False),
    Column("actor", Text),
    Column("request_id", Text),
)

# The two tables of what was served came with revision 0003. `id_column` is JSON, which can hold any name.
recordings = Table(
    "recordings",
    metadata,
    Column("name", Key, primary_key=True),
    Column("id", Text, nullable=False),
    Column("enabled", Boolean, nullable=False),
    Column("days", Double, nullable=False),
    Column("id_column", JSON),
    Column("batches", BigInteger, nullable=False),
    Column("erasures", BigInteger, nullable=False),
    Column("erased", JSON, nullable=False),
    Column("lost", JSON, nullable=False),
)

served_files = Table(
    "served_files",
    metadata,
    Column("name", Key, primary_key=True),
    Column("data_key", Key, primary_key=True),
    Column("kind", Text, nullable=False),
    Column("number", BigInteger, nullable=False),
    Column("summary", JSON, nullable=False),
)

FILE_COLUMNS = (versions.c.artifact_key, versions.c.data_key, parts.c.data_key, jobs.c.table_key, jobs.c.page_key)
