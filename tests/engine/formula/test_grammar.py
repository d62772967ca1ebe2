"""The grammar is closed: it parses a text or refuses it."""

from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from betaline.engine.formula.expressions import function_names
from betaline.engine.formula.grammar import parse_formula, parse_variable
from betaline.engine.formula.row_filter import RowFilter
from betaline.engine.formula.syntax import source_of
from betaline.engine.formula.terms import expand
from betaline.engine.models.predict import predict
from betaline.errors import InvalidInputError
from tests.engine.conformance.formulas import EVENTS, rows_with_gaps
from tests.engine.support import LENIENT, as_json, assert_same_predictions, fitted, from_json, take

OTHER_TOOLS = ["factor", "relevel", "Treatment", "Q", "np.power", "np.square", "offset", "c", "seq", "as.Date", "s"]
PIECES = [
    *"ab.01+-*/:^()~,`'\" <>=!&|[]",
    *["2", "1e999", "**", "==", "<=", "%in%", " and ", " not ", '"a"', '"2024-01-31"', "TRUE", "NA", "Inf"],
    *["ref=", "df=", "knots=", "right=", "levels="],
    *(f"{name}(" for name in [*function_names(), *OTHER_TOOLS]),
]
ATOMS = ["x", "z", "g", "h", "date", "0", "2", "-1", '"a"', '"2024-01-31"', "TRUE", "NA"]
SHAPES = [
    *(f"{{}} {operator} {{}}" for operator in ["+", "/", "**", "==", "!=", "<", ">=", "&", "|"]),
    *(f"{name}({{}})" for name in ["", "!", "I", "log", "C", "impute", "is.na", "woe", "lag", "scale", "np.square"]),
    *["ifelse({}, {}, {})", "pmin({}, {})", "{} %in% c(1, 2)", '{} %in% c("a", "b")', "relevel({}, 2)"],
    *["impute({}, 0)", 'impute({}, "none")', "lump({}, 9)", "bins({}, 3)", "cut({}, c(-Inf, 2, Inf))"],
    *["ns({}, df=2)", "bs({}, knots=0.5)", 'ordinal({}, "a", "b", "c")', "poly({}, 2)"],
]
ROWS = rows_with_gaps(EVENTS, 60)


def random_expression(random, depth):
    """Well formed, but with no regard to types."""
    if depth == 0 or random.uniform() < 0.2:
        return random.choice(ATOMS[:4] if random.uniform() < 0.6 else ATOMS)
    return random.choice(SHAPES).format(*(random_expression(random, depth - 1) for _ in range(3)))


@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join) | st.text(max_size=20))
def test_any_text_is_parsed_or_refused(right):
    try:
        specification = expand(parse_formula(f"y ~ {right}"), ["a", "b"])
    except InvalidInputError as error:
        assert error.faults[0].field == "formula"
    else:
        assert len(set(specification.terms)) == len(specification.terms)
        assert [parse_variable(source_of(each)) for each in specification.variables] == specification.variables


@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join) | st.text(max_size=20))
def test_any_filter_is_parsed_or_refused(text):
    try:
        assert RowFilter.parse(text).columns
    except InvalidInputError as error:
        assert error.faults[0].field == "where"


def test_any_expression_is_refused_or_gives_a_model_that_is_stored_and_scores_alike_in_every_form():
    random = np.random.default_rng(0)
    new_rows = rows_with_gaps(EVENTS, 25, seed=1)
    models = []
    for _ in range(1200):
        text = random_expression(random, 3)
        place = random.choice(["y ~ {}", "y ~ {}", "y ~ I({})", "y ~ z + offset({})", "I({}) ~ shift", "where"])
        formula, where = ("y ~ z", text) if place == "where" else (place.format(text), None)
        with suppress(InvalidInputError):
            models.append(fitted("logistic", formula, ROWS, where=where, penalty=0.1))
    assert len(models) > 120
    for model in models:
        batch = predict(model, new_rows, LENIENT)
        assert_same_predictions(predict(from_json(as_json(model)), new_rows, LENIENT), batch)
        if not model.encoding.history:
            for at in range(0, 25, 4):
                alone = predict(model, take(new_rows, [at]), LENIENT)
                np.testing.assert_array_equal(alone.link[:, 0], batch.link[:, at], model.encoding.formula)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("!" * 5000 + "x", "nesting"),
        ("(" * 5000 + "x", "nesting"),
        (" | ".join(["x > 1"] * 200), "operators"),
        ("x > 1" + " " * 60_000, "characters"),
        ("x %in% 1:1e9", "at most 1000"),
        ("x %in% c(" + "1," * 2000 + "1)", "at most 1000"),
    ],
    ids=lambda value: value[:12],
)
def test_a_filter_has_the_limits_of_a_formula(text, said):
    with pytest.raises(InvalidInputError, match=said):
        RowFilter.parse(text)


def test_the_deepest_and_longest_term_takes_little_work():
    term = "x" + " & x" * 110
    for _ in range(30):
        term = f"impute(z > 0 | {term}, 0)" if len(term) % 3 == 0 else f"impute({term}, 0)"
    assert fitted("ols", f"y ~ {term}", ROWS).rows.used == 60
