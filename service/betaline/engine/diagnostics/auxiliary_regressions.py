"""Tests by auxiliary regression of the residuals on the design and added columns: RESET, curvature, Breusch-Pagan."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from betaline.engine.data.frame import Input
from betaline.engine.data.source import Block, Source
from betaline.engine.diagnostics.design_effects import cluster_effect
from betaline.engine.diagnostics.quantile_fits import sign_scores
from betaline.engine.diagnostics.sample import Sample
from betaline.engine.diagnostics.significance import Test
from betaline.engine.formula.design import is_one_number
from betaline.engine.formula.encoding import Encoding
from betaline.engine.numerics.arrays import Floats, ratio
from betaline.engine.solvers.basis import Basis, find_basis
from betaline.engine.solvers.cross_products import cross_products

AddedColumns = Callable[[Block], Floats]


@dataclass(frozen=True)
class _AuxiliaryRegression:
    """Extra columns and a response, each net of the design: their sums of products, the response last.

    `score_variances` is the covariance of the extra columns' products with the response, up to the dispersion.
    `inflations` say, for each extra column, how many times clusters or long tails inflate that variance.
    """

    products: Floats
    sizes: Floats
    explained_by_design: float
    score_variances: Floats
    inflations: Floats

    def extra_squares(self, columns: slice) -> tuple[float, int]:
        """The sum of squares that these extra columns explain, and how many of them are new."""
        scales = np.sqrt(np.maximum(self.sizes[:-1][columns], 1e-300))
        values, vectors = np.linalg.eigh(self.score_variances[columns, columns] / np.outer(scales, scales))
        new = values > 1e-11
        along = (self.products[:-1, -1][columns] / scales) @ vectors[:, new]
        return float(np.sum(along**2 / values[new])), int(new.sum())

    @property
    def unexplained(self) -> float:
        return float(self.products[-1, -1])


def _regress(source: Source, basis: Basis, added: AddedColumns, response: Floats) -> _AuxiliaryRegression:
    def measure(block: Block) -> Floats:
        columns = np.vstack([added(block), response[block.rows]])
        weighted = block.weigh(columns)
        return np.hstack([weighted @ columns.T, block.x.project(weighted)])

    sums = np.nan_to_num(source.sweep(measure))
    products = sums[:, : len(sums)]
    along = sums[:, len(sums) :] @ basis.whitener
    net = np.nan_to_num(products - along @ along.T)
    return _AuxiliaryRegression(
        net, products.diagonal(), float(along[-1] @ along[-1]), net[:-1, :-1], np.ones(len(net) - 1)
    )


def _residuals_to_explain(sample: Sample) -> Floats:
    return (
        sign_scores(sample, sample.quantile) if sample.quantile and sample.is_off_center else sample.working_residuals
    )


def _regress_residuals(sample: Sample, basis: Basis, added: AddedColumns) -> _AuxiliaryRegression:
    """Under case weights the scores' covariance is a sandwich, on the scale of the mean design effect."""
    source = sample.working
    added = sample.net_of_effects(added)
    residuals = _residuals_to_explain(sample)
    regression = _regress(source, basis, added, source.spread(residuals))
    distribution = sample.glm.distribution
    is_skewed = bool(distribution.extra_parameters or distribution.shape) and not distribution.has_additive_errors
    has_long_tails = is_skewed or sample.is_off_center
    if not (sample.has_case_weights or source.groups or has_long_tails):
        return regression
    slopes = source.sweep(lambda block: block.x.project(block.weigh(added(block)))) @ basis.whitener @ basis.whitener.T
    nets = np.hstack(source.sweep(lambda block: [added(block) - block.x.times(slopes)]))
    if sample.has_case_weights:
        weights = sample.working_weights * sample.design_effects / sample.mean_design_effect
        regression = replace(regression, score_variances=np.nan_to_num(nets * weights @ nets.T))
    scores = nets * (sample.working_weights * residuals)
    inflations = np.array([cluster_effect(sample.clusters, of_column) for of_column in scores])
    if has_long_tails:  # one large row far out can make a score, and then it makes most of its variance too
        dispersion = regression.unexplained / sample.count if sample.estimates_dispersion else 1
        expected = dispersion * sample.mean_design_effect * regression.score_variances.diagonal()
        inflations *= np.fmax(np.square(scores).sum(axis=1) / expected, 1)
    return replace(regression, inflations=inflations)


def extends_design(sample: Sample, column: Floats) -> bool:
    """Whether a column, with a value for each row of the frame, is no combination of the design's."""
    if sample.basis is None:
        return bool(np.ptp(sample.source.used(column)) > 0)
    added = sample.net_of_effects(lambda block: column[block.rows][None])
    regression = _regress(sample.working, sample.basis, added, column)
    return regression.extra_squares(slice(None))[1] > 0


