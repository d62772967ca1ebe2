"""No table changes. Models may share a dataset's files, which an older release would delete, so it must not start."""

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    """Alembic records the revision, which is all that is needed."""
