"""Models, versions, aliases, datasets, jobs and the audit trail."""

from uuid import uuid4

from alembic import op
from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    ForeignKeyConstraint,
    Integer,
    Text,
    UniqueConstraint,
)

revision = "0001"
down_revision = None


def upgrade() -> None:
    key = Text().with_variant(Text(collation="C"), "postgresql")
    identity = op.create_table(
        "identity", Column("id", key, primary_key=True), Column("marked", Boolean, nullable=False)
    )
    op.bulk_insert(identity, [{"id": uuid4().hex[:12], "marked": False}])
    op.create_table("models", Column("name", key, primary_key=True), Column("last_version", Integer, nullable=False))
    op.create_table(
        "versions",
        Column("name", key, ForeignKey("models.name"), primary_key=True),
        Column("version", Integer, primary_key=True),
        Column("created_at", Text, nullable=False),
        Column("summary", JSON, nullable=False),
        Column("artifact_key", Text, nullable=False),
        Column("artifact_sha256", Text, nullable=False),
        Column("data_key", Text),
        Column("idempotency_key", key),
        Column("fingerprint", Text),
        UniqueConstraint("name", "idempotency_key", name="one_version_a_key"),
    )
    op.create_table(
        "aliases",
        Column("name", key, primary_key=True),
        Column("alias", key, primary_key=True),
        Column("version", Integer, nullable=False),
        ForeignKeyConstraint(["name", "version"], ["versions.name", "versions.version"]),
    )
    op.create_table(
        "dataset_parts",
        Column("name", key, primary_key=True),
        Column("number", Integer, primary_key=True),
        Column("created_at", Text, nullable=False),
        Column("summary", JSON, nullable=False),
        Column("data_key", Text, nullable=False),
    )
    op.create_table(
        "jobs",
        Column("id", key, primary_key=True),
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
    op.create_table(
        "audit",
        Column("id", BigInteger, primary_key=True, autoincrement=False),
        Column("at", Text, nullable=False),
        Column("action", Text, nullable=False),
        Column("name", key, nullable=False),
        Column("detail", JSON, nullable=False),
        Column("actor", Text),
        Column("request_id", Text),
    )
