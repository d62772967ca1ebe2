"""A full diagnosis, and what it means in plain words. Each finding names the request that remedies it.

A finding needs both a small p-value and an effect worth acting on, so that a sound model rarely gets one.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from betaline.caching import cached_property
from betaline.engine.diagnostics import quantile_fits
from betaline.engine.diagnostics.assumptions import hosmer_lemeshow, run_tests
from betaline.engine.diagnostics.auxiliary_regressions import curvature_tests, residual_trend
from betaline.engine.diagnostics.collinearity import HIGH_VIF, Collinearity, measure_collinearity
from betaline.engine.diagnostics.influence import UnusualRows, unusual_rows
from betaline.engine.diagnostics.remedies import MISSING_TERM, Remedies, either
from betaline.engine.diagnostics.residuals import Residuals, compute_residuals
from betaline.engine.diagnostics.sample import Sample
from betaline.engine.diagnostics.significance import LEVEL, Test
from betaline.engine.diagnostics.thin_levels import FEW_ROWS, thin_categories
from betaline.engine.formula.syntax import columns_of, source_of
from betaline.engine.solvers.likelihood import null_deviance
from betaline.errors import Notice, listing, quoted

_FROM_THE_FIT = (
    "separation",
    "collinear",
    "not_converged",
    "ill_conditioned",
    "identifier_column",
    "not_separable",
    "perfect_fit",
    "no_residual_df",
)
_OF_INDEPENDENT_ROWS = ("reset", "hosmer_lemeshow", "breusch_pagan", "jarque_bera")


@dataclass(frozen=True)
class Diagnosis:
    sample: Sample
    residuals: Residuals
    collinearity: Collinearity
    tests: list[Test]

    @classmethod
    def of(cls, sample: Sample) -> "Diagnosis":
        return cls(sample, compute_residuals(sample), measure_collinearity(sample), run_tests(sample))

    @cached_property
    def unusual(self) -> UnusualRows:
        return unusual_rows(self.sample, self.residuals, overdispersed=self._overdispersion is not None)

    @cached_property
    def findings(self) -> list[Notice]:
        checks = self._of_fit, self._thin_levels, self._new_rows, self._shape, self._errors, self._rows, self._overlap
        return [finding for check in checks for finding in check()]

    @property
    def _remedies(self) -> Remedies:
        return Remedies(self.sample)

    @property
    def _overdispersion(self) -> Test | None:
        return self._failed("overdispersion", 0.1)

    def _failed(self, name: str, least_effect: float, level: float = LEVEL) -> Test | None:
        test = next((test for test in self.tests if test.name == name), None)
        if test and name in _OF_INDEPENDENT_ROWS:
            test = test.discounted(self._unmodelled_dispersion)
        return test if test and test.p_value < level and test.effect > least_effect else None

    @property
    def _unmodelled_dispersion(self) -> float:
        """It inflates every χ² that trusts the model's variance, so it would be found several times."""
        excess = self._overdispersion
        return 1 if excess is None or self.sample.estimates_dispersion else 1 + excess.effect

    def _of_fit(self) -> Iterator[Notice]:
        for notice in self.sample.model.notices:
            if notice.code == "separation" and (firth := self._remedies.firth_without_selection):
                yield Notice(notice.code, f"{notice.message} Or {firth}.")
            elif notice.code in _FROM_THE_FIT:
                yield notice

    def _thin_levels(self) -> Iterator[Notice]:
        for found in thin_categories(self.sample) if self.sample.is_training else ():
            column = columns_of(found.variable)[0]
            message = (
                f"{found.thin} of the {found.levels} levels of {quoted(column.name)} have few rows or events, so "
                "their estimates are mostly noise. "
            )
            lump = f"merge the rare ones with lump({source_of(column)}, {FEW_ROWS})"
            yield Notice("thin_levels", message + either(self._remedies.credibility(found.variable), lump))

    def _new_rows(self) -> Iterator[Notice]:
        sample = self.sample
        remedy = "Check that they have the training rows' units and source, or refit on rows like them."
        if sample.is_training:
            return
        if test := self._failed("bias", 0.1):
            message = f"On these rows the predictions are too {'low' if test.statistic > 0 else 'high'}"
            yield Notice("bias", f"{message}{self._extent_of_bias()} ({_p(test)}). {remedy}")
        if shortfall := self._shortfall():
            yield Notice("poor_fit", f"{shortfall}. {remedy}")

    def _extent_of_bias(self) -> str:
        sample = self.sample
        quantile = sample.quantile
        if quantile is None:
            return f", by {abs(np.average(sample.y - sample.fitted, weights=sample.weights)):.3g} on average"
        below = np.average(sample.y < sample.fitted, weights=sample.weights)
        return f": {100 * below:.3g}% of targets lie below them, and not {100 * quantile:g}%"

    def _shortfall(self) -> str | None:
        sample = self.sample
        if sample.is_out_of_range:
            return sample.why_no_basis.removesuffix(".")
        if test := self._failed("prediction_error", 0.5 if sample.estimates_dispersion else 0.15):
            measure = "squared error" if sample.has_additive_errors else "deviance"
            return (
                f"These rows' mean {measure} is {1 + test.effect:.3g} times what training leads to expect ({_p(test)})"
            )
        if (sample.model.classes and not sample.model.predictor.has_probabilities) or sample.lacks_scale:
            return None
        if sample.was_exact and sample.is_likelihood_fit:
            return "The model fitted its training rows exactly, but does not fit these"
        if sample.count < 30 or np.ptp(sample.y) == 0:
            return None
        if sample.quantile is None:
            loss = float(sample.deviances.sum())
            null = null_deviance(sample.source, sample.loss)
        else:
            loss, null = quantile_fits.losses(sample, sample.quantile)
        is_worse = loss > null * (1.2 + 15 / sample.count)
        return "The model predicts these rows worse than a constant would" if is_worse else None

    def _shape(self) -> Iterator[Notice]:
        remedies = self._remedies
        curved = [
            test.discounted(self._unmodelled_dispersion)
            for test in curvature_tests(self.sample)
            if np.isfinite(test.p_value)
        ]
        worst = max(curved, key=lambda test: test.statistic, default=None)
        if worst and worst.p_value * len(curved) < LEVEL and worst.effect > 0.002:
            advice = either(remedies.curve_of(worst.name), "transform it")
            yield Notice("nonlinearity", f"The effect of {quoted(worst.name)} is curved ({_p(worst)}). {advice}")
        elif test := self._failed("reset", 0.002):
            advice = either(remedies.power, remedies.interaction, remedies.logarithm)
            yield Notice("nonlinearity", f"The residuals bend with the fitted values (RESET, {_p(test)}). {advice}")
        if test := self._failed("hosmer_lemeshow", 0.02):
            message = f"Predicted probabilities miss the observed rates by up to {test.effect:.0%} ({_p(test)}). "
            less_penalty = remedies.less_penalty if self._penalty_miscalibrates() else None
            advice = either(remedies.newer_rows, less_penalty, remedies.power, remedies.interaction)
            yield Notice("miscalibration", message + advice)

    def _penalty_miscalibrates(self) -> bool:
        """Unless the same terms are miscalibrated without it too."""
        unpenalized = self.sample.unpenalized
        test = None if unpenalized is None else hosmer_lemeshow(unpenalized)
        return not (isinstance(test, Test) and test.p_value < LEVEL)

    def _errors(self) -> Iterator[Notice]:
        recipe = self.sample.model.recipe
        remedies = self._remedies
        # A quantile's standard errors allow for any spread.
        if self.sample.quantile is None and (test := self._failed("breusch_pagan", 0.003)):
            yield self._uneven_spread(test)
        test = self._failed("ljung_box", 0.05) or self._failed("durbin_watson", 0.05, LEVEL / 3)
        # In rows sorted by a term, a trend that the fit left looks like dependence.
        if not recipe.covariance.allows_dependence and test and not residual_trend(self.sample) > 0.05:
            message = (
                f"Neighbouring rows have related residuals ({_p(test)}), which matters if they are in time order. "
            )
            advice = either(remedies.covariance("hac"), remedies.lag or "add a term for what changes over time")
            if remedies.covariance("hac") and not self.sample.absorbs:
                advice += " If they come in groups, such as firms, cluster the errors by that column instead."
            yield Notice("autocorrelation", message + advice)
        if test := self._overdispersion:
            yield from self._excess_spread(test)
        if recipe.family.likelihood and (test := self._failed("jarque_bera", 0.1, 1e-5)):
            message = f"The residuals are skewed or heavy-tailed (Jarque-Bera, {_p(test)}), so prediction intervals "
            advice = either(remedies.gamma, remedies.logarithm, remedies.robust_fit)
            yield Notice("non_normality", f"{message}mislead. {advice}")

    def _uneven_spread(self, test: Test) -> Notice:
        remedies = self._remedies
        seen = f"The residuals' spread changes with the predictors (Breusch-Pagan, {_p(test)})"
        if not self.sample.model.recipe.covariance.is_robust:
            advice = either(
                remedies.covariance("hc3") or remedies.precision_weights, remedies.gamma, remedies.logarithm
            )
            return Notice("heteroscedasticity", f"{seen}, so errors and intervals mislead. {advice}")
        advice = either(remedies.gamma, remedies.logarithm, remedies.precision_weights)
        return Notice(
            "prediction_intervals",
            f"{seen}. The robust standard errors allow for that, but prediction intervals do not: they are too narrow "
            f"for some rows and too wide for others. {advice}",
        )

    def _excess_spread(self, test: Test) -> Iterator[Notice]:
        """A robust covariance mends the standard errors, which is all that a model of proportions needs."""
        sample = self.sample
        are_counts = sample.model.classes is None
        is_robust = sample.model.recipe.covariance.is_robust
        if is_robust and not are_counts:
            return
        what = "counts" if are_counts else "proportions"
        usual = f"a {sample.glm.distribution.title}'s"
        sentences = [f"The {what} vary {1 + test.effect:.3g} times as much as {usual} ({_p(test)})."]
        if sample.model.estimate.is_widened:
            advice = either(self._remedies.wider_distribution, MISSING_TERM)
            yield Notice(
                "overdispersion", f"{sentences[0]} Errors and intervals allow for that, but AIC does not. {advice}"
            )
            return
        if is_robust:
            sentences.append("The robust standard errors allow for that.")
        elif robust_errors := self._remedies.covariance("hc0"):
            sentences.append(f"Classical standard errors are then too small: {robust_errors}.")
        if are_counts:
            sentences.append(
                f"Prediction intervals and the probabilities of counts assume {usual} spread under any covariance "
                f"or penalty, so they are about {(1 + test.effect) ** 0.5:.2g} times too narrow."
            )
        advice = either(self._remedies.wider_distribution, self._remedies.estimated_dispersion, MISSING_TERM)
        yield Notice("overdispersion", " ".join([*sentences, advice]))

    def _rows(self) -> Iterator[Notice]:
        sample = self.sample
        if not sample.model.recipe.family.likelihood:
            return
        if outliers := sample.row_numbers[self.unusual.outliers].tolist():
            remedy = f"; if they are right, {self._remedies.robust_fit or 'look for a term that explains them'}"
            message = f"Row(s) {listing(outliers)} lie far from the fit{_in_all(outliers)}. "
            yield Notice("outliers", f"{message}Check them{remedy * sample.is_training}.")
        # In a small table, some row always has a say of this size.
        if sample.basis and sample.count >= 15 * sample.basis.rank > 0:
            yield from self._influence()

    def _influence(self) -> Iterator[Notice]:
        """Cook's distance grows in step with case weights, and with overdispersion."""
        cooks = self.residuals.cooks_distance
        limit = self.sample.mean_design_effect
        large = np.flatnonzero(cooks > limit)
        if not len(large):
            return
        influential = self.sample.row_numbers[large[np.argsort(-cooks[large], kind="stable")]].tolist()
        message = (
            f"Row(s) {listing(influential)} move the estimates by themselves (Cook's distance above {limit:.3g})"
            f"{_in_all(influential)}."
        )
        advice = "Refit with `weights` of 0 for them, and compare."
        if (excess := self._overdispersion) and not self.sample.estimates_dispersion:
            beyond = int((cooks > limit * (1 + excess.effect)).sum())
            if beyond == 0:
                advice = "Overdispersion accounts for all of them, so keep them."
            elif beyond < len(influential):
                advice = f"Overdispersion accounts for all but the first {beyond}. Refit with `weights` of 0 for those."
        yield Notice("influential_rows", f"{message} {advice}")

    def _overlap(self) -> Iterator[Notice]:
        """Columns made from one input, such as x and x^2, overlap by construction, which is no defect."""
        model = self.sample.model
        found = self.collinearity
        if not (self.sample.is_training and model.recipe.family.likelihood) or model.estimate.penalty:
            return
        names = [name for name, _ in model.encoding.summands]
        inputs = [set[str]()] * model.encoding.intercept
        for term in model.encoding.terms:
            inputs += [{column.name for part in term.parts for column in columns_of(part.variable)}] * term.width
        inputs = [inputs[columns.start] for _, columns in model.encoding.summands]
        uses = Counter(name for column in inputs for name in column)
        pairs = [pair for pair in found.pairs if not inputs[pair.first] & inputs[pair.second]]
        paired = {column for pair in pairs for column in (pair.first, pair.second)}
        inflated = [
            column
            for column in np.flatnonzero(np.isfinite(found.vif) & (found.vif > HIGH_VIF)).tolist()
            if column in paired or all(uses[name] == 1 for name in inputs[column])
        ]
        remedy = either("remove one of them", self._remedies.penalty)
        if self.sample.absorbs:  # such a model is fitted to measure a term, which leaving out another would bias
            remedy = "Their errors allow for that. Test them jointly, or add rows in which they differ within a level."
        if inflated:
            message = f"{listing([names[column] for column in inflated])} nearly repeat other terms (VIF up to "
            yield Notice(
                "collinearity", f"{message}{found.vif[inflated].max():.3g}), so their estimates are unstable. {remedy}"
            )
        if pairs and self.sample.count >= 15:
            named = "; ".join(
                f"{quoted(names[p.first])} and {quoted(names[p.second])} ({p.correlation:.2f})" for p in pairs[:5]
            )
            yield Notice(
                "correlated_predictors",
                f"These terms move together, so their effects are hard to tell apart: {named}. {remedy}",
            )


def _in_all(rows: list[int]) -> str:
    return f", {len(rows):,} rows in all" if len(rows) > 1 else ""


def _p(test: Test) -> str:
    return "p < 1e-12" if test.p_value < 1e-12 else f"p = {test.p_value:.2g}"
