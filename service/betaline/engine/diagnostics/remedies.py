"""Advice that the model at hand can take: options that its family accepts, and formulas in its own names.

No remedy undoes another. Nothing leads from a robust family back to least squares, from a robust covariance to a fit
that cannot have one, from a penalty to none, or from a wider distribution back to the normal or the Poisson.
"""

from collections import Counter
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
import scipy

from betaline.engine.diagnostics.auxiliary_regressions import (
    curvable_inputs,
    extends_design,
    plain_inputs,
    square_tests,
)
from betaline.engine.diagnostics.sample import Sample
from betaline.engine.fitting.glm_options import DISPERSION, FIRTH
from betaline.engine.fitting.options import COVARIANCE, FOLDS, PENALTY, SELECT
from betaline.engine.formula.design import is_one_number
from betaline.engine.formula.syntax import Symbol, Variable, columns_of, source_of
from betaline.engine.formula.variables import column_uses, is_plain
from betaline.engine.options import Option, Value
from betaline.errors import InvalidInputError

_MOST_LAGS = 3
_INPUTS_TRIED = 5
_NOTABLE_SKEWNESS = 0.5
MISSING_TERM = "look for a term that the model lacks"


def either(*choices: str | None) -> str:
    """One sentence of the choices that apply."""
    sentence = ", or ".join(choice for choice in choices if choice) or MISSING_TERM
    return f"{sentence[:1].upper()}{sentence[1:]}."


