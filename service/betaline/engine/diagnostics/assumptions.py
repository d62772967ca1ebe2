"""Tests of what a model assumes: linearity, constant variance, independence, normality, calibration, dispersion."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import scipy

from betaline.engine.data.source import Block
from betaline.engine.data.timeline import Timeline
from betaline.engine.diagnostics import autocorrelation, auxiliary_regressions, out_of_sample
from betaline.engine.diagnostics.classification import calibration
from betaline.engine.diagnostics.design_effects import class_weights, cluster_effect
from betaline.engine.diagnostics.overdispersion import overdispersion
from betaline.engine.diagnostics.quantile_fits import sign_scores
from betaline.engine.diagnostics.sample import OFF_CENTER, Sample
from betaline.engine.diagnostics.significance import Test
from betaline.engine.numerics.arrays import Floats
from betaline.engine.solvers.basis import Basis

_Result = Test | str  # a string says why the test has no meaning
_SHRUNK_EFFECTS = "Credibility leaves part of each level's effect in its residuals, which would pass for a defect."
_NO_NEIGHBOURS = "No row has one row before it: `time` repeats within a series, or each series is too short."


def run_tests(sample: Sample) -> list[Test]:
    """Every test that suits the model. One that these rows leave undefined is NaN, with its reason recorded."""
    results: dict[str, _Result] = {}
    if not sample.is_training:
        results |= {"bias": out_of_sample.bias(sample), "prediction_error": out_of_sample.prediction_error(sample)}
    of_residuals: dict[str, Callable[[Sample, Basis], _Result]] = {
        "reset": auxiliary_regressions.reset,
        "ljung_box": _ljung_box,
    }
    if sample.has_additive_errors:
        of_residuals = {
            "breusch_pagan": auxiliary_regressions.breusch_pagan,
            "durbin_watson": _durbin_watson,
            "jarque_bera": _jarque_bera,
            **of_residuals,
        }
    basis = _testable_basis(sample)
    results |= {name: basis if isinstance(basis, str) else test(sample, basis) for name, test in of_residuals.items()}
    if sample.is_off_center:
        results |= dict.fromkeys(("breusch_pagan", "durbin_watson", "jarque_bera"), OFF_CENTER)
    if sample.model.classes is not None:
        results["hosmer_lemeshow"] = hosmer_lemeshow(sample)
    if sample.has_fixed_likelihood and (sample.model.classes is None or sample.model.classes.shares):
        results["overdispersion"] = overdispersion(sample)
    if sample.model.encoding.credibility and (sample.model.estimate.effects or not sample.is_training):
        results |= {name: _SHRUNK_EFFECTS for name in ("reset", "ljung_box", "hosmer_lemeshow") if name in results}
    undefined: dict[str, list[str]] = defaultdict(list)
    for name, result in results.items():
        if isinstance(result, str) or not np.isfinite(result.statistic):
            undefined[result if isinstance(result, str) else "The rows or their fits vary too little."].append(name)
    sample.unavailable.update({", ".join(names): reason for reason, names in undefined.items()})
    return [Test(name) if isinstance(result, str) else result for name, result in results.items()]


def _testable_basis(sample: Sample) -> Basis | str:
    if sample.basis is None:
        return sample.why_no_basis
    if sample.is_shrunk:
        return (
            "A penalty, a bound or dropping components leaves part of the terms' effect in the residuals, which would "
            "pass for a defect. To test the assumptions, fit the same formula without them."
        )
    if sample.is_exact:
        return "The fit is essentially perfect, so the residuals are only rounding error."
    if sample.freedom(sample.basis.kept).unspanned < 2:
        return "There are too few rows for the number of terms."
    return sample.basis


def _timeline(sample: Sample) -> Timeline | None:
    """Of the rows in use. None where they are one series, in order as they stand."""
    timeline = sample.frame.timeline
    effects = sample.model.estimate.absorbed
    if effects is not None and not (timeline and timeline.panel):  # the finest effect tells the series apart
        finest = {"": effects.levels.of(sample.observations.design)[int(np.argmax(effects.levels.sizes))]}
        timeline = replace(timeline or Timeline(sample.frame.rows, None, None, {}), panel=finest)
    return None if timeline is None else timeline.among(sample.observations.positions)


def _durbin_watson(sample: Sample, basis: Basis) -> _Result:
    def orthonormal(block: Block) -> Floats:
        columns = block.x.times(basis.whitener.T)
        return columns if block.weights is None else columns * np.sqrt(block.weights)

    if sample.is_off_center:
        return Test("durbin_watson")
    residuals, source, follows = sample.pearson, sample.source, None
    if timeline := _timeline(sample):
        if timeline.repeat:
            return _NO_NEIGHBOURS
        residuals, source = residuals[timeline.order], source.subset(timeline.order)
        follows = timeline.steps(2) == 1
        if not follows.any():
            return _NO_NEIGHBOURS
    is_plain = sample.is_least_squares and not (sample.model.encoding.history or sample.absorbs)
    if not is_plain or (follows is not None and not follows.all()):
        reason = "It holds for least squares on its own rows, in one series and without lagged terms. See ljung_box."
        sample.unavailable["durbin_watson p_value"] = reason
        return Test("durbin_watson", autocorrelation.durbin_watson_statistic(residuals, follows))
    found = autocorrelation.durbin_watson(residuals, map(orthonormal, source.blocks()), basis.rank)
    return Test("durbin_watson", found.statistic, found.p_value, effect=abs(1 - found.statistic / 2))


def _ljung_box(sample: Sample, _basis: Basis) -> _Result:
    residuals = sign_scores(sample, sample.quantile) if sample.quantile and sample.is_off_center else sample.pearson
    if sample.has_case_weights and sample.model.classes is not None:
        # A residual's mean is 0 under the whole of its class's weight, and Pearson's carries only the root.
        residuals = residuals * np.sqrt(class_weights(sample.y, sample.weights))[sample.y.astype(np.intp)]
    timeline = _timeline(sample)
    if timeline and timeline.repeat:
        return _NO_NEIGHBOURS
    periods = sample.count if timeline is None else int(timeline.periods.max()) + 1
    lags = max(min(10, periods // 5), 1)
    if timeline and timeline.panel:
        has_effects = sample.is_training and (
            "" in timeline.panel or sample.model.encoding.has_levels_of(timeline.panel)
        )
        acf, pairs = autocorrelation.panel_autocorrelations(residuals, timeline, lags, has_series_effects=has_effects)
    else:
        acf, pairs = autocorrelation.autocorrelations(residuals[timeline.order] if timeline else residuals, lags), None
    if not len(acf):
        return _NO_NEIGHBOURS
    return Test("ljung_box", *autocorrelation.ljung_box(acf, sample.count, pairs), len(acf), float(np.abs(acf).max()))


def _jarque_bera(sample: Sample, _basis: Basis) -> Test:
    """n (skewness² + excess kurtosis² / 4) / 6, against χ²(2) (Jarque and Bera 1980)."""
    scaled = (sample.pearson - sample.pearson.mean()) / sample.pearson.std()
    squares = scaled * scaled
    departure = float(np.mean(squares * scaled) ** 2 + (np.mean(squares * squares) - 3) ** 2 / 4)
    test = Test.chi_squared("jarque_bera", sample.count * departure / 6, 2, departure)
    return replace(test, inflation=cluster_effect(sample.clusters, sample.pearson))


def hosmer_lemeshow(sample: Sample) -> _Result:
    """Σ n (observed − p)² / (p (1 − p)) over tenths of the probability p, against χ² (Hosmer and Lemeshow 1980)."""
    if not sample.has_one_mean:
        return "It needs the probability of one event."
    groups = calibration(sample.fitted, sample.y, sample.weights, are_trials=not sample.has_case_weights)
    freedom = len(groups.n) - 2 * sample.is_training
    if freedom < 1:
        return "The fitted probabilities take fewer than three values."
    misses = groups.observed - groups.predicted
    variances = groups.predicted * (1 - groups.predicted)
    if sample.estimates_dispersion and not sample.has_case_weights:
        variances = variances * out_of_sample.training_dispersion(sample)
    parts = groups.effective_n * misses**2 / np.maximum(variances, 1e-300)
    # Where a group expects next to no events the χ² is unreliable, so it then counts as no effect.
    reliable = (groups.effective_n * variances > 0.5) | (np.abs(groups.effective_n * misses) > 3)
    trusted = scipy.special.chdtrc(freedom, parts[reliable].sum()) < 0.01
    test = Test.chi_squared("hosmer_lemeshow", parts.sum(), freedom, np.abs(misses).max() * trusted)
    return replace(test, inflation=cluster_effect(sample.clusters, sample.weights * (sample.y - sample.fitted)))
