"""Models, versions, aliases and datasets."""

from alembic import op
from sqlalchemy import JSON, Column, ForeignKey, ForeignKeyConstraint, Integer, Text, UniqueConstraint

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table("models", Column("name", Text, primary_key=True), Column("last_version", Integer, nullable=False))
    op.create_table(
        "versions",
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
    op.create_table(
        "aliases",
        Column("name", Text, primary_key=True),
        Column("alias", Text, primary_key=True),
        Column("version", Integer, nullable=False),
        ForeignKeyConstraint(["name", "version"], ["versions.name", "versions.version"]),
    )
    op.create_table(
        "datasets",
        Column("name", Text, primary_key=True),
        Column("created_at", Text, nullable=False),
        Column("summary", JSON, nullable=False),
        Column("data_key", Text, nullable=False),
    )
