"""Tests of what a model assumes: linearity, constant variance, independence, normality, calibration, dispersion."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import scipy

from betaline.engine.arrays import Floats, ratio
from betaline.engine.diagnostics import serial
from betaline.engine.diagnostics.classification import calibration
from betaline.engine.diagnostics.examination import Examination
from betaline.engine.diagnostics.residuals import is_exact
from betaline.engine.solvers.basis import Basis, find_basis
from betaline.engine.solvers.source import Block, Source
from betaline.engine.solvers.survey import take_survey

Extras = Callable[[Block], Floats]


@dataclass(frozen=True)
class Test:
    """`effect` is the size of the departure, on a scale of the test's own, so that trifles can be let pass."""

    name: str
    statistic: float = np.nan
    p_value: float = np.nan
    df: int | None = None
    effect: float = np.nan


def run_tests(exam: Examination) -> list[Test]:
    tests: dict[str, Callable[[Examination, Basis], Test]] = {"reset": _reset}
    if exam.is_linear:
        tests = {"breusch_pagan": _breusch_pagan, "durbin_watson": _durbin_watson, "jarque_bera": _jarque_bera, **tests}
    elif exam.model.classes is None:
        tests["overdispersion"] = _overdispersion
    else:
        tests["hosmer_lemeshow"] = _hosmer_lemeshow
    tests["ljung_box"] = _ljung_box
    reason = None
    if exam.basis is None:
        reason = exam.why_no_basis
    elif exam.count < exam.basis.rank + 2 or is_exact(exam):
        reason = "The fit leaves no residuals to test."
    results = [Test(name) if reason or exam.basis is None else test(exam, exam.basis) for name, test in tests.items()]
    if undefined := [test.name for test in results if not np.isfinite(test.statistic)]:
        exam.unavailable[", ".join(undefined)] = reason or "The rows or their fitted values vary too little."
    return results


@dataclass(frozen=True)
class _Addition:
    """Extra columns and a response, each net of the design: their sums of products, the response last."""

    products: Floats
    sizes: Floats
    explained_by_design: float

    def gain(self, columns: slice) -> tuple[float, int]:
        """The sum of squares that these extra columns explain, and how many of them are new."""
        scales = np.sqrt(np.maximum(self.sizes[:-1][columns], 1e-300))
        values, vectors = np.linalg.eigh(self.products[:-1, :-1][columns, columns] / np.outer(scales, scales))
        new = values > 1e-11
        along = (self.products[:-1, -1][columns] / scales) @ vectors[:, new]
        return float(np.sum(along**2 / values[new])), int(new.sum())

    @property
    def unexplained(self) -> float:
        return float(self.products[-1, -1])


def _addition(source: Source, basis: Basis, extras: Extras, response: Floats) -> _Addition:
    def measure(block: Block) -> Floats:
        columns = np.vstack([extras(block), response[block.rows]])
        weighted = block.weigh(columns)
        return np.hstack([weighted @ columns.T, block.x.project(weighted)])

    sums = np.nan_to_num(source.sweep(measure))
    products, along = sums[:, : len(sums)], sums[:, len(sums) :] @ basis.whitener
    return _Addition(products - along @ along.T, products.diagonal(), float(along[-1] @ along[-1]))


def _working_residuals(exam: Examination) -> Floats:
    return exam.source.spread((exam.y - exam.fitted) / np.maximum(exam.variances, 1e-100))


def _added_columns_test(name: str, exam: Examination, basis: Basis, addition: _Addition, columns: slice) -> Test:
    """F for a linear model, and Rao's score test for the others."""
    gain, freedom = addition.gain(columns)
    residual_freedom = exam.count - basis.rank - freedom
    if freedom == 0 or residual_freedom < 1:
        return Test(name)
    if not exam.is_linear:
        return Test(name, gain, float(scipy.special.chdtrc(freedom, gain)), freedom, gain / exam.count)
    statistic = ratio(gain / freedom, max(addition.unexplained - gain, 1e-15 * gain) / residual_freedom)
    return Test(
        name,
        statistic,
        float(scipy.special.fdtrc(freedom, residual_freedom, statistic)),
        freedom,
        ratio(gain, addition.unexplained),
    )


def _reset(exam: Examination, basis: Basis) -> Test:
    eta = exam.eta[0] if exam.source.offset is None else exam.eta[0] - exam.source.used(exam.source.offset)
    centered = eta - eta.mean() if exam.source.intercept else eta
    if not np.ptp(eta) > 1e-12 * np.abs(eta).max():
        return Test("reset")
    scaled = exam.source.spread(centered / np.abs(centered).max())

    def powers(block: Block) -> Floats:
        square = np.square(scaled[block.rows])
        return np.stack([square, square * scaled[block.rows]])

    addition = _addition(exam.working, basis, powers, _working_residuals(exam))
    return _added_columns_test("reset", exam, basis, addition, slice(None))


