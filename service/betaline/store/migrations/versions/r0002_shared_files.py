"""Models may share a dataset's files, which the release of revision 0001 would delete, so it must not start.

That release kept its revision in Alembic's default table, which in a shared database is another application's to use.
"""

from alembic import op
from sqlalchemy import Column, String, column, inspect, table

from betaline.store.schema import GUARD_ID

revision = "0002"
down_revision = "0001"

_default = table("alembic_version", column("version_num"))


def upgrade() -> None:
    # The older release expects one identity. So it stops even where another application has a revision named 0001.
    op.bulk_insert(table("identity", column("id"), column("marked")), [{"id": GUARD_ID, "marked": True}])
    connection = op.get_bind()
    if connection.dialect.name == "sqlite" and not inspect(connection).has_table(_default.name):
        _tell_the_older_release()


def _tell_the_older_release() -> None:
    """The file is ours alone, so the default table can stay, and make that release say "upgrade Betaline"."""
    op.create_table(_default.name, Column("version_num", String(32), primary_key=True))
    op.bulk_insert(_default, [{"version_num": revision}])
