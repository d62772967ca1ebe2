"""Whatever SQL type holds a column, the query gives the prediction that the service gives for the same values."""

import random
import sqlite3
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal

import numpy as np
import psycopg
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

from betaline.datasets.frames import scoring_frame
from betaline.engine.models.as_sql import model_as_sql
from betaline.engine.models.fit import fit
from betaline.engine.models.predict import predict
from betaline.engine.models.recipe import Method
from betaline.engine.sql.cells import number_cell
from betaline.engine.sql.query import Query
from betaline.runtime.allowance import current_allowance
from betaline.tables.batches import arrow_table
from betaline.tables.context import Context, ReadOptions
from tests.engine.support import LENIENT

WORDS = ["suv", "van", "a", "A", "it's", "Straße", "Ölfeld", "ЛЮДИ", "big car", "01", "1", "é", "NA", "true"]
ZONES = ["UTC", "Asia/Kolkata", "America/St_Johns"]


def a_float(draw):
    return draw.choice([float(draw.randint(-9, 9)), draw.random(), draw.randint(1, 99) * 10.0 ** draw.randint(-25, 25)])


def a_moment(draw):
    fraction = timedelta(microseconds=draw.choice([0, 0, 500_000, 123_456]))
    return datetime(1999, 12, 1) + timedelta(draw.randint(0, 130), draw.choice([0, draw.randint(0, 86399)])) + fraction


def a_slip(draw, word):
    """The same level as people type it, or now and then another."""
    spaces = ["", "", " ", "\t", "\u00a0", "\r\n", "\u3000"]
    word = draw.choice([str, str, str.upper, str.lower, str.title])(word).replace(" ", draw.choice(" \u00a0"))
    return draw.choice(spaces) + word + draw.choice(spaces)


# Each SQL type, with Arrow's and a way to draw a value.
TYPES = {
    "SMALLINT": (pa.int16(), lambda draw: draw.randint(-3, 3) * 100),
    "BIGINT": (pa.int64(), lambda draw: 2**53 + draw.randint(0, 9)),
    "DECIMAL(12, 4)": (
        pa.decimal128(12, 4),
        lambda draw: Decimal(draw.randint(-9, 30)) * 10 ** draw.randint(0, 5) / 10**4,
    ),
    "DOUBLE PRECISION": (pa.float64(), a_float),
    "REAL": (pa.float32(), lambda draw: float(f"{draw.random():.4f}e{draw.choice([-20, -5, 0, 0, 4, 7, 25])}")),
    "BOOLEAN": (pa.bool_(), lambda draw: draw.random() < 0.5),
    "DATE": (pa.date32(), lambda draw: a_moment(draw).date()),
    "TIMESTAMP": (pa.timestamp("us"), a_moment),
    "TIMESTAMPTZ": (pa.timestamp("us", "Europe/Paris"), lambda draw: a_moment(draw).replace(tzinfo=UTC)),
    "TEXT": (pa.string(), lambda draw: draw.choice(WORDS)),
    "CHAR(20)": (pa.string(), lambda draw: draw.choice(WORDS)),
    "TEXT COLLATE NOCASE": (pa.string(), lambda draw: draw.choice(WORDS[:5])),
}
LEVEL_TERMS = ["C(g)", "lump(g, 7)", "woe(g)", 'impute(C(g), "none")', "woe(lump(g, 7))"]
WORD_TERMS = ['I(g == "suv")', 'I(g %in% c("A", "van", "boat"))', "I(g == h)", 'lump(g, 7) + I(g != "a")']
NUMBER_TERMS = ["x", "impute(x)", "cut(x, c(-Inf, 0.3, 0.7, Inf))", "I(x <= 0.3) + I(x == 0.7)"]


def table_of(columns):
    return arrow_table(pa.table(columns), list(columns), Context("data", ReadOptions()))


def model_on(terms, columns):
    """Labels are the service's own, read from Arrow."""
    table = table_of(columns)
    data = {
        name: table.column(name).numbers() if name == "x" else np.array(table.column(name).labels().values(), object)
        for name in columns
    }
    target = np.random.default_rng(0).permutation(table.rows) % 2
    return fit(f"y ~ {terms}", data | {"y": target}, Method.of("logistic", penalty=0.01))


