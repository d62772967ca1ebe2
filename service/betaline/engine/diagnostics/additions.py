"""Tests that regress the residuals on the design and some extra columns."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import scipy

from betaline.engine.arrays import Floats, ratio
from betaline.engine.design.encoding import Encoding, Input
from betaline.engine.diagnostics.examination import Examination
from betaline.engine.diagnostics.significance import Test
from betaline.engine.solvers.basis import Basis, find_basis
from betaline.engine.solvers.source import Block, Source
from betaline.engine.solvers.survey import take_survey

Extras = Callable[[Block], Floats]


@dataclass(frozen=True)
class _Addition:
    """Extra columns and a response, each net of the design: their sums of products, the response last.

    `score_variances` is the covariance of the extra columns' products with the response, up to the dispersion.
    """

    products: Floats
    sizes: Floats
    explained_by_design: float
    score_variances: Floats

    def gain(self, columns: slice) -> tuple[float, int]:
        """The sum of squares that these extra columns explain, and how many of them are new."""
        scales = np.sqrt(np.maximum(self.sizes[:-1][columns], 1e-300))
        values, vectors = np.linalg.eigh(self.score_variances[columns, columns] / np.outer(scales, scales))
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
    net = np.nan_to_num(products - along @ along.T)
    return _Addition(net, products.diagonal(), float(along[-1] @ along[-1]), net[:-1, :-1])


def _added_to_fit(exam: Examination, basis: Basis, extras: Extras) -> _Addition:
    """Under case weights the scores' covariance is a sandwich, on the scale of the mean design effect."""
    source = exam.working
    addition = _addition(source, basis, extras, _working_residuals(exam))
    if not exam.has_case_weights:
        return addition
    slopes = source.sweep(lambda block: block.x.project(block.weigh(extras(block)))) @ basis.whitener @ basis.whitener.T
    effects = source.spread(exam.design_effects / exam.mean_design_effect)

    def meat(block: Block) -> Floats:
        net = extras(block) - block.x.times(slopes)
        return block.weigh(net * effects[block.rows]) @ net.T

    return replace(addition, score_variances=np.nan_to_num(source.sweep(meat)))


def extends_design(exam: Examination, column: Floats) -> bool:
    """Whether a column, with a value for each row of the frame, is no combination of the design's."""
    if exam.basis is None:
        return bool(np.ptp(exam.source.used(column)) > 0)
    addition = _addition(exam.working, exam.basis, lambda block: column[block.rows][None], column)
    return addition.gain(slice(None))[1] > 0


def _working_residuals(exam: Examination) -> Floats:
    return exam.source.spread((exam.y - exam.fitted) / exam.bounded_variances)


def _added_columns_test(name: str, exam: Examination, basis: Basis, addition: _Addition, columns: slice) -> Test:
    """F for a linear model, and Rao's score test for the others."""
    gain, freedom = addition.gain(columns)
    residual_freedom = exam.count - basis.rank - freedom
    if freedom == 0 or residual_freedom < 1 or addition.unexplained <= 1e-10 * addition.sizes[-1]:
        return Test(name)
    if not exam.is_linear:
        score = gain / exam.mean_design_effect
        return Test.chi_squared(name, score, freedom, score / exam.count)
    statistic = ratio(gain / freedom, max(addition.unexplained - gain, 1e-15 * gain) / residual_freedom)
    return Test(
        name,
        statistic,
        float(scipy.special.fdtrc(freedom, residual_freedom, statistic)),
        freedom,
        ratio(gain, addition.unexplained),
    )


def reset(exam: Examination, basis: Basis) -> Test:
    eta = exam.eta[0] if exam.source.offset is None else exam.eta[0] - exam.source.used(exam.source.offset)
    centered = eta - eta.mean() if exam.source.intercept else eta
    if not np.ptp(eta) > 1e-12 * np.abs(eta).max():
        return Test("reset")
    scaled = exam.source.spread(centered / np.abs(centered).max())

    def powers(block: Block) -> Floats:
        square = np.square(scaled[block.rows])
        return np.stack([square, square * scaled[block.rows]])

    addition = _added_to_fit(exam, basis, powers)
    return _added_columns_test("reset", exam, basis, addition, slice(None))


def plain_inputs(encoding: Encoding) -> list[Input]:
    """The numbers that are terms as they stand."""
    plain = [term.label for term in encoding.terms if len(term.parts) == 1 and term.parts[0].kind == "number"]
    return [encoding.input_named[name] for name in plain if name in encoding.input_named]


def curvable_inputs(exam: Examination) -> list[Input]:
    """Of the first 100 plain numbers, those with three values or more. Through two, a curve is a line."""

    def has_inner_value(column: Input) -> bool:
        values = exam.source.used(exam.frame.numbers[column.name])
        return bool(((values > values.min()) & (values < values.max())).any())

    return list(filter(has_inner_value, plain_inputs(exam.model.encoding)[:100]))


def curvature_tests(exam: Examination) -> Iterator[Test]:
    """For each numeric input that enters as it stands, a test of adding its square. Each is named after its input.

    Taking the residuals net of the design undoes any shrinkage exactly, but only in a linear model.
    """
    encoding, basis = exam.model.encoding, exam.basis
    inputs = curvable_inputs(exam)
    if basis is None or not inputs or exam.is_exact or (exam.is_shrunk and not exam.is_linear):
        return
    columns = [exam.frame.numbers[column.name] for column in inputs]
    middles = [np.median(exam.source.used(values)[:1001]) * encoding.intercept for values in columns]

    def squares(block: Block) -> Floats:
        return np.square([values[block.rows] - middle for values, middle in zip(columns, middles, strict=True)])

    addition = _added_to_fit(exam, basis, squares)
    for at, column in enumerate(inputs):
        yield _added_columns_test(column.name, exam, basis, addition, slice(at, at + 1))


def _ones(block: Block) -> Floats:
    return np.ones((1, block.x.rows))


def breusch_pagan(exam: Examination, basis: Basis) -> Test:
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
    return Test.chi_squared("breusch_pagan", exam.count * share, freedom, share)


def leftover_trend(exam: Examination) -> float:
    """The share of the residuals' variance that the terms could still explain, beyond chance."""
    if exam.basis is None or (exam.is_training and exam.is_likelihood_fit):
        return 0.0
    residuals = _working_residuals(exam)
    residuals = residuals - np.average(exam.source.used(residuals), weights=exam.weights * exam.bounded_variances)
    addition = _addition(exam.working, exam.basis, _ones, residuals)
    return ratio(addition.explained_by_design, addition.sizes[-1]) - exam.basis.rank / exam.count
