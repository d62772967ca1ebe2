"""A fit with credibility: from REML's answer to an estimate, with errors that allow for the groups' effects."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from betaline.engine.data.memory import MemorySource
from betaline.engine.fitting.decomposition import Decomposition
from betaline.engine.fitting.estimate import Estimate, Training
from betaline.engine.formula.transforms.credibility import Credibility
from betaline.engine.glm.covariances import unshifted
from betaline.engine.glm.distributions import Glm
from betaline.engine.numerics.arrays import Floats, ratio
from betaline.engine.numerics.freedom import Freedom
from betaline.engine.options import Option
from betaline.engine.predictors.linear import linear_predictor
from betaline.engine.solvers.likelihood import null_deviance
from betaline.engine.solvers.mixed_equations import Groups, MixedEquations
from betaline.engine.solvers.reml import RemlFit, fit_reml
from betaline.errors import InvalidInputError, invalid, listing, quoted

MAX_FURTHER_LEVELS = 5000
_MOST_COVARIANCE_CELLS = 1_000_000


@dataclass(frozen=True)
class CredibilityFit:
    """`learnt` is what each group's transform now holds. `source` has the effects in its offset."""

    estimate: Estimate
    learnt: dict[str, dict[str, Any]]
    source: MemorySource


def check_levels(groups: Sequence[Credibility]) -> None:
    by_size = sorted(groups, key=lambda group: -group.level_count)
    further = by_size[1:]
    if (count := sum(group.level_count for group in further)) > MAX_FURTHER_LEVELS:
        detail = (
            f"Beside {quoted(by_size[0].label)}, the groups with credibility have {count} levels, and may have "
            f"{MAX_FURTHER_LEVELS} in all. Leave one out, or merge its rare levels, as in (1 | lump(g, 20))."
        )
        raise invalid("too_many_levels", detail, field="formula", column=further[0].column_name)


def cells_held(groups: Sequence[Credibility], rows: int, dense_columns: int, width: int) -> int:
    """About how many numbers the fit holds: the design, a few for each row and level, and the further groups' block."""
    if not groups:
        return 0
    sizes = [group.level_count for group in groups]
    further = sum(sizes) - max(sizes)
    return rows * (dense_columns + 12 + 8 * len(sizes) ** 2) + sum(sizes) * (10 * width + 150) + 6 * further**2


def fit_credibility(
    training: Training, glm: Glm, fit: Callable[[Training], Estimate], options: Mapping[str, Option[Any]]
) -> CredibilityFit:
    """`fit` is the family's own, `glm` its loss, and `options` are its options by name.

    Once REML has found the effects, the coefficients are those of the family's fit with the effects as an offset. So
    that fit gives the statistics and the warnings, and only its errors are replaced.
    """
    source = training.in_memory.keeping_blocks()
    training = replace(training, source=source)
    transforms = sorted(training.encoding.credibility, key=lambda group: -group.level_count)
    _check_identified(training, glm, transforms)
    plain = fit(training)
    codes = [group.positions(source.frame)[source.positions] for group in transforms]
    groups = Groups.of(codes, [group.level_count for group in transforms])
    decomposition = Decomposition.of(training)
    if glm.estimates_shape:
        glm = glm.distribution.as_fitted(plain.statistics).glm(glm.link)
    try:
        found = _reml(decomposition, groups, glm, plain)
        equations = MixedEquations(groups, found.information, found.ridges)
    except np.linalg.LinAlgError:
        raise _no_solution(transforms) from None
    if not np.isfinite([*found.variances, found.effects.sum()]).all():
        raise _no_solution(transforms)
    freedom = np.where(found.variances > 0, equations.freedom, 0)

    of_rows = found.effects[groups.levels]
    offset = source.spread(of_rows.sum(axis=0))
    given = replace(source, offset=offset if source.offset is None else offset + source.offset, keep_blocks=None)
    settled = training.options
    for name, value in found.glm.distribution.shape.items():
        settled = settled.with_value(options[name], value)
    estimate = fit(replace(training, source=given, options=settled, effects=float(freedom.sum())))
    estimate = _with_statistics(estimate, plain, found.glm, source, float(freedom.sum()))
    if estimate.is_widened:  # the rows say less than REML took them to, and the effects vary as much as it found
        equations = MixedEquations(groups, found.information, found.ridges * estimate.dispersion)
    order = [transforms.index(group) for group in training.encoding.credibility]
    errors = _Errors(found, equations, float(np.nan_to_num(estimate.dispersion)))
    estimate = errors.added_to(estimate, decomposition, order)
    weights = None if source.weights is None else source.used(source.weights)
    learnt = {
        group.call.text: group.learnt
        | {
            "variance": float(found.variances[at]),
            "degrees_of_freedom": float(freedom[at]),
            "mean": float(np.average(of_rows[at], weights=weights)),
            "effects": found.effects[span].tolist(),
            "std_errors": errors.std_errors[span].tolist(),
            "credibilities": errors.credibilities[span].tolist(),
        }
        for at, (group, span) in enumerate(zip(transforms, groups.spans, strict=True))
    }
    return CredibilityFit(replace(estimate, converged=estimate.converged and found.converged), learnt, given)


