"""A model beside rows with a known target: what every diagnostic starts from."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from betaline.caching import cached_property
from betaline.engine.data.frame import Frame
from betaline.engine.data.memory import MemorySource
from betaline.engine.data.source import Block
from betaline.engine.data.within import incidence
from betaline.engine.diagnostics.design_effects import design_effects
from betaline.engine.fitting.estimate import Training
from betaline.engine.fitting.glm_options import FIRTH
from betaline.engine.fitting.linear import rounding_error
from betaline.engine.fitting.options import PENALTY
from betaline.engine.glm.distributions import Glm
from betaline.engine.glm.loss import Loss
from betaline.engine.models.absorbing import MOST_LEVERAGE_CELLS
from betaline.engine.models.estimability import not_estimable
from betaline.engine.models.model import Model
from betaline.engine.models.observations import Observations, Selection, at_fitted_levels, observe, select_rows
from betaline.engine.models.row_checks import refuse
from betaline.engine.numerics.arrays import Floats, Ints, ratio
from betaline.engine.numerics.freedom import Freedom
from betaline.engine.solvers.basis import Basis, find_basis
from betaline.engine.solvers.cross_products import CrossProducts, cross_products
from betaline.engine.solvers.level_equations import LevelEquations
from betaline.errors import invalid

MAX_DESIGN_COLUMNS = 1500
OFF_CENTER = "A quantile other than the median lies off the middle on purpose, so squared residuals do not judge it."
# Working weights are held within this factor of 1, so that sums of their products stay within floating point.
WEIGHT_RANGE = 1e100


def can_refit(model: Model, frame: Frame) -> bool:
    return all(name in frame.numbers or name in frame.categories for name in model.recipe.specification.columns)


def require_deviance(model: Model) -> None:
    if model.predictor.glm is not None and (unknown := model.predictor.glm.distribution.unknown_shape):
        detail = f"The model has no deviance to judge rows by. Import its coefficients again with `{unknown[0]}`."
        raise invalid("shape_unknown", detail)


def usable_rows(model: Model, frame: Frame) -> Selection:
    """Terms that selection left out still decided which rows were fitted, so they count where they are present."""
    require_deviance(model)
    specification = model.recipe.specification if can_refit(model, frame) else model.encoding.specification
    recipe = replace(model.recipe, specification=specification, missing="drop")
    return at_fitted_levels(model, frame, select_rows(recipe, frame, model.encoding.learnt))


def observed(model: Model, frame: Frame, selection: Selection) -> Observations:
    """Refuses the rows that the model has no prediction for."""
    observations = observe(model.recipe, model.plan, model.classes, frame, selection)
    refuse(not_estimable(model, observations.design), selection.used)
    return observations


@dataclass(frozen=True)
class Sample:
    """Arrays cover the rows in use. `unavailable` gathers why figures are undefined, by figure.

    Unless `is_training`, the rows had no say in the fit: they used no degrees of freedom and moved no estimate.
    """

    model: Model
    observations: Observations
    is_training: bool = True
    unavailable: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, model: Model, frame: Frame) -> "Sample":
        selection = usable_rows(model, frame)
        selection.completeness.check()
        if model.recipe.has_sampling_weights and selection.weights is not None:
            selection = replace(selection, weights=selection.weights / selection.weights[selection.used].mean())
        observations = observed(model, frame, selection)
        return cls(model, replace(observations, source=observations.source.shifted()))

    @property
    def source(self) -> MemorySource:
        return self.observations.source

    @property
    def frame(self) -> Frame:
        return self.observations.design.frame

    @property
    def count(self) -> int:
        return self.source.rows

    @cached_property
    def row_numbers(self) -> Ints:
        return self.observations.positions + 1

    @property
    def has_additive_errors(self) -> bool:
        """Whether y = μ + ε with one spread for every mean, so that sums of squares and normality have a meaning."""
        return self.has_one_mean and self.glm.distribution.has_additive_errors

    @property
    def estimates_dispersion(self) -> bool:
        """Whether the residuals set the scale of the errors, so that tests are t and F, and not z and χ²."""
        return self.loss.estimates_dispersion

    @property
    def has_fixed_likelihood(self) -> bool:
        """Whether the likelihood takes the dispersion to be 1, even if the errors were widened."""
        return not self.estimates_dispersion or self.model.estimate.is_widened

    @property
    def has_one_mean(self) -> bool:
        """Whether each row has a single expected value: a number, a count or the probability of an event."""
        return self.model.predictor.glm is not None

    @property
    def is_likelihood_fit(self) -> bool:
        model = self.model
        is_penalized = model.estimate.penalty != 0 or model.recipe.options[FIRTH] or self.is_held
        return model.recipe.family.likelihood and not is_penalized and model.predictor.is_one_likelihood

    @cached_property
    def is_held(self) -> bool:
        """Whether a bound keeps some coefficient from where the rows would take it."""
        return bool(self.model.encoding.held(self.model.estimate.coefficients).any())

    @property
    def quantile(self) -> float | None:
        """The τ of a model that predicts a quantile of its target, and not the mean."""
        return self.model.recipe.fitted_quantile

    @property
    def is_off_center(self) -> bool:
        """Whether most residuals are meant to lie on one side of 0, so that their squares measure no error."""
        return self.quantile not in (None, 0.5)

    @property
    def is_least_squares(self) -> bool:
        """Whether the residuals are what projecting these very rows on the design leaves."""
        return self.is_training and self.loss.quadratic and self.is_likelihood_fit

    @property
    def is_shrunk(self) -> bool:
        """Whether the fit leaves part of what its terms explain in the residuals, on purpose."""
        return self.model.estimate.penalty != 0 or self.model.recipe.family.shrinks or self.is_held

    @cached_property
    def is_exact(self) -> bool:
        """Whether the residuals are only rounding error."""
        if self.is_out_of_range:
            return False
        misses = self.y - self.fitted
        if not self.estimates_dispersion:
            return bool(np.abs(misses).max() <= 1e-14 * np.abs(self.y).max())
        if not self.loss.quadratic:  # an iterative fit stops short of the last digits
            return bool((np.abs(misses) <= 1e-9 * np.abs(self.y)).all())
        size = float(np.average(self.y**2, weights=self.weights) ** 0.5)
        miss = np.average(misses**2, weights=self.weights) ** 0.5
        return (self.is_least_squares and self.was_exact) or bool(miss <= rounding_error(self.model.estimate, size))

    @property
    def lacks_scale(self) -> bool:
        """Whether the dispersion would have to be estimated from rounding error."""
        return self.estimates_dispersion and self.is_exact

    @property
    def was_exact(self) -> bool:
        """Whether the fit of the training rows was exact, in the sense of `is_exact`."""
        return any(notice.code in ("perfect_fit", "no_residual_df", "zero_scale") for notice in self.model.notices)

    @cached_property
    def y(self) -> Floats:
        return self.source.used(self.source.y)

    @cached_property
    def weights(self) -> Floats:
        return np.ones(self.count) if self.source.weights is None else self.source.used(self.source.weights)

    @property
    def given_weights(self) -> Floats:
        """The weights in the caller's own units, for totals. `weights` has sampling weights scaled to a mean of 1."""
        name = self.model.recipe.roles.weights
        return self.weights if name is None else self.source.used(self.frame.numbers[name])

    @cached_property
    def has_case_weights(self) -> bool:
        """Whether the weights only say how much each label or whole count matters.

        Otherwise they are the trials behind a share, the exposure behind a rate, or a number's precision.
        """
        if (self.weights == 1).all():
            return False
        if self.model.classes is not None:
            return not self.model.classes.shares
        if self.model.recipe.has_sampling_weights:
            return True
        are_cases = self.model.estimate.is_widened or not self.glm.distribution.weights_are_precisions
        return are_cases and bool((self.y == np.floor(self.y)).all())

    @property
    def clusters(self) -> list[Ints]:
        """For each column of clusters, the code of each row's cluster: (rows,)."""
        return [labels.codes[self.observations.positions] for labels in self.source.groups.values()]

    @cached_property
    def design_effects(self) -> Floats:
        """How many times each weighted residual's variance exceeds what the fit takes it to be: (rows,).

        An estimated dispersion has taken in their mean already.
        """
        if not (self.has_case_weights and self.has_one_mean):
            return np.ones(self.count)
        effects = self.weights if self.model.classes is None else design_effects(self.fitted, self.y, self.weights)
        return effects / effects.mean() if self.estimates_dispersion else effects

    @cached_property
    def mean_design_effect(self) -> float:
        """About how many times the estimates' variance exceeds the classical one, on account of case weights."""
        if not (self.has_case_weights and self.has_one_mean):
            return 1.0
        return float(np.average(self.design_effects, weights=self.working_weights))

    @cached_property
    def scores(self) -> Floats:
        """The predictor's scores with any offset, of shape (outputs, rows)."""
        eta = self.model.scores(self.observations.design, self.source.offset)
        eta = eta if self.source.index is None else eta[:, self.source.index]
        if not (finite := np.isfinite(eta).all(axis=0)).all():
            detail = f"The prediction overflows in row {self.row_numbers[~finite][0]}. Check its values' units."
            raise invalid("out_of_range", detail, field="data")
        return eta

    @cached_property
    def eta(self) -> Floats:
        """The scores or, where each row has one mean, its one linear predictor, of shape (1, rows)."""
        return self.model.predictor.eta(self.scores)[None] if self.has_one_mean else self.scores

    @property
    def glm(self) -> Glm:
        """The link and the distribution. Only a model with one mean for each row has them."""
        assert self.model.predictor.glm is not None
        return self.model.predictor.glm

    @cached_property
    def fitted(self) -> Floats:
        return self.glm.link.inverse(self.eta[0])

    @cached_property
    def variances(self) -> Floats:
        """V(μ): each row's variance under the model, up to the dispersion and before its weight."""
        return self.glm.variance(self.eta[0])

    @cached_property
    def information(self) -> Floats:
        """(dμ/dη)² / V(μ): what each row tells of its linear predictor, before its weight."""
        return self.glm.information(self.eta[0])

    @cached_property
    def working_weights(self) -> Floats:
        """W = w (dμ/dη)² / V(μ), (rows,), as R's `weights(fit, "working")`."""
        return self.weights * np.clip(self.information, 1 / WEIGHT_RANGE, WEIGHT_RANGE)

    @cached_property
    def working_residuals(self) -> Floats:
        """(y − μ) / (dμ/dη), (rows,), as R's `residuals(fit, "working")`."""
        signs = np.where(self.glm.link.derivative(self.eta[0]) < 0, -1, 1)
        return np.asarray(signs * self.pearson / np.sqrt(self.working_weights))

    @cached_property
    def pearson(self) -> Floats:
        """(y − μ) √(w / V(μ)), (rows,), as R's `residuals(fit, "pearson")`."""
        return np.asarray(self.glm.pearson(self.eta[0], self.y) * np.sqrt(self.weights))

    def dispersion(self, freedom: float) -> float:
        """φ on these rows: Pearson's χ² over its degrees of `freedom` where it is estimated, and otherwise 1."""
        return ratio(self.pearson @ self.pearson, freedom) if self.estimates_dispersion else 1.0

    @cached_property
    def is_out_of_range(self) -> bool:
        """Whether some row is so far from its prediction that sums of squared residuals mean nothing."""
        if not self.has_one_mean:
            return False
        if self.has_additive_errors:
            return not np.abs(self.pearson).max() < 1e150
        return not np.maximum(self.pearson**2 / self.weights, self.information).max() < WEIGHT_RANGE

    @property
    def loss(self) -> Loss:
        """The loss that goes with `eta`."""
        return self.model.predictor.glm or self.model.predictor.loss

    @cached_property
    def deviances(self) -> Floats:
        """Each row's share of the deviance, w d(y, μ): (rows,)."""
        return self.weights * self.model.predictor.deviance(self.scores, self.y)

    @property
    def absorbs(self) -> bool:
        """Whether absorbed effects were fitted to these rows, and so have taken their part of every column."""
        return self.is_training and self.model.estimate.absorbed is not None

    @cached_property
    def within(self) -> MemorySource:
        """The rows, with what any such effects leave of the columns."""
        estimate = self.model.estimate
        if estimate.absorbed is None or estimate.center is None or not self.is_training:
            return self.source
        return estimate.absorbed.source(self.source, estimate.center, estimate.coefficients[0])

    @cached_property
    def level_codes(self) -> Ints:
        """The levels of the absorbed effects, (effects, rows)."""
        assert self.model.estimate.absorbed is not None
        return self.model.estimate.absorbed.levels.of(self.observations.design, self.source.positions)

    @cached_property
    def _level_equations(self) -> LevelEquations:
        assert self.model.estimate.absorbed is not None
        return LevelEquations(self.level_codes, self.model.estimate.absorbed.levels.sizes, self.working_weights)

    def net_of_effects(self, added: Callable[[Block], Floats]) -> Callable[[Block], Floats]:
        """From a function that gives further columns (k, rows) of a block, one that gives what the effects leave."""
        if not self.absorbs:
            return added
        columns = np.hstack(self.working.sweep(lambda block: [added(block)]))
        weights = self.working_weights
        levels = len(self._level_equations.totals)
        squares = np.square(columns) @ weights
        means = self._level_equations.solve(incidence(self.level_codes, levels, weights).T @ columns.T, squares)
        columns -= (incidence(self.level_codes, levels) @ means).T
        columns[np.square(columns) @ weights < 1e-16 * squares] = 0
        spread = np.array([self.source.spread(column) for column in columns])
        return lambda block: spread[:, block.rows]

    @cached_property
    def working(self) -> MemorySource:
        """The rows under the weights of the fit's last step, in which it is a least-squares fit."""
        if self.loss.quadratic:
            return self.within
        return replace(self.within, weights=self.source.spread(self.working_weights))

    @cached_property
    def products(self) -> CrossProducts:
        return cross_products(self.within, with_gram=True)

    @cached_property
    def basis(self) -> Basis | None:
        """An orthonormal basis of the `working` rows; None if the model has none, or finding it would take too long."""
        if not self.has_one_mean or not self.model.predictor.has_coefficients or self.source.width > MAX_DESIGN_COLUMNS:
            return None
        if self.is_out_of_range:
            return None
        products = self.products if self.loss.quadratic else cross_products(self.working, with_gram=True)
        return find_basis(self.working, products)

    @cached_property
    def level_fit_variances(self) -> Floats:
        """With credibility: each row's working weight times the variance of its score's error, (rows,)."""
        estimate = self.model.estimate
        levels = self.model.levels_of(self.frame)
        source = replace(self.source, shift=estimate.center)
        errors = source.sweep(lambda block: [estimate.errors_with_levels(block.x, levels[block.rows])])
        return np.asarray(self.working_weights * np.square(np.concatenate(errors)))

    def freedom(self, kept: Ints) -> Freedom:
        """Of a fit to these rows of the design columns that are `kept`, beside the model's effects of groups."""
        return self.model.encoding.freedom(self.count, kept, self.model.estimate.effects * self.is_training)

    def leverage(self, basis: Basis) -> Floats:
        """The diagonal of the hat matrix: hᵢ = wᵢ xᵢᵀ (XᵀWX)⁻¹ xᵢ, under the working weights: R's `hatvalues`.

        With credibility, X has the groups' levels too, and their ridges are added to XᵀWX.
        """
        estimate = self.model.estimate
        if estimate.level_factor is not None and estimate.dispersion > 0:
            return np.asarray(np.minimum(self.level_fit_variances / estimate.dispersion, 1))
        parts = self.working.sweep(lambda block: [block.weigh(np.square(block.x.times(basis.whitener.T)).sum(axis=0))])
        leverage = np.concatenate(parts)
        if self.absorbs:
            leverage += self.working_weights * self._level_equations.variances(MOST_LEVERAGE_CELLS).at(self.level_codes)
        return np.asarray(np.minimum(leverage, 1))

    @cached_property
    def unpenalized(self) -> "Sample | None":
        """The same terms refitted without their penalty; None where there is none, or too few rows to do without."""
        model = self.model
        if not (self.is_training and model.estimate.penalty and self.basis):
            return None
        if self.freedom(self.basis.kept).unspanned <= 1:
            return None
        options = model.recipe.options.with_value(PENALTY, 0.0)
        estimate = model.recipe.family.fit(Training(self.source, model.encoding, model.class_count, options))
        refitted = replace(model, recipe=replace(model.recipe, options=options), estimate=estimate)
        return Sample(refitted, self.observations)

    @property
    def why_no_basis(self) -> str:
        if self.is_out_of_range and not self.model.predictor.takes_any_score:
            return "Some predictions overflow, or leave the range in which the link gives a mean."
        if self.is_out_of_range:
            return "Some predictions overflow, or give what happened a chance that rounds to 0."
        if self.source.width > MAX_DESIGN_COLUMNS:
            return f"The design has more than {MAX_DESIGN_COLUMNS} columns."
        return "It needs a model that is linear in its terms and has one expected value a row."
