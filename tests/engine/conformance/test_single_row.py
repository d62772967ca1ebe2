"""The single-row form gives the batch's bits or declines, and it does not decline ordinary rows."""

from dataclasses import replace

import numpy as np

from betaline.engine.models.fit import fit
from betaline.engine.models.predict import predict
from betaline.engine.models.single_row import RowScorer
from betaline.errors import InvalidInputError
from tests.engine.conformance.cases import CASES, Case, each
from tests.engine.conformance.formulas import random_terms, rows_with_gaps
from tests.engine.support import LENIENT, notices, records, take

# A ridge keeps dependent columns and separation, which would leave no single-row form, from most of the fits.
FITS = [
    Case("ols"),
    Case("ridge", {"penalty": 0.01}),
    Case("logistic", {"penalty": 0.01}),
    Case("poisson", {"penalty": 0.01}),
    Case("softmax", {"penalty": 0.01}),
]
MISSING_CODES = {"x": 5.0, "z": -1.0, "g": "c", "text": "red", "shift": 0.0}
ODD_CELLS = {"x": [0.0, -3.0, 1e9, np.inf], "z": [0.0, 900.0], "g": ["new"], "years": [0.0, -1.0], "text": ["zzz"]}


def new_rows(case):
    """Ordinary rows, then one for each code that may mean missing, and one for each odd cell."""
    rows = rows_with_gaps(case, 70, seed=1)
    changes = [*MISSING_CODES.items(), *((name, cell) for name, cells in ODD_CELLS.items() for cell in cells)]
    for row, (name, cell) in enumerate(changes, start=70 - len(changes)):
        rows[name][row] = cell
    return rows


def blanked(rows):
    """As a reader of tables hands them on, given the codes."""
    rows = take(rows, np.arange(70))
    for name, code in MISSING_CODES.items():
        rows[name][rows[name] == code] = None
    return rows


def rows_taken(model, sent, read):
    """How many of the rows the single-row form scores. Each of them must be plainly in order in the batch."""
    scorer = RowScorer.of(model)
    scores = [scorer and scorer.scores([row]) for row in records(sent)]
    taken = [at for at, score in enumerate(scores) if score is not None]
    if taken:
        batch = predict(model, take(read, taken))
        assert notices(batch) == [], model.encoding.names
        assert np.hstack([scores[at] for at in taken]).tolist() == batch.link.tolist(), model.encoding.names
        assert scorer.scores(records(take(sent, taken))).tolist() == batch.link.tolist()
    return len(taken)


def test_random_formulas_offsets_and_missing_codes():
    random = np.random.default_rng(0)
    tables = {case: (rows_with_gaps(case, 200), new_rows(case)) for case in FITS}
    taken = []
    for case in FITS * 30:
        training, sent = tables[case]
        roles = {
            role: column for role, column in [("offset", "shift"), ("exposure", "years")] if random.uniform() < 0.4
        }
        method = case.method(**{role: column for role, column in roles.items() if role in case.family.roles})
        if random.uniform() < 0.4:
            method = replace(method, na_values=("5", "-1.0", "c", "red", "0"))
        try:
            model = fit(f"y ~ {random_terms(random)}", training, method)
        except InvalidInputError:
            continue
        taken.append(rows_taken(model, sent, blanked(sent) if method.na_values else sent))
    assert len(taken) >= 50
    assert np.mean(np.array(taken) >= 15) > 0.6


@each(CASES)
def test_every_linear_predictor_has_a_single_row_form(case):
    model, rows = case.model, take(case.rows, slice(20))
    assert predict(model, rows, LENIENT).valid.all()
    assert rows_taken(model, rows, rows) == (20 if model.predictor.adds_in_order else 0)
