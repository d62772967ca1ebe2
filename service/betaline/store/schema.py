"""The registry's tables, as of the latest migration."""

from sqlalchemy import JSON, Column, ForeignKey, ForeignKeyConstraint, Integer, MetaData, Table, Text, UniqueConstraint

REVISION = "0001"

metadata = MetaData()

# A name's row outlives its versions, so that numbers are never reused.
models = Table(
    "models",
    metadata,
    Column("name", Text, primary_key=True),
    Column("last_version", Integer, nullable=False),
)

versions = Table(
    "versions",
    metadata,
    Column("name", Text, ForeignKey("models.name"), primary_key=True),
    Column("version", Integer, primary_key=True),
    Column("created_at", Text, nullable=False),
    Column("summary", JSON, nullable=False),
    Column("artifact_key", Text, nullable=False),
    Column("artifact_sha256", Text, nullable=False),
    Column("data_key", Text),
    Column("idempotency_key", Text),
    Column("fingerprint", Text),
    UniqueConstraint("name", "idempotency_key", name="one_version_a_key"),
)

aliases = Table(
    "aliases",
    metadata,
    Column("name", Text, primary_key=True),
    Column("alias", Text, primary_key=True),
    Column("version", Integer, nullable=False),
    ForeignKeyConstraint(["name", "version"], ["versions.name", "versions.version"]),
)

datasets = Table(
    "datasets",
    metadata,
    Column("name", Text, primary_key=True),
    Column("created_at", Text, nullable=False),
    Column("summary", JSON, nullable=False),
    Column("data_key", Text, nullable=False),
)