def load(database, kind, columns, draw):
    connection = database.connection
    if isinstance(connection, psycopg.Connection):
        kind = kind.replace("NOCASE", '"C"')
    if isinstance(connection, sqlite3.Connection):
        columns = {name: [for_sqlite(cell, draw) for cell in cells] for name, cells in columns.items()}
    else:
        connection.execute(f"SET TIME ZONE '{draw.choice(ZONES)}'")
    text = {name: [None if cell is None else str(cell) for cell in cells] for name, cells in columns.items()}
    database.load(columns if isinstance(connection, sqlite3.Connection) else text, types=dict.fromkeys(columns, kind))


def for_sqlite(cell, draw):
    """As drivers write what it has no type for."""
    if isinstance(cell, datetime) and cell.tzinfo:
        cell = cell.astimezone(timezone(timedelta(minutes=draw.choice([0, 330, -210]))))
    if isinstance(cell, datetime):
        return cell.isoformat(" ").rstrip("0") if cell.microsecond and not cell.tzinfo else cell.isoformat(" ")
    return str(cell) if isinstance(cell, date | Decimal) else cell


def assert_agrees(database, model, columns):
    prediction = predict(model, scoring_frame(table_of(columns), model, lenient=True), LENIENT)
    found = database.predictions(model_as_sql(model, ["rows"], ["row"]))
    assert_allclose(found, prediction.probabilities[1], rtol=1e-9, err_msg=f"{model.encoding.formula} {columns}")
    assert prediction.valid.mean() > 0.3


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", TYPES)
def test_levels_agree_in_a_column_of_any_type(database, kind, seed):
    draw = random.Random(f"{kind} {seed}")
    arrow_type, a_value = TYPES[kind]
    is_text = arrow_type == pa.string()
    values = [a_value(draw) for _ in range(12)]
    trained = values[:9] + ["suv", "van", "a", "A"] * is_text
    training = {name: pa.array([*draw.choices(trained, k=50), *trained, None], arrow_type) for name in "gh"}
    rows = {name: draw.choices(values + trained, k=60) for name in "gh"}
    rows = {name: [a_slip(draw, cell) if is_text else cell for cell in cells] + [None] for name, cells in rows.items()}
    load(database, kind, rows, draw)
    for terms in LEVEL_TERMS + WORD_TERMS * is_text:
        assert_agrees(database, model_on(terms, training), {name: pa.array(rows[name], arrow_type) for name in rows})


@pytest.mark.parametrize("kind", ["DECIMAL(12, 4)", "DECIMAL(3, 3)", "DOUBLE PRECISION", "REAL", "TEXT", "CHAR(20)"])
def test_numbers_agree_in_a_column_of_any_type(database, kind):
    draw = random.Random(kind)
    values = [0.3, 0.7, 0.0, *(draw.randint(-999, 999) / 1000 for _ in range(40)), None]
    is_text = "CHAR" in kind or kind == "TEXT"
    cells = [a_slip(draw, draw.choice(["{}", "{:+}", "{:e}"]).format(x)) if is_text and x else x for x in values]
    load(database, kind, {"x": cells}, draw)
    for terms in NUMBER_TERMS:
        assert_agrees(database, model_on(terms, {"x": pa.array(values)}), {"x": pa.array(values)})


def test_text_is_the_number_that_it_spells_or_null_and_never_stops_the_query(database):
    draw = random.Random(0)
    pieces = ["1", "20", "0", ".", "-", "+", "e", "E", "e-", " ", "^", "x"]
    cells = ["NA", "", "Infinity", "1e999", "1e-999", "9" * 400, "12 kg", "-.5", "5."]
    cells += ["".join(draw.choices(pieces, k=draw.randint(1, 5))) for _ in range(900)]
    database.load({"x": cells})
    query = Query(["rows"])
    found = database.predictions(query.select({"row": query.column("row"), "x": number_cell(query, "x")}))

    def spelt(cell):
        is_moderate = len(cell.strip().lower().partition("e")[2].lstrip("+-")) < 3
        try:
            return float(cell) if is_moderate and np.isfinite(float(cell)) else np.nan
        except ValueError:
            return np.nan

    assert_allclose(found, [spelt(cell) for cell in cells], rtol=1e-15)


def test_the_export_reserves_more_than_it_writes():
    sizes = {}

    class Allowance:
        def reserve(self, purpose, size):
            sizes[purpose] = max(size, sizes.get(purpose, 0))

    model = model_on("lump(g, 1)", {"g": pa.array([f"level {at % 200}" for at in range(400)])})
    token = current_allowance.set(Allowance())
    try:
        text = model_as_sql(model, ["rows"])
    finally:
        current_allowance.reset(token)
    assert sum(sizes.values()) > 8 * len(text)
