"""A full diagnosis, and what it means in plain words. Each finding names the request that remedies it.

A finding needs both a small p-value and an effect worth acting on, so that a sound model rarely gets one.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from betaline.caching import cached_property
from betaline.engine.design.syntax import Column, columns_of, source_of
from betaline.engine.diagnostics.assumptions import Test, curvature_tests, run_tests
from betaline.engine.diagnostics.collinearity import HIGH_VIF, Collinearity, measure_collinearity
from betaline.engine.diagnostics.examination import Examination
from betaline.engine.diagnostics.residuals import Residuals, Unusual, compute_residuals, unusual_rows
from betaline.errors import Notice, listing, quoted

_LEVEL = 0.003
_FROM_THE_FIT = ("separation", "collinear", "not_converged", "ill_conditioned", "identifier_column", "not_separable")


@dataclass(frozen=True)
class Diagnosis:
    exam: Examination
    residuals: Residuals
    unusual: Unusual
    collinearity: Collinearity
    tests: list[Test]

    @classmethod
    def of(cls, exam: Examination) -> "Diagnosis":
        residuals = compute_residuals(exam)
        return cls(exam, residuals, unusual_rows(exam, residuals), measure_collinearity(exam), run_tests(exam))

    @cached_property
    def findings(self) -> list[Notice]:
        own = [notice for notice in self.exam.model.notices if notice.code in _FROM_THE_FIT]
        return [*own, *self._shape(), *self._errors(), *self._rows(), *self._overlap()]

    def _failed(self, name: str, least_effect: float, level: float = _LEVEL) -> Test | None:
        test = next((test for test in self.tests if test.name == name), None)
        return test if test and test.p_value < level and test.effect > least_effect else None

    def _shape(self) -> Iterator[Notice]:
        curved = [test for test in curvature_tests(self.exam) if np.isfinite(test.p_value)]
        worst = max(curved, key=lambda test: test.statistic, default=None)
        if worst and worst.p_value * len(curved) < _LEVEL and worst.effect > 0.002:
            name = source_of(Column(worst.name))
            yield Notice(
                "nonlinearity",
                f"The effect of {quoted(worst.name)} is curved ({_p(worst)}). Use poly({name}, 2), or a transform.",
            )
        elif test := self._failed("reset", 0.002):
            advice = "Add powers with poly(x, 2), interactions with a * b, or transform the target."
            yield Notice("nonlinearity", f"The residuals bend with the fitted values (RESET, {_p(test)}). {advice}")
        if test := self._failed("hosmer_lemeshow", 0.02):
            message = f"Predicted probabilities miss the observed rates by up to {test.effect:.0%} ({_p(test)}). "
            yield Notice(
                "miscalibration", message + "Add terms such as poly(x, 2), lower `penalty`, or refit on newer rows."
            )

    def _errors(self) -> Iterator[Notice]:
        covariance, family = self.exam.model.recipe.options.covariance, self.exam.model.recipe.family
        has_errors = self.exam.is_likelihood_fit and "covariance" in family.accepts
        if covariance == "classical" and (test := self._failed("breusch_pagan", 0.003)):
            advice = "Refit with covariance=hc3" if has_errors else "Refit with `weights`"
            message = f"The residuals' spread changes with the predictors (Breusch-Pagan, {_p(test)}), so errors and "
            yield Notice("heteroscedasticity", f"{message}intervals mislead. {advice}, or model the log of the target.")
        if covariance != "hac" and (
            test := self._failed("ljung_box", 0.05) or self._failed("durbin_watson", 0.05, _LEVEL / 3)
        ):
            message = (
                f"Neighbouring rows have related residuals ({_p(test)}). If the rows are in time order, refit with "
            )
            yield Notice(
                "autocorrelation",
                message + "covariance=hac, or add lag(y, 1). If they are sorted otherwise, ignore this.",
            )
        if covariance == "classical" and (test := self._failed("overdispersion", 0.1)):
            message = f"The counts vary {1 + test.effect:.3g} times as much as a Poisson's ({_p(test)}), so the "
            yield Notice("overdispersion", message + "standard errors are too small. Refit with covariance=hc0.")
        if family.likelihood and (test := self._failed("jarque_bera", 0.1, 1e-5)):
            message = f"The residuals are skewed or heavy-tailed (Jarque-Bera, {_p(test)}), so prediction intervals "
            yield Notice("non_normality", message + "mislead. Transform the target, as in log(y), or use family=huber.")

    def _rows(self) -> Iterator[Notice]:
        exam, unusual = self.exam, self.unusual
        if not exam.model.recipe.family.likelihood:
            return
        numbers = exam.row_numbers[unusual.positions]
        remedy = (
            "Check them; if they are right, use family=huber." if exam.is_linear else "Check them, and refit without."
        )
        if len(outliers := numbers[unusual.p_values < _LEVEL]):
            yield Notice("outliers", f"Row(s) {listing(outliers.tolist())} lie far from the fit. {remedy}")
        # In a small table, some row always has a say of this size.
        cooks = self.residuals.cooks_distance[unusual.positions]
        if exam.basis and exam.count >= 15 * exam.basis.rank and len(movers := numbers[cooks > 1]):
            message = f"Row(s) {listing(movers.tolist())} move the estimates by themselves (Cook's distance above 1). "
            yield Notice("influential_rows", message + "Refit with `weights` of 0 for them, and compare.")

    def _overlap(self) -> Iterator[Notice]:
        """Columns made from one input, such as x and x^2, overlap by construction, which is no defect."""
        model, found = self.exam.model, self.collinearity
        if model.estimate.penalty or not model.recipe.family.likelihood:
            return
        names, inputs = model.encoding.names, [set[str]()] * model.encoding.intercept
        for term in model.encoding.terms:
            inputs += [{column.name for part in term.parts for column in columns_of(part.variable)}] * term.width
        uses = Counter(name for column in inputs for name in column)
        pairs = [pair for pair in found.pairs if not inputs[pair.first] & inputs[pair.second]]
        paired = {column for pair in pairs for column in (pair.first, pair.second)}
        inflated = [
            column
            for column in np.flatnonzero(np.isfinite(found.vif) & (found.vif > HIGH_VIF)).tolist()
            if column in paired or all(uses[name] == 1 for name in inputs[column])
        ]
        remedy = "Remove one of them, or add a penalty, as family=ridge does."
        if inflated:
            message = f"{listing([names[column] for column in inflated])} nearly repeat other terms (VIF up to "
            yield Notice(
                "collinearity", f"{message}{found.vif[inflated].max():.3g}), so their estimates are unstable. {remedy}"
            )
        if pairs and self.exam.count >= 15:
            named = "; ".join(
                f"{quoted(names[p.first])} and {quoted(names[p.second])} ({p.correlation:.2f})" for p in pairs[:5]
            )
            yield Notice(
                "correlated_predictors",
                f"These terms move together, so their effects are hard to tell apart: {named}. {remedy}",
            )


def _p(test: Test) -> str:
    return "p < 1e-12" if test.p_value < 1e-12 else f"p = {test.p_value:.2g}"