@dataclass(frozen=True)
class Remedies:
    """Each is a clause, or None where it does not apply."""

    sample: Sample

    def _accepts(self, option: str) -> bool:
        return option in self.sample.model.recipe.family.accepts

    def _allows(self, option: Option[Value], value: Value) -> bool:
        """Beside the fit's other options, apart from `select`, which a remedy may ask to leave out."""
        recipe = self.sample.model.recipe
        given = {name: kept for name, kept in recipe.options.given.items() if name != SELECT.name}
        try:
            options = recipe.family.options_with(given | {option.name: value})
            recipe.family.check(options, [])
            replace(recipe, options=options).check_credibility()
        except InvalidInputError:
            return False
        return True

    @property
    def _has_effects(self) -> bool:
        """Of groups, be they absorbed or shrunk. Neither a penalised fit nor a robust one can have those."""
        return self._absorbs or bool(self.sample.model.encoding.credibility)

    @property
    def _absorbs(self) -> bool:
        """Another family or a penalty would then mean giving up the effects."""
        return bool(self.sample.model.encoding.absorbed)

    @property
    def _target(self) -> str:
        return source_of(self.sample.model.encoding.specification.target)

    @property
    def _is_classical(self) -> bool:
        return not self.sample.model.recipe.covariance.is_robust

    def _other_fit(self, change: str) -> str:
        """Neither a penalty, nor a robust family, nor a quasi-likelihood can select terms."""
        selects = self.sample.model.recipe.options[SELECT] is not None
        return f"refit with {change}" + (", leaving out `select`" if selects else "")

    def _other_family(self, family: str) -> str:
        """One that is to be fitted without a penalty."""
        if self._accepts("penalty"):
            return f"refit with family={family}, leaving out `penalty`"
        return self._other_fit(f"family={family}")

    def covariance(self, kind: str) -> str | None:
        sample = self.sample
        if sample.is_shrunk or sample.model.recipe.family.resists_outliers:
            return None
        if self._absorbs:  # leverages can take too long, and the levels' rows are what is related
            kind = {"hc3": "hc1", "hac": "cluster, by the column of an effect"}.get(kind, kind)
            return f"refit with covariance={kind}"
        if self._accepts("covariance"):
            return f"refit with covariance={kind}" if self._allows(COVARIANCE, kind) else None
        return self._other_family(f"ols and covariance={kind}") if sample.has_additive_errors else None

    @property
    def logarithm(self) -> str | None:
        model = self.sample.model
        if model.recipe.roles.offset or model.encoding.offsets or not is_plain(model.encoding.specification.target):
            return None
        return f"model log({self._target})" if self.sample.has_additive_errors and self.sample.y.min() > 0 else None

    @property
    def gamma(self) -> str | None:
        """For least squares on a positive target that is skewed to the right. Unlike a logarithm, it keeps the mean."""
        sample = self.sample
        if not (self.logarithm and sample.is_likelihood_fit and scipy.stats.skew(sample.y) > _NOTABLE_SKEWNESS):
            return None
        return None if self._absorbs else "refit with family=gamma"

    @property
    def wider_distribution(self) -> str | None:
        """For whole counts, which have a likelihood to estimate their spread by."""
        sample = self.sample
        distribution = sample.glm.distribution
        if self._absorbs or sample.model.classes is not None or (sample.y != np.floor(sample.y)).any():
            return None
        if distribution.has_poisson_variance or distribution.is_widened:
            return "refit with family=negative_binomial"
        return next((f"leave out `{name}`, so that it is estimated" for name in distribution.shape), None)

    @property
    def estimated_dispersion(self) -> str | None:
        return self._other_fit("dispersion=estimated") if self._allows(DISPERSION, "estimated") else None

    @property
    def firth_without_selection(self) -> str | None:
        """A fit's own warning advises Firth's penalty only where it can simply be added."""
        selects = self.sample.model.recipe.options[SELECT] is not None
        return self._other_fit("firth=true") if selects and self._allows(FIRTH, True) else None

    @property
    def precision_weights(self) -> str | None:
        return "give `weights` that fall as the variance rises" if self._accepts("weights") else None

    @property
    def lag(self) -> str | None:
        """The nearest lag of the target that the formula lacks. Labels cannot be lagged."""
        model = self.sample.model
        if model.classes is not None or self._absorbs:  # beside effects, its estimate is biased (Nickell 1981)
            return None
        specification = model.recipe.specification
        targets = {column.name for column in columns_of(specification.target)}
        taken = {use.lag for use in column_uses(specification.variables) if use.name in targets}
        free = [lag for lag in range(1, _MOST_LAGS + 1) if lag not in taken]
        return f"add lag({self._target}, {free[0]})" if free else None

    @property
    def robust_fit(self) -> str | None:
        sample = self.sample
        applies = sample.has_additive_errors and sample.is_likelihood_fit and self._is_classical
        return self._other_family("huber") if applies and not self._has_effects else None

    def credibility(self, category: Variable) -> str | None:
        """In place of a plain category, with whatever else has to change for that."""
        model = self.sample.model
        recipe = model.recipe
        is_ridge = recipe.family.likelihood and self.sample.has_additive_errors
        if not (recipe.family.takes_credibility or is_ridge) or model.class_count > 2:
            return None
        if recipe.has_sampling_weights or self._absorbs or not self._is_classical:
            return None
        clause = f"replace {source_of(category)} with (1 | {source_of(columns_of(category)[0])})"
        clause += "" if recipe.family.takes_credibility else " and refit with family=ols"
        unwanted = [f"`{each.name}`" for each in (PENALTY, SELECT, FIRTH) if each.name in recipe.options.given]
        clause += f", leaving out {' and '.join(unwanted)}" if unwanted else ""
        return f"{clause}, for credibility: it shrinks each level by how little data it has"

    @property
    def power(self) -> str | None:
        """A curve for the term whose square explains most of the residuals, be it a plain input or such as log(x)."""
        sample = self.sample
        plain = [Symbol(column.name) for column in curvable_inputs(sample)[:_INPUTS_TRIED]]
        terms: dict[str, Variable] = {source_of(each): each for each in (*plain, *self._computed_terms[:_INPUTS_TRIED])}
        columns = {name: sample.model.encoding.transform(each).evaluate(sample.frame) for name, each in terms.items()}
        bends = {test.name: np.nan_to_num(test.statistic) for test in square_tests(sample, columns)}
        for name in sorted(terms, key=lambda name: -bends.get(name, 0)):
            term, values = terms[name], columns[name]
            if not isinstance(term, Symbol):
                if spline := self._spline_of(term):
                    return spline
            elif extends_design(sample, np.square(values - sample.source.used(values).mean())):
                return self.curve_of(term.name)
        return None

    def curve_of(self, name: str) -> str:
        """For a plain input."""
        source = source_of(Symbol(name))
        spline = self._spline_of(Symbol(name))
        return f"{spline} or poly({source}, 2)" if spline else f"replace {source} with poly({source}, 2)"

    @property
    def _computed_terms(self) -> list[Variable]:
        """Those such as impute(x), of one column that is in no other term."""
        encoding = self.sample.model.encoding
        variables = encoding.specification.variables
        uses = Counter(column.name for variable in variables for column in columns_of(variable))
        numbers = [term.parts[0].variable for term in encoding.terms if is_one_number(term)]
        return [each for each in numbers if not is_plain(each) and [uses[c.name] for c in columns_of(each)] == [1]]

    def _spline_of(self, variable: Variable) -> str | None:
        """If its quartiles differ, as they must to be knots, and the model is linear in its terms.

        A model of each class's covariance would find a spline singular wherever a class misses one of its pieces.
        """
        if not self.sample.model.predictor.has_coefficients:
            return None
        values = self.sample.model.encoding.transform(variable).evaluate(self.sample.frame)
        quartiles = np.quantile(self.sample.source.used(values), np.linspace(0, 1, 5), method="lower")
        if not (np.diff(quartiles) > 0).all():
            return None
        source = source_of(variable)
        return f"replace {source} with ns({source}, df=4)"

    @property
    def interaction(self) -> str | None:
        """Of two numbers, if the formula lacks it and its column would be new."""
        sample = self.sample
        present = {frozenset(term) for term in sample.model.recipe.specification.terms}
        columns = [Symbol(column.name) for column in plain_inputs(sample.model.encoding)[:_INPUTS_TRIED]]
        for first, second in combinations(columns, 2):
            product = sample.frame.numbers[first.name] * sample.frame.numbers[second.name]
            if frozenset([first, second]) not in present and extends_design(sample, product):
                return f"add an interaction such as {source_of(first)}:{source_of(second)}"
        return None

    @property
    def less_penalty(self) -> str | None:
        """A penalty that cross-validation chose is left alone."""
        model = self.sample.model
        if not model.estimate.penalty or model.recipe.options[PENALTY] == "cv":
            return None
        return f"refit with penalty={model.estimate.penalty / 10:.2g}"

    @property
    def penalty(self) -> str | None:
        if (
            self._has_effects
            or not self._is_classical
            or self.sample.count < 2 * self.sample.model.recipe.options[FOLDS]
        ):
            return None
        if not self._accepts("penalty"):
            return self._other_fit("family=ridge")
        return self._other_fit("penalty=cv") if self._allows(PENALTY, "cv") else None

    @property
    def newer_rows(self) -> str | None:
        return None if self.sample.is_training else "refit on rows like these"
