import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats
from sklearn.metrics import mean_pinball_loss

from betaline.engine.diagnostics.quantile_fits import coverage, losses, sign_scores
from tests.engine.diagnostics.sound_models import sound_rows
from tests.engine.diagnostics.support import assumptions_of, findings_of, sample_of


def upper(new=None, **options):
    return sample_of("quantile", "y ~ a + b", sound_rows("upper_quantile", 500, 0), new, quantile=0.9, **options)


def test_as_many_rows_lie_on_the_fit_as_it_has_coefficients():
    assert np.count_nonzero(sign_scores(upper(), 0.9) == 0) == 3


def test_reset_regresses_the_signs():
    sample = upper()
    x = sm.add_constant(sound_rows("upper_quantile", 500, 0)[["a", "b"]]).to_numpy()
    powers = np.vander(stats.zscore(sample.fitted), 4)[:, :2]
    plain, extended = (sm.OLS(sign_scores(sample, 0.9), columns).fit() for columns in (x, np.c_[x, powers]))
    assert assumptions_of(sample).statistic["reset"] == pytest.approx(extended.compare_f_test(plain)[0])


def test_bias_is_the_share_of_rows_below_the_fit():
    new = sound_rows("upper_quantile", 300, 1).assign(y=lambda table: table.y + 0.6)
    sample = upper(new)
    expected = (0.9 - np.mean(new.y < sample.fitted)) / np.sqrt(0.09 * (1 / 300 + 1 / 500))
    assert coverage(sample, 0.9).statistic == pytest.approx(expected)
    assert "too low" in findings_of(sample)["bias"]


def test_rows_that_tie_with_the_fit_are_no_bias():
    table, new = (sound_rows("median", 500, seed).assign(y=lambda table: table.k // 2) for seed in (0, 1))
    assert coverage(sample_of("lad", "y ~ 1", table, new), 0.5).statistic == 0


def test_an_effect_that_turned_round_loses_to_a_constant():
    new = sound_rows("upper_quantile", 300, 1).assign(a=lambda table: -table.a)
    sample = upper(new, weights="k")
    expected = mean_pinball_loss(new.y, sample.fitted, alpha=0.9, sample_weight=new.k)
    assert losses(sample, 0.9)[0] == pytest.approx(expected * new.k.sum())
    assert "constant" in findings_of(sample)["poor_fit"]