def curvature_tests(exam: Examination) -> Iterator[Test]:
    """For each numeric input that enters as it stands, a test of adding its square. Each is named after its input."""
    encoding, basis = exam.model.encoding, exam.basis
    plain = [term.label for term in encoding.terms if len(term.parts) == 1 and term.parts[0].kind == "number"]
    inputs = [encoding.input_named[name] for name in plain if name in encoding.input_named][:100]
    if basis is None or not inputs or is_exact(exam):
        return
    columns = [exam.frame.numbers[column.name] for column in inputs]
    middles = [np.median(exam.source.used(values)[:1001]) * encoding.intercept for values in columns]

    def squares(block: Block) -> Floats:
        return np.square([values[block.rows] - middle for values, middle in zip(columns, middles, strict=True)])

    addition = _addition(exam.working, basis, squares, _working_residuals(exam))
    for at, column in enumerate(inputs):
        yield _added_columns_test(column.name, exam, basis, addition, slice(at, at + 1))


def _ones(block: Block) -> Floats:
    return np.ones((1, block.x.rows))


def _breusch_pagan(exam: Examination, basis: Basis) -> Test:
    """Koenker's form: rows times the R² of the squared residuals on the design."""
    source = exam.source
    if source.weights is not None:
        source = replace(source, weights=None)
        basis = find_basis(source, take_survey(source, with_gram=True))
    squares = np.square(exam.pearson / np.abs(exam.pearson).max())
    centered = squares - squares.mean()
    addition = _addition(source, basis, _ones, exam.source.spread(centered))
    gain, constant = addition.gain(slice(None))
    freedom = basis.rank + constant - 1
    if freedom == 0 or np.ptp(squares) < 1e-12:
        return Test("breusch_pagan")
    share = ratio(addition.explained_by_design + gain, centered @ centered)
    return Test(
        "breusch_pagan", exam.count * share, float(scipy.special.chdtrc(freedom, exam.count * share)), freedom, share
    )


def _durbin_watson(exam: Examination, basis: Basis) -> Test:
    def orthonormal(block: Block) -> Floats:
        columns = block.x.times(basis.whitener.T)
        return columns if block.weights is None else columns * np.sqrt(block.weights)

    found = serial.durbin_watson(exam.pearson, map(orthonormal, exam.source.blocks()), basis.rank)
    if exam.model.encoding.history:
        exam.unavailable["durbin_watson p_value"] = "It does not hold with lagged terms. See ljung_box."
    p_value = np.nan if exam.model.encoding.history else found.p_value
    return Test("durbin_watson", found.statistic, p_value, effect=abs(1 - found.statistic / 2))


def _ljung_box(exam: Examination, _basis: Basis) -> Test:
    acf = serial.autocorrelations(exam.pearson, max(min(10, exam.count // 5), 1))
    return Test("ljung_box", *serial.ljung_box(acf, exam.count), len(acf), float(np.abs(acf).max()))


def _jarque_bera(exam: Examination, _basis: Basis) -> Test:
    scaled = (exam.pearson - exam.pearson.mean()) / exam.pearson.std()
    squares = scaled * scaled
    departure = float(np.mean(squares * scaled) ** 2 + (np.mean(squares * squares) - 3) ** 2 / 4)
    statistic = exam.count * departure / 6
    return Test("jarque_bera", statistic, float(scipy.special.chdtrc(2, statistic)), 2, departure)


def _hosmer_lemeshow(exam: Examination, _basis: Basis) -> Test:
    groups = calibration(exam.fitted, exam.y, exam.weights)
    freedom = len(groups.n) - 2
    if freedom < 1:
        return Test("hosmer_lemeshow")
    misses, variances = groups.observed - groups.predicted, groups.predicted * (1 - groups.predicted)
    statistic = float(np.sum(groups.n * misses**2 / np.maximum(variances, 1e-300), where=misses != 0))
    # Where a group expects next to no events the χ² is unreliable, so it then counts as no effect.
    reliable = (groups.n * variances > 0.5) | (np.abs(groups.n * misses) > 3)
    trusted = (
        scipy.special.chdtrc(freedom, np.sum(groups.n * misses**2 / np.maximum(variances, 1e-300), where=reliable))
        < 0.01
    )
    return Test(
        "hosmer_lemeshow",
        statistic,
        float(scipy.special.chdtrc(freedom, statistic)),
        freedom,
        float(np.abs(misses).max() * trusted),
    )


def _overdispersion(exam: Examination, basis: Basis) -> Test:
    """Pearson's χ². Small means make it noisy, so the effect is the excess that a score test also sees."""
    statistic, freedom = float(exam.pearson @ exam.pearson), exam.count - basis.rank
    counts, means = exam.weights * exam.y, exam.weights * exam.fitted
    score = np.sum((counts - means) ** 2 - counts) / np.sqrt(2 * means @ means)
    effect = statistic / freedom - 1 if score > 2.5 else 0
    return Test("overdispersion", statistic, float(scipy.special.chdtrc(freedom, statistic)), freedom, effect)
