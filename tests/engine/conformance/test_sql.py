"""Every transform, link and family, written as SQL, predicts what the engine does, and is NULL where that refuses."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose

from betaline.engine.data.frame import Frame
from betaline.engine.formula.grammar import parse_variable
from betaline.engine.formula.transforms import transforms
from betaline.engine.formula.variables import bind
from betaline.engine.glm.links import links
from betaline.engine.models.as_sql import model_as_sql
from betaline.engine.models.fit import fit
from betaline.engine.models.predict import predict
from betaline.engine.models.reasons import score_coefficients
from betaline.engine.models.recipe import Method
from betaline.engine.sql.cells import number_cell
from betaline.engine.sql.literals import INFINITY
from betaline.engine.sql.query import Query
from betaline.errors import InvalidInputError
from tests.engine.conformance.cases import CASES, Case, each
from tests.engine.conformance.formulas import example_of, random_terms, rows_with_gaps
from tests.engine.support import LENIENT

RIDGE = Case("logistic", {"penalty": 0.01})
ROWS = rows_with_gaps(RIDGE, 240)
ODD_CELLS = {
    "x": [0.0, -1.0, -3.5, 1.0, 3.0, 5.0, 6.0, 7.0, 1000.0, 1e9, 1e200, 1e-200],
    "z": [0.0, 1.0, 900.0, -900.0, -705.0],
    "g": ["new", "it's"],
    "h": ["new"],
    "copies": [4.0],
    "years": [0.0, -1.0],
    "shift": [800.0],
}
TERMS = [name for name, transform in transforms().items() if transform.tags.can_be_term]
VARIANTS = [
    "z + (1 | g/h) + (1 | bins(x, 4):copies) + (1 | site)",
    'impute(g, "unknown") + impute(z, 0)',
    'C(impute(lump(h, 60)), ref="other"):x',
    'impute(C(copies), "none")',
    "woe(bins(x, 4)) + woe(lump(h, 60)) + woe(cut(z, c(-2, 0, 2)))",
    'cut(x, c(1, 5, 10), labels=c("low", "high"), include.lowest=TRUE) + cut(z, c(-Inf, 0, 1, 2), right=FALSE)',
    "cut(log10(x), c(0, 0.5, 3)) + log(x, 3)",
    "ns(impute(x), df=3) * g + bs(z, knots=c(0, 1), degree=2)",
    "bins(log(x), 3) + impute(sqrt(z + 2))",
    "ifelse(is_missing(x), 0, log(x)) + ifelse(z > 1.9, NA, z)",
    'ifelse(z > 0, impute(log(x)), ordinal(g, "a", "b", "c"))',
    "I(impute(x) > 5 | z > 0) + I(is_missing(g) | g == h)",
    'I(date >= "2024-01-31") + I("2023-06-01 12:30" < date) + I(copies %in% c(1, 3)) + I(x == z)',
    'C(g, levels=c("c", "b", "a")):h:poly(z, 2) + offset(log(x))',
    "pmax(log(x), 0) + I(1 / (1 + exp(z))) + center(x * 0 + 3)",
]


@cache
def new_rows():
    rows = rows_with_gaps(RIDGE, 120, seed=1)
    changes = [(name, cell) for name, cells in ODD_CELLS.items() for cell in cells]
    for row, (name, cell) in enumerate(changes * 2, start=120 - 2 * len(changes)):
        rows[name][row] = cell
    rows["date"][:3] = ["2024-01-31", "2023-06-01T12:30:00", "2023-06-01 12:30:00.5"]
    return rows


@pytest.fixture(scope="module")
def loaded(database):
    database.load(new_rows(), "new rows")
    return database


def assert_agrees(database, model):
    prediction = predict(model, new_rows(), LENIENT)
    expected = prediction.values if model.classes is None else prediction.probabilities[model.classes.positive]
    found = database.predictions(model_as_sql(model, ["new rows"], ["row"]))
    assert_allclose(found, expected, rtol=1e-9, atol=1e-12, err_msg=model.encoding.formula)
    return prediction.valid


@cache
def model_of(terms):
    return fit(f"y ~ {terms}", ROWS, (Case("ols") if "(1 |" in terms else RIDGE).method())


@pytest.mark.parametrize("name", TERMS)
def test_each_transform_agrees_or_names_its_obstacle(loaded, name):
    model = model_of(example_of(name))
    if obstacle := transforms()[name].tags.sql_obstacle:
        with pytest.raises(InvalidInputError, match=obstacle):
            model_as_sql(model, ["rows"])
    else:
        assert assert_agrees(loaded, model).mean() > 0.7


@pytest.mark.parametrize("terms", VARIANTS)
def test_arguments_and_nested_calls_agree(loaded, terms):
    assert assert_agrees(loaded, model_of(terms)).mean() > 0.5


@each(CASES)
def test_each_family_with_one_linear_predictor_agrees(loaded, case):
    if score_coefficients(case.model) is None or case.model.predictor.glm is None:
        with pytest.raises(InvalidInputError, match="one linear predictor"):
            model_as_sql(case.model, ["rows"])
    else:
        assert_agrees(loaded, case.model)


@pytest.mark.parametrize("family", ["lda", "softmax", "logistic"])
def test_two_classes_give_the_probability_of_the_event(loaded, family):
    event = {"positive_class": 0} if family == "logistic" else {}
    assert_agrees(loaded, fit("y ~ x + g", ROWS, Method.of(family, **event)))


def test_exposures_and_offsets_count(loaded):
    assert not assert_agrees(loaded, fit("y ~ x", ROWS, Method.of("poisson", exposure="years", offset="shift"))).all()


def test_a_coefficient_too_small_to_multiply_by_raises_no_error(loaded):
    model = model_of("x + z")
    predictor = replace(model.predictor, coefficients=np.array([[0.5, 1e-200, 0.0]]))
    assert_agrees(loaded, replace(model, estimate=replace(model.estimate, predictor=predictor)))


@pytest.mark.parametrize("link", links().values(), ids=links())
def test_each_link_keeps_its_digits_far_into_the_tails(database, link):
    sizes = np.concatenate([[0, 1e-200, 1e-20, 700, 709, 710, 750, 1e9, 1e300], np.geomspace(1e-3, 60, 150)])
    eta = np.concatenate([sizes, -sizes, [np.nan]])
    database.load({"eta": eta})
    query = Query(["rows"])
    mean = query.double(link.inverse_in_sql(query, number_cell(query, "eta")))
    with np.errstate(all="ignore"):
        expected = link.inverse(eta)
    found = database.predictions(query.select({"row": query.column("row"), "mean": mean}))
    assert_allclose(found, np.where(np.isfinite(expected), expected, np.nan), rtol=1e-11, atol=1e-300)


@pytest.mark.parametrize("seed", range(4))
def test_random_formulas_agree(loaded, seed):
    random = np.random.default_rng(seed)
    compared = 0
    for _ in range(15):
        try:
            model = model_of(random_terms(random))
            model_as_sql(model, ["rows"])
        except InvalidInputError:
            continue
        assert_agrees(loaded, model)
        compared += 1
    assert compared >= 5


def random_arithmetic(random, depth):
    if depth == 0 or random.uniform() < 0.1:
        return random.choice(["x", "z", "x", "z", "0", "1", "2", "3", "0.5", "(-1)"])
    left, right = (random_arithmetic(random, depth - 1) for _ in range(2))
    binary = [f"({left} {operator} {right})" for operator in "+-*/^"] + [
        f"pmin({left}, {right})",
        f"pmax({left}, {right})",
    ]
    unary = [f"{function}({left})" for function in ("log", "exp", "sqrt", "abs", "log1p", "log2")]
    return random.choice(binary + unary)


@pytest.mark.parametrize("seed", range(4))
def test_random_arithmetic_agrees_through_zeros_infinities_and_overflow(database, seed):
    """No fit could take these rows, so the expressions are evaluated by themselves."""
    values = [0.0, 1.0, -1.0, 2.0, -3.0, 0.3, -2.5, 900.0, -900.0, 1e200, -1e-200]
    x, z = (grid.ravel() for grid in np.meshgrid(values, values))
    database.load({"x": x, "z": z})
    random = np.random.default_rng(seed)
    for _ in range(25):
        source = f"I(x * 0 + {random_arithmetic(random, 3)})"
        try:
            transform = bind(parse_variable(source), {}, {})
        except InvalidInputError:  # a function of constants alone
            continue
        query = Query(["rows"])
        found = database.predictions(query.select({"row": query.column("row"), "value": transform.sql(query)}))
        frame = Frame(len(x), {"x": x, "z": z})
        comparable = ~_is_beyond_sql(transform, frame)
        expected = np.clip(transform.evaluate(frame), -INFINITY, INFINITY)
        assert_allclose(found[comparable], expected[comparable], rtol=1e-9, atol=1e-12, err_msg=source)


def _is_beyond_sql(transform, frame):
    """Rows that divide by −0, which SQL does not tell from 0, or have NaN in a power, which numpy may let pass."""
    rows = np.zeros(frame.rows, dtype=bool)
    for node in transform.nodes():
        if node.operands and node.call.function in "/^":
            left, right = (operand.evaluate(frame) for operand in node.operands)
            zero = right if node.call.function == "/" else left
            rows |= np.isnan(left) | np.isnan(right) | ((zero == 0) & np.signbit(zero))
    return rows