def _no_solution(groups: Sequence[Credibility]) -> InvalidInputError:
    detail = (
        f"These rows do not determine the effects of {listing([group.label for group in groups])} beside the terms. "
        "Remove any term that separates the outcomes, or use a coarser group."
    )
    return invalid("no_solution", detail, field="formula")


def _check_identified(training: Training, glm: Glm, groups: Sequence[Credibility]) -> None:
    """A level's effect can be told from the noise of its only row just where the distribution fixes that noise."""
    source = training.in_memory
    if training.classes > 2:
        detail = f"Credibility needs a target of two classes, and this one has {training.classes}."
        raise invalid("too_many_classes", detail, field="formula")
    are_labels = training.classes and np.isin(source.used(source.y), (0, 1)).all()
    if groups[0].level_count == source.rows and (glm.estimates_dispersion or glm.estimates_shape or are_labels):
        detail = (
            f"Every level in {quoted(groups[0].label)} has one row, so its effect cannot be told from that row's "
            "noise. Use a coarser group, or leave it out."
        )
        raise invalid("too_few_rows", detail, field="formula", column=groups[0].column_name)


def _reml(decomposition: Decomposition, groups: Groups, glm: Glm, plain: Estimate) -> RemlFit:
    source = decomposition.training.in_memory
    basis = decomposition.basis
    start = source.reshift(plain.predictor.effective)[0]
    codes = {notice.code for notice in plain.notices}
    is_separated = "separation" in codes
    is_exact = bool(codes & {"perfect_fit", "no_residual_df"})
    is_exact |= is_separated and plain.statistics["deviance"] < 1e-6 * source.total_weight
    is_exact |= not source.used(source.y).any()
    columns, whitener = source, basis.whitener
    if basis.ill_conditioned:  # sums of products of the columns as they stand would lose too many digits
        scores = np.concatenate(source.sweep(lambda block: [block.predictor(start[None])[0]]))
        columns = replace(source.whitened(whitener), offset=source.spread(scores)).keeping_blocks()
        start, whitener = np.zeros(basis.rank), np.eye(basis.rank)
    found = fit_reml(columns, groups, glm, start, whitener, is_separated=is_separated, is_exact=is_exact)
    return replace(found, whitener=basis.whitener @ found.whitener) if basis.ill_conditioned else found


