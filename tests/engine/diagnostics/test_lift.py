import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from betaline.engine.data.frame import Categorical
from betaline.engine.diagnostics import ranking
from betaline.engine.diagnostics.classification import Roc
from betaline.engine.diagnostics.lift import Groups, lift_of_rows
from betaline.errors import InvalidInputError

ROWS = st.lists(st.tuples(st.integers(0, 15), st.integers(1, 5), st.integers(0, 4)), min_size=1, max_size=60)


@pytest.fixture(autouse=True, scope="module")
def short_spans():
    """So that ties straddle the spans."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ranking, "_ROWS_AT_ONCE", 7)
        yield


@given(ROWS)
def test_tenths_keep_ties_together_and_end_where_the_weight_reaches_them(rows):
    rates, weights, actual = np.array(rows, dtype=float).T
    found = lift_of_rows(rates, weights, actual, are_amounts=True).tenths
    frame = pd.DataFrame({"n": 1, "weight": weights, "actual": actual, "expected": rates * weights})
    weight_above = np.array([weights[rates > rate].sum() for rate in rates])
    expected = frame.groupby(10 * weight_above // weights.sum()).sum()
    for name in expected:
        np.testing.assert_allclose(getattr(found, name), expected[name], atol=1e-12)


@given(ROWS)
def test_gini_is_the_mean_concordance_of_a_unit_of_loss_with_a_unit_of_weight(rows):
    rates, weights, actual = np.array(rows, dtype=float).T
    found = lift_of_rows(rates, weights, actual, are_amounts=True)
    if not actual.any():
        assert np.isnan(found.gini) and np.isnan(found.share_captured).all()
        return
    concordance = actual @ np.sign(rates[:, None] - rates) @ weights
    assert found.gini == pytest.approx(concordance / actual.sum() / weights.sum(), abs=1e-12)
    np.testing.assert_allclose(found.share_captured, np.cumsum(found.tenths.actual) / actual.sum())


def test_rounding_in_the_weights_moves_no_row_between_tenths():
    found = lift_of_rows(np.arange(1000.0), np.full(1000, 0.1), np.ones(1000), are_amounts=True)
    assert found.tenths.n.tolist() == [100] * 10


def test_a_curve_built_in_spans_has_scikit_learns_area():
    random = np.random.default_rng(0)
    scores = random.integers(0, 30, 200).astype(float)
    events = random.random(200) < scores / 40
    weights = random.uniform(0.1, 3, 200)
    assert Roc.of(scores, events, weights).auc == pytest.approx(roc_auc_score(events, scores, sample_weight=weights))


def groups_of(labels):
    ones = np.ones(len(labels))
    return Groups.of("g", Categorical.of(labels), ones, 2 * ones, 4 * ones)


def test_groups_add_up_under_any_spelling_and_sort_as_levels():
    groups = groups_of(["10", None, "9"]) + groups_of([9.0, "10.0", 9])
    assert groups.names == ["9", "10", None]
    assert groups.totals.n.tolist() == [3, 2, 1]
    assert groups.totals.ratio.tolist() == [0.5] * 3


def test_a_thousand_values_are_the_most_over_all_partitions():
    full = groups_of([*range(1000), None])
    assert len(full.names) == 1001
    with pytest.raises(InvalidInputError, match="more than 1,000 values"):
        full + groups_of([1000])
