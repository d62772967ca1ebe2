import numpy as np
import pandas as pd
from scipy import stats

from betaline.engine.data.folds import Folds
from betaline.engine.data.frame import Frame
from betaline.engine.diagnostics.evaluation import evaluate
from betaline.engine.diagnostics.predictions import cross_validated_predictions
from tests.engine.diagnostics.support import (
    sample_of,
)


def test_folds_are_stratified():
    strata = stats.bernoulli.rvs(0.1, size=200, random_state=0)
    groups = Folds(5, 0, classes=2).assign(strata, Frame(200), slice(None))
    assert np.ptp(np.bincount(groups, strata)) <= 1
    assert np.bincount(groups).tolist() == [40] * 5


def test_folds_are_shuffled_by_their_seed():
    first, second = (Folds(5, seed).assign(np.zeros(5000), Frame(5000), slice(None)) for seed in (0, 1))
    for a, b in [(first, second), (first[1:], first[:-1]), (first[5:], first[:-5]), (first, np.arange(5000) // 1000)]:
        assert stats.chi2_contingency(np.histogram2d(a, b, 5)[0]).pvalue > 0.001


def test_selection_is_repeated_inside_each_fold():
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(50, 21))).add_prefix("x").rename(columns={"x0": "y"})
    selected = sample_of("ols", "y ~ .", noise, select="aic")
    leaky = sample_of("ols", selected.model.encoding.specification, noise)
    honest, flattered = (
        evaluate(sample.model, cross_validated_predictions(sample, Folds(5, 0))).metrics["r_squared"]
        for sample in (selected, leaky)
    )
    assert honest < flattered - 0.2
