"""A model may record what it serves, in two new tables.

Besides, a dataset's part may be several files, and a model's kept rows may have been cut down to what it used. The
release of revision 0002 would misread such files, so it must not start.
"""

from alembic import op
from sqlalchemy import JSON, BigInteger, Boolean, Column, Double, Text

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    key = Text().with_variant(Text(collation="C"), "postgresql")
    op.create_table(
        "recordings",
        Column("name", key, primary_key=True),
        Column("id", Text, nullable=False),
        Column("enabled", Boolean, nullable=False),
        Column("days", Double, nullable=False),
        Column("id_column", JSON),
        Column("batches", BigInteger, nullable=False),
        Column("erasures", BigInteger, nullable=False),
        Column("erased", JSON, nullable=False),
        Column("lost", JSON, nullable=False),
    )
    op.create_table(
        "served_files",
        Column("name", key, primary_key=True),
        Column("data_key", key, primary_key=True),
        Column("kind", Text, nullable=False),
        Column("number", BigInteger, nullable=False),
        Column("summary", JSON, nullable=False),
    )
