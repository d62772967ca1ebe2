import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import roc_auc_score

from betaline.engine.data.frame import Categorical
from betaline.engine.data.named_arrays import frame_of
from betaline.engine.diagnostics.screening import LevelSummary, NumberSummary, Outcomes, Screening
from betaline.engine.numerics.histogram import Histogram
from tests.engine.support import fitted


def screener(rows, family="logistic", **fields):
    null = fitted(family, "y ~ 1", rows, **fields)
    outcomes = Outcomes.of(null, frame_of(rows, null.recipe.needs))
    screening = Screening(null, Screening.moments_of(outcomes))

    def screen(values, name="x"):
        if values.dtype.kind in "if":
            return screening.column(name, NumberSummary.of(values.astype(float), outcomes))
        return screening.column(name, LevelSummary.of(Categorical.of(values.tolist()), outcomes))

    return screen


def events(random, score):
    return (random.logistic(size=len(score)) < score).astype(int)


@pytest.mark.parametrize("kind", ["spread", "offset", "whole", "few"])
def test_a_histogram_does_not_depend_on_the_order_or_the_partitions(kind):
    random = np.random.default_rng(0)
    z = random.normal(size=40_000)
    values = {"spread": z**3, "offset": 1e9 + z, "whole": np.round(30 * z), "few": np.round(z, 1)}[kind]
    values[::50] = np.nan
    amounts = random.integers(1, 5, (2, len(z))).astype(float)
    parts = [Histogram.of(values[rows], amounts[:, rows]) for rows in np.split(np.argsort(values), [10, 9000])]
    lows, sums, missing = Histogram.of(values, amounts).in_order()
    for found, expected in zip((parts[0] + parts[1] + parts[2]).in_order(), (lows, sums, missing), strict=True):
        assert_array_equal(found, expected)
    present = ~np.isnan(values)
    assert_array_equal(sums[0], np.bincount(np.searchsorted(lows, values[present], "right") - 1, amounts[0, present]))
    assert_array_equal(missing, amounts[:, ::50].sum(axis=1))


def test_the_figures_of_large_levels_are_the_textbook_ones_less_their_chance_part():
    random = np.random.default_rng(0)
    codes = random.integers(4, size=20_000)
    y = events(random, codes / 2 - 2)
    found = screener({"y": y})(np.array(["a", "b", "c", None])[codes])
    p, q = np.bincount(codes, y) / y.sum(), np.bincount(codes, 1 - y) / (1 - y).sum()
    assert found.information_value == pytest.approx((p - q) @ np.log(p / q) - 3 / y.sum() - 3 / (1 - y).sum())
    assert found.gini == pytest.approx(2 * roc_auc_score(y, codes) - 1, abs=0.001)
    assert (found.levels, found.missing_share, found.term) == (3, np.mean(codes == 3), "woe(x)")


@pytest.mark.parametrize("levels", [10, 100, 600])
@pytest.mark.parametrize("case", ["even", "rare", "weighted", "rate"])
def test_noise_scores_about_zero_however_many_levels_it_has(levels, case):
    random = np.random.default_rng(levels)
    sizes = random.lognormal(size=5000)
    y = random.poisson(sizes / 5) if case == "rate" else events(random, np.full(5000, -3 * (case == "rare")))
    fields = {"weighted": {"weights": "w"}, "rate": {"family": "poisson", "exposure": "w"}}.get(case, {})
    screen = screener({"y": y, "w": sizes}, **fields)
    found = [screen(random.integers(levels, size=5000).astype(str)) for _ in range(12)]
    assert np.median([each.information_value for each in found]) < 0.03
    assert not any(each.reason for each in found)


def test_each_shape_of_number_gets_its_term():
    random = np.random.default_rng(0)
    x, u = random.normal(size=(2, 8000))
    arrears = random.integers(1, 9, 8000) * (random.random(8000) < 0.03)
    screen = screener({"y": events(random, x + u**2 / 2 + 1.5 * (arrears > 0) - 2)})
    assert [screen(each).term for each in (x, u, arrears, np.sign(arrears))] == [
        "woe(monotone(x))",
        "woe(bins(x, 10))",
        "woe(cut(x, c(-Inf, 1.0, Inf), right=FALSE))",
        "woe(x)",
    ]
    assert screen(arrears).information_value > 0.02


@pytest.mark.parametrize("intercept", [0, -4])
def test_leaks_and_identifiers_are_set_aside_but_a_strong_input_is_not(intercept):
    random = np.random.default_rng(0)
    x, other = random.normal(size=(2, 4000))
    y = events(random, 2.5 * x + 1.5 * intercept)
    screen = screener({"y": y})
    leaks = [y, y + other / 100, np.where(y, "closed", "open"), np.where(y, other, np.nan), y * (other > -0.7) * x**2]
    assert [screen(each).reason for each in leaks] == ["leak"] * 5
    assert screen(x).reason is None
    assert_allclose(screen(x).gini, 2 * roc_auc_score(y, x) - 1, atol=0.01)
    scattered = random.choice(10**7, 4000, replace=False)
    identifiers = [screen(random.permutation(4000)), screen(scattered, "loan_no"), screen(scattered.astype(str))]
    assert [each.reason for each in identifiers] == ["identifier"] * 3
    assert [screen(scattered, "paid").reason, screen(np.ones(4000)).reason] == [None, "constant"]


@pytest.mark.parametrize("rate", [0.02, 0.3, 1.5])
def test_a_cost_gives_its_count_away_at_any_rate(rate):
    random = np.random.default_rng(0)
    x, years = random.normal(size=4000), random.uniform(0.2, 1, 4000)
    y = random.poisson(rate * years * np.exp(0.7 * x))
    screen = screener({"y": y, "years": years}, "poisson", exposure="years")
    cost = y * random.gamma(2, 500, 4000)
    leaks = [cost, np.where(y, cost, np.nan), np.where(y, "settled", "none")]
    assert [screen(each).reason for each in leaks] == ["leak"] * 3
    assert [screen(each).reason for each in (x, random.integers(300, size=4000).astype(str))] == [None, None]
