"""Which revision a registry is at, and its upgrade. The database may hold other applications' tables too."""

from sqlalchemy import Connection, column, delete, func, inspect, select, table

from betaline.errors import UnavailableError, listing
from betaline.store.schema import REVISIONS, metadata

VERSION_TABLE = "betaline_version"

_own = table(VERSION_TABLE, column("version_num"))
_default = table("alembic_version", column("version_num"))  # where the first revision was recorded
_FIRST_TABLES = ("identity", "models", "versions", "aliases", "dataset_parts", "jobs", "audit")


def revision_of(connection: Connection) -> str | None:
    """The first revision is known by its tables, as Alembic's default one may be another application's."""
    tables = inspect(connection)
    if tables.has_table(VERSION_TABLE):
        return connection.execute(select(_own)).scalar()
    return REVISIONS[0] if all(map(tables.has_table, _FIRST_TABLES)) else None


def upgrade(connection: Connection) -> None:
    """The connection holds the write lock, so of servers that start together only the first finds work to do."""
    from alembic import command, config

    settings = config.Config(attributes={"connection": connection})
    settings.set_main_option("script_location", "betaline.store:migrations")
    revision = revision_of(connection)
    if revision is None:
        _require_free_names(connection)
    elif revision == REVISIONS[0]:
        _leave_default_table(connection)
        command.stamp(settings, revision)
    command.upgrade(settings, "head")


def _require_free_names(connection: Connection) -> None:
    # The inspector's default schema is the connection's, and a transaction may have its own.
    schema = connection.scalar(select(func.current_schema())) if connection.dialect.name == "postgresql" else None
    if taken := sorted(metadata.tables.keys() & inspect(connection).get_table_names(schema)):
        detail = (
            f"The database has tables named {listing(taken)} that are not Betaline's. Give Betaline a database of its "
            "own, or a schema: create one, and end BETALINE_DATABASE_URL with ?options=-csearch_path=SCHEMA."
        )
        raise UnavailableError("store_unavailable", detail)


def _leave_default_table(connection: Connection) -> None:
    """It is dropped only if it held our revision and nothing else."""
    if not inspect(connection).has_table(_default.name):
        return
    was_ours = connection.execute(delete(_default).where(_default.c.version_num == REVISIONS[0])).rowcount
    if was_ours and connection.execute(select(_default)).first() is None:
        connection.exec_driver_sql(f"DROP TABLE {_default.name}")