def _added_variable_test(
    name: str, sample: Sample, basis: Basis, regression: _AuxiliaryRegression, columns: slice
) -> Test:
    """Rao's score test, or its F form where the dispersion is estimated, which is exact for least squares."""
    extra_squares, freedom = regression.extra_squares(columns)
    residual_freedom = sample.freedom(basis.kept).unspanned - freedom
    if freedom == 0 or residual_freedom < 1 or regression.unexplained <= 1e-10 * regression.sizes[-1]:
        return Test(name)
    if sample.estimates_dispersion:
        dispersion = max(regression.unexplained - extra_squares, 1e-15 * extra_squares) / residual_freedom
        statistic = ratio(extra_squares / freedom, dispersion * sample.mean_design_effect)
        test = Test.f(name, statistic, freedom, residual_freedom, ratio(extra_squares, regression.unexplained))
    else:
        score = extra_squares / sample.mean_design_effect
        test = Test.chi_squared(name, score, freedom, score / sample.count)
    return replace(test, inflation=float(regression.inflations[columns].max()))


def reset(sample: Sample, basis: Basis) -> Test:
    """Ramsey's (1969) test of adding η² and η³, net of any offset. For least squares it is R's `lmtest::resettest`."""
    eta = sample.eta[0] if sample.source.offset is None else sample.eta[0] - sample.source.used(sample.source.offset)
    centered = eta - eta.mean() if sample.source.intercept else eta
    if not np.ptp(eta) > 1e-12 * np.abs(eta).max():
        return Test("reset")
    scaled = sample.source.spread(centered / np.abs(centered).max())

    def powers(block: Block) -> Floats:
        square = np.square(scaled[block.rows])
        return np.stack([square, square * scaled[block.rows]])

    regression = _regress_residuals(sample, basis, powers)
    return _added_variable_test("reset", sample, basis, regression, slice(None))


def plain_inputs(encoding: Encoding) -> list[Input]:
    """The numbers that are terms as they stand."""
    plain = [term.label for term in encoding.terms if is_one_number(term)]
    return [encoding.input_named[name] for name in plain if name in encoding.input_named]


def curvable_inputs(sample: Sample) -> list[Input]:
    """Those of the first 100 plain numbers that have three or more values, which a curve needs."""

    def has_inner_value(column: Input) -> bool:
        values = sample.source.used(sample.frame.numbers[column.name])
        return bool(((values > values.min()) & (values < values.max())).any())

    return list(filter(has_inner_value, plain_inputs(sample.model.encoding)[:100]))


def curvature_tests(sample: Sample) -> Iterator[Test]:
    """For each numeric input that enters as it stands, a test of adding its square. Each is named after its input."""
    return square_tests(sample, {column.name: sample.frame.numbers[column.name] for column in curvable_inputs(sample)})


def square_tests(sample: Sample, named: Mapping[str, Floats]) -> Iterator[Test]:
    """For each of the `named` columns, which have a value for every row of the frame, a test of adding its square.

    Taking the residuals net of the design undoes any shrinkage exactly, but only under a quadratic loss.
    """
    basis = sample.basis
    if basis is None or not named or sample.is_exact or (sample.is_shrunk and not sample.loss.quadratic):
        return
    columns = list(named.values())
    middles = [np.median(sample.source.used(values)[:1001]) * sample.source.intercept for values in columns]

    def squares(block: Block) -> Floats:
        return np.square([values[block.rows] - middle for values, middle in zip(columns, middles, strict=True)])

    regression = _regress_residuals(sample, basis, squares)
    for at, name in enumerate(named):
        yield _added_variable_test(name, sample, basis, regression, slice(at, at + 1))


def _ones(block: Block) -> Floats:
    return np.ones((1, block.x.rows))


def breusch_pagan(sample: Sample, basis: Basis) -> Test:
    """Koenker's form: n R² of the squared residuals on the design, against χ². It equals R's `lmtest::bptest`."""
    source = sample.source
    if source.weights is not None or sample.absorbs:
        source = replace(source, weights=None)
        basis = find_basis(source, cross_products(source, with_gram=True))
    squares = np.square(sample.pearson / np.abs(sample.pearson).max())
    centered = squares - squares.mean()
    regression = _regress(source, basis, _ones, sample.source.spread(centered))
    extra_squares, constant = regression.extra_squares(slice(None))
    freedom = basis.rank + constant - 1
    if freedom == 0 or np.ptp(squares) < 1e-12:
        return Test("breusch_pagan")
    share = ratio(regression.explained_by_design + extra_squares, centered @ centered)
    test = Test.chi_squared("breusch_pagan", sample.count * share, freedom, share)
    return replace(test, inflation=cluster_effect(sample.clusters, squares))


def residual_trend(sample: Sample) -> float:
    """The share of the residuals' variance that the terms could still explain, beyond chance."""
    if sample.basis is None or (sample.is_training and sample.is_likelihood_fit):
        return 0.0
    residuals = _residuals_to_explain(sample)
    residuals = residuals - np.average(residuals, weights=sample.working_weights)
    regression = _regress(sample.working, sample.basis, _ones, sample.source.spread(residuals))
    return ratio(regression.explained_by_design, regression.sizes[-1]) - sample.basis.rank / sample.count
