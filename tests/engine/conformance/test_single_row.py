"""A few rows are screened and laid out in a way of their own. That changes no figure, warning or refusal."""

from dataclasses import replace

import numpy as np

from betaline.engine.data.named_arrays import frame_of
from betaline.engine.models.fit import fit
from betaline.engine.models.predict import PLAIN, PredictionPlan, predict
from betaline.engine.models.scoring import Scorer
from betaline.errors import InvalidInputError
from tests.engine.conformance.cases import CASES, Case, each
from tests.engine.conformance.formulas import random_terms, rows_with_gaps
from tests.engine.support import LENIENT, figures_of, take

FITS = [
    Case("ols"),
    Case("ridge", {"penalty": 0.01}),
    Case("logistic", {"penalty": 0.01}),
    Case("poisson", {"penalty": 0.01}),
    Case("softmax", {"penalty": 0.01}),
]
ODD_CELLS = {"x": [0.0, -3.0, 1e9, np.inf], "z": [0.0, 900.0], "g": ["new"], "years": [0.0, -1.0], "text": ["zzz"]}


def new_rows(case):
    """Ordinary rows, then one for each odd cell."""
    rows = rows_with_gaps(case, 24, seed=1)
    changes = [(name, cell) for name, cells in ODD_CELLS.items() for cell in cells]
    changes += [("shift", np.nan), ("years", np.nan), ("x", np.nan), ("g", None)]
    for row, (name, cell) in enumerate(changes, start=24 - len(changes)):
        rows[name] = rows[name].astype(object) if cell is None else rows[name]
        rows[name][row] = cell
    return rows


def outcome(plan, rows):
    try:
        prediction = plan.run(frame_of(rows, plan.model.needs))
    except InvalidInputError as error:
        return {"refusal": (error.code, error.detail)}
    warnings = [(each.code, each.message) for each in (*prediction.invalid.notices(), *prediction.notices)]
    return figures_of(prediction) | {"warnings": warnings}


def plans(model, options):
    """The usual plan, and one that takes any rows for a long batch."""
    as_long = Scorer(model)
    as_long.short.most_rows = 0
    return PredictionPlan(Scorer(model), options), PredictionPlan(as_long, options)


def assert_same_as_long(model, rows, options):
    short, long = (outcome(plan, rows) for plan in plans(model, options))
    np.testing.assert_equal(short, long, str(model.encoding.names))


def test_random_formulas_offsets_and_odd_cells():
    random = np.random.default_rng(0)
    tables = {case: (rows_with_gaps(case, 200), new_rows(case)) for case in FITS}
    fitted = 0
    for case in FITS * 20:
        training, sent = tables[case]
        roles = {
            role: column for role, column in [("offset", "shift"), ("exposure", "years")] if random.uniform() < 0.4
        }
        method = case.method(**{role: column for role, column in roles.items() if role in case.family.roles})
        try:
            model = fit(f"y ~ {random_terms(random)}", training, method)
        except InvalidInputError:
            continue
        fitted += 1
        assert_same_as_long(model, sent, LENIENT)
        short, long = plans(model, PLAIN if fitted % 2 else LENIENT)
        batch = predict(model, sent, LENIENT)
        for at in range(6, 24) if not model.encoding.history else ():
            alone = outcome(short, take(sent, [at]))
            np.testing.assert_equal(alone, outcome(long, take(sent, [at])), str(model.encoding.names))
            np.testing.assert_array_equal(alone.get("link", np.nan), batch.link[:, [at]])
    assert fitted >= 35


def test_terms_of_many_levels_and_their_reasons():
    random = np.random.default_rng(0)
    rows = {name: random.integers(20, size=900).astype(str) for name in "gh"}
    rows |= {name: random.normal(size=900) for name in "xzy"}
    model = fit("y ~ g * x + h + z + poly(z, 2):h", rows, FITS[0].method())
    explained = replace(LENIENT, include=["reasons", "contributions"], interval="prediction")
    short, long = (plan.run(frame_of(take(rows, slice(5)), model.needs)) for plan in plans(model, explained))
    for name in ("link", "contributions"):
        np.testing.assert_array_equal(getattr(short, name), getattr(long, name))
    np.testing.assert_equal(vars(short.reasons), vars(long.reasons))
    np.testing.assert_allclose(short.lower, long.lower, rtol=1e-12)


@each(CASES)
def test_every_predictor(case):
    assert_same_as_long(case.model, take(case.rows, slice(20)), LENIENT)
