"""Average marginal effects, and the average response along one input. Errors come from the delta method."""

from dataclasses import dataclass

import numpy as np

from betaline.engine.diagnostics.contrasts import ContrastLevels, levels_of, steps_of
from betaline.engine.diagnostics.sample import Sample
from betaline.engine.diagnostics.scenarios import Scenarios, Total, slopes
from betaline.engine.formula.variables import column_uses
from betaline.engine.models.model import Model
from betaline.engine.models.withheld import why_no_confidence, why_no_errors
from betaline.engine.numerics.arrays import Floats, Ints
from betaline.engine.numerics.matrix import Matrix
from betaline.engine.numerics.significance import critical_value

_CURVE_POINTS = 80


@dataclass(frozen=True)
class Effect:
    """The slope of an input or, with a `level`, the change from its `reference`. NaN stands for undefined.

    `estimates` has one item or, for a model of several classes, one for each of their probabilities.
    """

    input: str
    level: str | None
    reference: str | None
    estimates: Floats
    std_error: float
    freedom: float = np.inf  # of the t distribution behind its test

    @property
    def term(self) -> str:
        return self.input if self.level is None else f"{self.input}[{self.level}]"


@dataclass(frozen=True)
class EffectCurve:
    """The average responses, (responses, points), at some numbers or levels. The band's ends are (points,)."""

    points: Floats | list[str]
    responses: Floats
    low: Floats
    high: Floats


def response_count(model: Model) -> int:
    """1 for a mean or the probability of an event; else one for each class, or none if it gives no probabilities."""
    if model.predictor.glm is not None:
        return 1
    return model.class_count if model.predictor.has_probabilities else 0


def effect_inputs(model: Model) -> list[str]:
    """The inputs that a term uses, except free text, which has no effect that one figure could state."""
    encoding = model.encoding
    names = dict.fromkeys(use.name for use in column_uses(encoding.specification.variables))
    return [name for name in names if encoding.input_named[name].type != "text"]


@np.errstate(all="ignore")
def marginal_effects(sample: Sample) -> list[Effect]:
    """For a number, the weighted mean over the rows of ∂μ/∂input, through every term that uses it.

    For a level or a band, the weighted mean of μ with every row moved into it, less that with every row moved into the
    reference.
    """
    scenarios = {name: Scenarios(sample, name) for name in effect_inputs(sample.model)}
    levels = {name: _levels(sample, name) for name in scenarios}
    numbers = [name for name in scenarios if levels[name] is None]
    slope = dict(zip(numbers, slopes(sample, [scenarios[name] for name in numbers]), strict=True))
    return [
        effect
        for name in scenarios
        for effect in _effects_of(sample, name, scenarios[name], levels[name], slope.get(name))
    ]


def _effects_of(
    sample: Sample, name: str, scenarios: Scenarios, levels: ContrastLevels | None, slope: Total | None
) -> list[Effect]:
    def effect(total: Total, level: str | None = None, reference: str | None = None) -> Effect:
        if not _is_estimable(sample.model, total, scenarios.columns):
            return Effect(name, level, reference, total.values * np.nan, np.nan)
        error = _std_error(sample.model, total, scenarios.columns)
        freedom = sample.model.estimate.freedom_of(scenarios.columns)
        return Effect(name, level, reference, total.values / total.weight, error, freedom)

    if slope is not None:
        return [effect(slope)]
    if levels is None:
        levels = steps_of(sample.model.encoding, name, sample.frame, sample.observations.positions)
        if levels is None:
            return [Effect(name, None, None, np.full(response_count(sample.model), np.nan), np.nan)]
    totals = scenarios.as_in_rows(levels.rows)
    reference = levels.reference
    return [
        effect(total - totals[reference], level, levels.names[reference])
        for position, (level, total) in enumerate(zip(levels.names, totals, strict=True))
        if position != reference
    ]


@np.errstate(all="ignore")
def effect_curve(sample: Sample, name: str, confidence: float, positions: Ints | None = None) -> EffectCurve:
    """The weighted mean m of μ over the rows, with the input set to each level, or to numbers across its range.

    The band is g⁻¹(g(m) ± t × error / g⁻¹′(g(m))), which keeps it among the means that the link g allows.
    `positions` chooses some rows of the sample's frame, such as one group's.
    """
    model = sample.model
    positions = sample.observations.positions if positions is None else positions
    scenarios = Scenarios(sample, name, positions)
    points: Floats | list[str]
    if (levels := _levels(sample, name)) is not None:
        points = levels.names
        totals = scenarios.as_in_rows(levels.rows)
    else:
        points = _grid(sample.frame.numbers[name][positions])
        totals = scenarios.at_values(points)
    responses = np.stack([total.values / total.weight for total in totals], axis=1)
    errors = np.array([_std_error(model, total, scenarios.columns) for total in totals])
    if why_no_confidence(model):
        errors = np.full_like(errors, np.nan)
    if model.predictor.glm is None:
        return EffectCurve(points, responses, errors, errors)
    link = model.predictor.glm.link
    eta = link.apply(responses[0])
    margin = critical_value(confidence, model.estimate.degrees_of_freedom) * errors / link.derivative(eta)
    return EffectCurve(points, responses, link.inverse(eta - margin), link.inverse(eta + margin))


def _levels(sample: Sample, name: str) -> ContrastLevels | None:
    return levels_of(sample.model.encoding, name, sample.frame, sample.observations.positions)


def _grid(values: Floats) -> Floats:
    """Even steps, with quantiles among them so that a skewed column has detail where its rows are."""
    shares = np.linspace(0, 1, _CURVE_POINTS // 2)
    quantiles = np.nanquantile(values, shares)
    return np.unique(np.concatenate([quantiles, quantiles[0] + shares[1:-1] * (quantiles[-1] - quantiles[0])]))


def _shifted_gradient(model: Model, total: Total) -> Floats:
    """Of the average, with respect to the coefficients of the shifted columns, whose covariance is the stored one."""
    center = model.estimate.center
    gradient = total.gradient / total.weight
    return gradient if center is None else gradient - gradient[0] * center


def _std_error(model: Model, total: Total, columns: Ints) -> float:
    """√(gᵀ C g), for the gradient g and the covariance C. There is none if the input's `columns` saw the target."""
    estimate = model.estimate
    if estimate.factor is None or why_no_errors(model) or estimate.taught[columns].any():
        return np.nan
    return float(estimate.errors_of(Matrix(_shifted_gradient(model, total)[:, None]))[0])


def _is_estimable(model: Model, total: Total, columns: Ints) -> bool:
    """Not if it rests on one of its input's columns that depended on others, and so was given no coefficient."""
    dependencies = model.estimate.dependencies
    if dependencies is None or not np.isnan(model.estimate.coefficients[:, columns]).any():
        return True
    if model.outputs > 1:  # there is no gradient to test it with
        return False
    gradient = _shifted_gradient(model, total)
    return bool((np.abs(dependencies @ gradient) <= 1e-6 * np.abs(dependencies) @ np.abs(gradient) + 1e-12).all())