def _with_statistics(estimate: Estimate, plain: Estimate, glm: Glm, source: MemorySource, effects: float) -> Estimate:
    """The null model has no effects, and F does not hold where they are shrunk."""
    statistics = {**estimate.statistics, "df_effects": effects, "null_deviance": plain.statistics["null_deviance"]}
    if glm.estimates_shape:  # the family was given it, and so did not count it
        statistics["null_deviance"] = null_deviance(source, glm)
        statistics["aic"] += 2
        statistics["bic"] += np.log(source.rows)
        estimate = replace(estimate, predictor=linear_predictor(estimate.coefficients, glm))
    unexplained = ratio(statistics["deviance"], statistics["null_deviance"])
    if glm.quadratic:
        of_null = Freedom(source.rows, source.intercept).residual
        statistics["adj_r_squared"] = 1 - unexplained * ratio(of_null, statistics["df_residual"])
        statistics |= {"f_statistic": np.nan, "f_p_value": np.nan} if effects else {}
    statistics["r_squared" if glm.quadratic else "pseudo_r_squared"] = 1 - unexplained
    return replace(estimate, statistics=statistics, target_deviation=plain.target_deviation)


class _Errors:
    """The covariance φH⁻¹ of the errors in the coefficients and the effects, which takes the variances as known."""

    def __init__(self, found: RemlFit, equations: MixedEquations, dispersion: float) -> None:
        self._found = found
        self._equations = equations
        self._dispersion = dispersion
        varies = np.repeat(found.variances > 0, equations.groups.sizes)
        shared, own = equations.level_covariance(_MOST_COVARIANCE_CELLS)
        self.credibilities = varies * (1 - equations.ridges * (own + np.square(shared).sum(axis=1))).clip(0, 1)
        self._level_factor = np.hstack([equations.level_factor, shared]) * (varies[:, None] * dispersion**0.5)
        self._level_variances = varies * own * dispersion
        self.std_errors = np.sqrt(self._level_variances + np.square(self._level_factor).sum(axis=1))

    def added_to(self, estimate: Estimate, decomposition: Decomposition, order: list[int]) -> Estimate:
        """`order` gives the solver's number for each of the formula's groups."""
        if estimate.std_errors is None:
            return estimate
        factor = self._found.whitener @ self._equations.factor
        whole = decomposition.with_errors(estimate, factor * self._dispersion**0.5)
        assert whole.std_errors is not None
        whole = replace(
            whole,
            std_errors=np.where(np.isnan(estimate.std_errors), np.nan, whole.std_errors),
            test_freedom=self._test_freedom(unshifted(decomposition.training.source, factor), estimate),
        )
        if estimate.factor is None or factor.shape[1] < decomposition.basis.rank:
            return replace(whole, factor=None)
        spans = self._equations.groups.spans
        unseen = np.zeros((1, self._level_factor.shape[1]))
        factors = [part for at in order for part in (self._level_factor[spans[at]], unseen)]
        variances = [part for at in order for part in (self._level_variances[spans[at]], self._found.variances[[at]])]
        return replace(whole, level_factor=np.vstack(factors), level_variances=np.concatenate(variances))

    def _test_freedom(self, factor: Floats, estimate: Estimate) -> Floats | None:
        """Satterthwaite's 1 / Σ aₖ² / νₖ for each coefficient, (width,), taking the variances to be independent.

        aₖ is the share of its variance that is owed to the variance of a group, or to that of the noise, and νₖ are the
        degrees of freedom behind that variance. So a term that differs only between a few groups gets only a few.
        """
        if not self._found.variances.any():
            return None
        equations = self._equations
        variances = np.square(factor).sum(axis=1)
        of_noise = np.ones(len(factor))
        total = np.zeros(len(factor))
        for at in np.flatnonzero(self._found.variances):
            span = equations.groups.spans[at]
            levels, credibilities = equations.level_factor[span], self.credibilities[span]
            shares = equations.ridges[span.start] * ((factor @ (levels.T @ levels)) * factor).sum(axis=1) / variances
            total += shares**2 * credibilities.sum() / (equations.freedom[at] * np.square(credibilities).sum())
            of_noise -= shares
        return np.asarray(np.nan_to_num(1 / (total + of_noise**2 / estimate.interval_freedom), nan=1).clip(1, 1e12))
