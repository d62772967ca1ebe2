"""Tests of what a model assumes: linearity, constant variance, independence, normality, calibration, dispersion."""

from collections import defaultdict
from collections.abc import Callable

import numpy as np
import scipy

from betaline.engine.arrays import Floats
from betaline.engine.diagnostics import additions, new_rows, serial
from betaline.engine.diagnostics.classification import calibration
from betaline.engine.diagnostics.examination import Examination
from betaline.engine.diagnostics.overdispersion import overdispersion
from betaline.engine.diagnostics.significance import Test
from betaline.engine.diagnostics.weighting import class_weights
from betaline.engine.solvers.basis import Basis
from betaline.engine.solvers.source import Block

_Result = Test | str  # a string says why the test has no meaning


def run_tests(exam: Examination) -> list[Test]:
    results: dict[str, _Result] = {}
    if not exam.is_training:
        results |= {"bias": new_rows.bias(exam), "prediction_error": new_rows.prediction_error(exam)}
    of_residuals: dict[str, Callable[[Examination, Basis], Test]] = {"reset": additions.reset, "ljung_box": _ljung_box}
    if exam.is_linear:
        of_residuals = {
            "breusch_pagan": additions.breusch_pagan,
            "durbin_watson": _durbin_watson,
            "jarque_bera": _jarque_bera,
            **of_residuals,
        }
    basis = _testable_basis(exam)
    results |= {name: basis if isinstance(basis, str) else test(exam, basis) for name, test in of_residuals.items()}
    if exam.model.classes is not None:
        results["hosmer_lemeshow"] = hosmer_lemeshow(exam)
    if exam.model.classes.shares if exam.model.classes else not exam.is_linear:
        results["overdispersion"] = overdispersion(exam)
    undefined: dict[str, list[str]] = defaultdict(list)
    for name, result in results.items():
        if isinstance(result, str) or not np.isfinite(result.statistic):
            undefined[result if isinstance(result, str) else "The rows or their fits vary too little."].append(name)
    exam.unavailable.update({", ".join(names): reason for reason, names in undefined.items()})
    return [Test(name) if isinstance(result, str) else result for name, result in results.items()]


def _testable_basis(exam: Examination) -> Basis | str:
    if exam.basis is None:
        return exam.why_no_basis
    if exam.is_shrunk:
        return (
            "A penalty, or dropping components, leaves part of the terms' effect in the residuals, which would pass "
            "for a defect. To test the assumptions, fit the same formula without either."
        )
    if exam.is_exact:
        return "The fit is essentially perfect, so the residuals are only rounding error."
    return "There are too few rows for the number of terms." if exam.count < exam.basis.rank + 2 else exam.basis


def _durbin_watson(exam: Examination, basis: Basis) -> Test:
    def orthonormal(block: Block) -> Floats:
        columns = block.x.times(basis.whitener.T)
        return columns if block.weights is None else columns * np.sqrt(block.weights)

    if exam.model.encoding.history or not exam.is_least_squares:
        reason = "It holds for least squares on its own rows, without lagged terms. See ljung_box."
        exam.unavailable["durbin_watson p_value"] = reason
        return Test("durbin_watson", serial.durbin_watson_statistic(exam.pearson))
    found = serial.durbin_watson(exam.pearson, map(orthonormal, exam.source.blocks()), basis.rank)
    return Test("durbin_watson", found.statistic, found.p_value, effect=abs(1 - found.statistic / 2))


def _ljung_box(exam: Examination, _basis: Basis) -> Test:
    residuals = exam.pearson
    if exam.has_case_weights and exam.model.classes is not None:
        # A residual's mean is 0 under the whole of its class's weight, and Pearson's carries only the root.
        residuals = residuals * np.sqrt(class_weights(exam.y, exam.weights))[exam.y.astype(np.intp)]
    acf = serial.autocorrelations(residuals, max(min(10, exam.count // 5), 1))
    return Test("ljung_box", *serial.ljung_box(acf, exam.count), len(acf), float(np.abs(acf).max()))


def _jarque_bera(exam: Examination, _basis: Basis) -> Test:
    scaled = (exam.pearson - exam.pearson.mean()) / exam.pearson.std()
    squares = scaled * scaled
    departure = float(np.mean(squares * scaled) ** 2 + (np.mean(squares * squares) - 3) ** 2 / 4)
    return Test.chi_squared("jarque_bera", exam.count * departure / 6, 2, departure)


def hosmer_lemeshow(exam: Examination) -> _Result:
    if not exam.has_one_mean:
        return "It needs the probability of one event."
    groups = calibration(exam.fitted, exam.y, exam.weights, are_trials=not exam.has_case_weights)
    freedom = len(groups.n) - 2 * exam.is_training
    if freedom < 1:
        return "The fitted probabilities take fewer than three values."
    misses, variances = groups.observed - groups.predicted, groups.predicted * (1 - groups.predicted)
    parts = groups.effective_n * misses**2 / np.maximum(variances, 1e-300)
    # Where a group expects next to no events the χ² is unreliable, so it then counts as no effect.
    reliable = (groups.effective_n * variances > 0.5) | (np.abs(groups.effective_n * misses) > 3)
    trusted = scipy.special.chdtrc(freedom, parts[reliable].sum()) < 0.01
    return Test.chi_squared("hosmer_lemeshow", parts.sum(), freedom, np.abs(misses).max() * trusted)
