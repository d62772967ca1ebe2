"""Alembic's entry point. The store hands it a connection that already holds the write lock."""

from alembic import context

from betaline.store.revisions import VERSION_TABLE

context.configure(connection=context.config.attributes["connection"], version_table=VERSION_TABLE)
context.run_migrations()
