from dataclasses import astuple

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import mean_poisson_deviance

from betaline.engine.data.frame import ColumnNeeds
from betaline.engine.data.named_arrays import frame_of
from betaline.engine.diagnostics.comparison import better_model, compare, compare_rows
from betaline.engine.models.fit import fit
from betaline.engine.models.predict import predict
from betaline.engine.models.recipe import Method
from tests.support import mixed_data


def arrays(frame):
    return {name: frame[name].to_numpy() for name in frame}


def fitted(family, formula, data=None, **options):
    return fit(formula, arrays(mixed_data() if data is None else data), Method.of(family, **options))


def compared(champion, challenger, data, rows=None):
    """By name, the differences; in partitions of so many `rows`."""

    def frames(part):
        for model in (champion, challenger):
            needs: ColumnNeeds = model.needs
            model.recipe.add_target(needs, labelled=model.classes is not None)
            yield frame_of(arrays(part), needs)

    rows = rows or len(data)
    parts = (compare_rows(champion, challenger, list(frames(data[at : at + rows]))) for at in range(0, len(data), rows))
    return {difference.name: difference for difference in compare(champion, challenger, parts, len(data)).differences}


def pairwise_delong(events, first, second):
    """The paper's own sums over all pairs."""
    wins = [(np.sign(scores[events][:, None] - scores[~events]) + 1) / 2 for scores in (first, second)]
    gaps = wins[1] - wins[0]
    return gaps.mean(), np.sqrt(sum(gaps.mean(axis).var(ddof=1) / gaps.shape[1 - axis] for axis in (0, 1)))


def log_odds(model, data):
    return predict(model, arrays(data)).link[0]


@pytest.mark.parametrize("rows", [None, 37])
def test_delong_agrees_with_its_definition_over_all_pairs_with_ties(rows):
    champion = fitted("logistic", "event ~ g")
    challenger = fitted("logistic", "event ~ g + a")
    data = mixed_data(seed=1).round({"a": 0})
    found = compared(champion, challenger, data, rows)["auc"]
    estimate, error = pairwise_delong(data.event.to_numpy() == 1, log_odds(champion, data), log_odds(challenger, data))
    assert (found.estimate, found.std_error) == pytest.approx((estimate, error), rel=1e-10)
    assert found.p_value == pytest.approx(2 * stats.norm.sf(abs(estimate) / error))
    assert better_model(found, 0.95) == "challenger"


def test_delong_does_not_overflow_on_many_rows():
    """Copies of the rows leave every placement as it was."""
    champion = fitted("logistic", "event ~ a")
    challenger = fitted("logistic", "event ~ a + b")
    data = mixed_data(2000, seed=1)
    few = compared(champion, challenger, data)["auc"]
    many = compared(champion, challenger, pd.concat([data] * 100))["auc"]
    assert many.estimate == pytest.approx(few.estimate, rel=1e-10)
    assert many.std_error == pytest.approx(few.std_error / 10, rel=1e-3)


def test_the_challengers_own_event_has_no_say():
    champion = fitted("logistic", "event ~ a")
    found, expected = (
        compared(champion, fitted("logistic", "event ~ a + b", positive_class=event), mixed_data(seed=1))
        for event in (0, 1)
    )
    for name in expected:
        assert astuple(found[name])[1:] == pytest.approx(astuple(expected[name])[1:], rel=1e-6)


def test_deviances_get_the_paired_t_under_the_champions_distribution():
    champion = fitted("poisson", "count ~ a", exposure="years")
    challenger = fitted("ols", "count ~ years")
    data = mixed_data(seed=1)
    means = [predict(model, arrays(data)).values for model in (challenger, champion)]
    deviances = [[mean_poisson_deviance([y], [mean]) for y, mean in zip(data["count"], own)] for own in means]  # noqa: B905
    expected = stats.ttest_rel(*deviances)
    found = compared(champion, challenger, data, 64)["mean_deviance"]
    assert found.p_value == pytest.approx(expected.pvalue)
    assert found.interval(0.9) == pytest.approx(expected.confidence_interval(0.9))
    assert better_model(found, 0.9) == "champion"


def test_shares_count_as_their_trials():
    data = mixed_data()
    data["hits"] = np.random.default_rng(0).binomial(data.k, 0.2 + 0.6 * data.event)
    data["share"] = data.hits / data.k
    trials = data.loc[data.index.repeat(data.k)].copy()
    trials["hit"] = (trials.groupby(level=0).cumcount() < trials.hits).astype(int)
    found = compared(*(fitted("logistic", f"share ~ {x}", data, weights="k") for x in "ab"), data, 100)
    expected = compared(*(fitted("logistic", f"hit ~ {x}", trials) for x in "ab"), trials)
    for name in expected:
        assert astuple(found[name])[1:] == pytest.approx(astuple(expected[name])[1:], rel=1e-6)


@pytest.mark.parametrize(("family", "target", "weights"), [("logistic", "event", "w"), ("softmax", "kind", None)])
def test_errors_match_the_spread_over_fresh_samples(family, target, weights):
    champion = fitted(family, f"{target} ~ a", weights=weights)
    challenger = fitted(family, f"{target} ~ b + g", weights=weights)
    population = mixed_data(300 * 200, seed=1)
    population["w"] = 50 * population.w**3
    samples = [compared(champion, challenger, population[at : at + 200]) for at in range(0, len(population), 200)]
    for name in ("auc", "mean_deviance"):
        spread = np.std([sample[name].estimate for sample in samples])
        assert np.mean([sample[name].std_error for sample in samples]) == pytest.approx(spread, rel=0.12)


def test_one_model_written_two_ways_differs_by_nothing():
    found = compared(
        fitted("ols", "amount ~ a + b + g"), fitted("ols", "amount ~ g + scale(b) + a"), mixed_data(seed=1)
    )
    assert found["mean_deviance"].estimate == 0
    assert np.isnan(found["mean_deviance"].p_value)
