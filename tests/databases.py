"""The three databases that an exported query must run on, behind one way to load a table and to query it."""

import sqlite3
from contextlib import closing, contextmanager

import duckdb
import numpy as np
import psycopg
import pytest

_TYPES = {bool: "BOOLEAN", int: "INTEGER", float: "DOUBLE PRECISION", str: "TEXT"}


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


class Database:
    def __init__(self, connection, placeholder):
        self.connection = connection
        self.placeholder = placeholder

    def load(self, columns, table="rows", types=None):
        """NaN and None become NULL. The column `row` numbers the rows."""
        cells = {
            name: [None if cell != cell else cell for cell in np.array(values, dtype=object).tolist()]
            for name, values in columns.items()
        }
        cells["row"] = list(range(len(next(iter(cells.values())))))
        kinds = {
            name: _TYPES[type(next(cell for cell in values if cell is not None))] for name, values in cells.items()
        }
        declared = ", ".join(f"{quoted(name)} {kind}" for name, kind in (kinds | (types or {})).items())
        self.connection.execute(f"DROP TABLE IF EXISTS {quoted(table)}")
        self.connection.execute(f"CREATE TABLE {quoted(table)} ({declared})")
        rows = ", ".join([f"({', '.join([self.placeholder] * len(cells))})"] * len(cells["row"]))
        flat = [cell for row in zip(*cells.values(), strict=True) for cell in row]
        self.connection.execute(f"INSERT INTO {quoted(table)} VALUES {rows}", flat)

    @contextmanager
    def planning_quickly(self):
        """DuckDB's search for common subexpressions is quadratic, and takes ten seconds over a thousand inputs."""
        is_duckdb = isinstance(self.connection, duckdb.DuckDBPyConnection)
        if is_duckdb:
            self.connection.execute("SET disabled_optimizers = 'common_subexpressions'")
        try:
            yield
        finally:
            if is_duckdb:
                self.connection.execute("RESET disabled_optimizers")

    def predictions(self, query):
        """Of a query that selects `row` too. NULL becomes NaN, and NaN itself must not occur."""
        values = [value for _, value in sorted(self.connection.execute(query).fetchall())]
        assert all(value is None or (type(value) is float and np.isfinite(value)) for value in values)
        return np.array(values, dtype=float)


@pytest.fixture(scope="session", params=["sqlite", "duckdb", pytest.param("postgres", marks=pytest.mark.servers)])
def database(request):
    if request.param == "postgres":
        connection = psycopg.connect(request.getfixturevalue("postgres").new_database(), autocommit=True)
    elif request.param == "duckdb":
        connection = duckdb.connect(config={"threads": 1, "enable_external_access": False})
    else:
        connection = sqlite3.connect(":memory:")
    with closing(connection):
        yield Database(connection, "%s" if request.param == "postgres" else "?")
