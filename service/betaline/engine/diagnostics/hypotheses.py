"""Wald's tests of linear hypotheses about a model's coefficients, as R's `car::linearHypothesis`."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from betaline.caching import cached_property
from betaline.engine.formula.restrictions import parse_restriction
from betaline.engine.models.model import Model
from betaline.engine.models.withheld import stated_coefficients, why_no_errors, why_no_tests
from betaline.engine.numerics.arrays import Floats
from betaline.engine.numerics.significance import joint_p, wald_statistic
from betaline.errors import InvalidInputError, invalid, listing, quoted

_TOLERANCE = 1e-10


@dataclass(frozen=True)
class Restrictions:
    """L b = r, for the `weights` L (restrictions, outputs, width) and the `values` r (restrictions,)."""

    texts: Sequence[str]
    weights: Floats
    values: Floats

    @classmethod
    @np.errstate(all="ignore")
    def parse(cls, model: Model, texts: Sequence[str]) -> "Restrictions":
        """Refuses any that the earlier ones imply or rule out."""
        names = _Names(model)
        rows = np.array([_parsed(text, names) for text in texts])
        _check_independent(texts, rows)
        return cls(texts, rows[:, :-1].reshape(len(rows), *model.coefficients.shape), -rows[:, -1])


@dataclass(frozen=True)
class HypothesisTest:
    """`statistic` is F on `df` and `denominator` degrees of freedom, or χ² where the latter are infinite."""

    name: str
    estimate: float
    std_error: float
    statistic: float
    p_value: float
    df: int
    denominator: float


@np.errstate(all="ignore")
def wald_tests(model: Model, restrictions: Restrictions, factor: Floats | None) -> list[HypothesisTest]:
    """A test of each restriction, and a last one of all q: χ² = (Lb − r)ᵀ (L C Lᵀ)⁻¹ (Lb − r), and F = χ² / q.

    C = `factor` × `factor`ᵀ is the covariance of the shifted columns' coefficients, (outputs × width, rank). A figure
    is NaN where the model withholds it, or where it rests on a coefficient that has no error.
    """
    estimate = model.estimate
    weights = restrictions.weights
    used = weights != 0
    stated = stated_coefficients(model)
    gaps = np.where(used, weights * stated.estimate, 0).sum(axis=(1, 2)) - restrictions.values
    shifted = weights if estimate.center is None else weights - weights[:, :, :1] * estimate.center
    shifted = shifted.reshape(len(weights), -1)
    factors = np.full((len(weights), 1), np.nan) if factor is None else shifted @ factor
    errors = np.linalg.norm(factors, axis=1)
    is_undefined = (used & np.isnan(stated.std_error)).any(axis=(1, 2)) | bool(why_no_errors(model))
    errors[is_undefined] = np.nan

    def test(name: str, rows: slice, gap: float, error: float) -> HypothesisTest:
        count = len(gaps[rows])
        freedom = estimate.freedom_of(np.flatnonzero(used[rows].any(axis=(0, 1))))
        is_testable = np.isfinite(errors[rows] + gaps[rows]).all() and not why_no_tests(model)
        is_testable &= count < estimate.statistics.get("clusters", np.inf)
        chi_squared = wald_statistic(gaps[rows], factors[rows]) if is_testable else np.nan
        statistic = chi_squared if freedom == np.inf else chi_squared / count
        return HypothesisTest(name, gap, error, statistic, joint_p(chi_squared, count, freedom), count, freedom)

    each = [test(text, slice(at, at + 1), gaps[at], errors[at]) for at, text in enumerate(restrictions.texts)]
    return [*each, test("joint", slice(None), np.nan, np.nan)]


@dataclass(frozen=True)
class _Names:
    """Where each class has its own coefficients, a name starts with its class, as in `late:income`."""

    model: Model

    @cached_property
    def _exact(self) -> dict[str, int]:
        encoding = self.model.encoding
        columns = list(enumerate(encoding.stated_names, encoding.width - len(encoding.stated_names)))
        by_class = {
            f"{label}:{name}": output * encoding.width + at
            for output, label in enumerate(self.model.row_classes or ())
            for at, name in columns
        }
        return by_class | ({name: at for at, name in columns} if self.model.outputs == 1 else {})

    @cached_property
    def _loose(self) -> dict[str, int | None]:
        """Without spaces and backticks. None where that makes two names one."""
        found: dict[str, int | None] = {}
        for name, position in self._exact.items():
            found[_bare(name)] = None if _bare(name) in found else position
        return found

    def position(self, name: str) -> int:
        model = self.model
        position = self._exact.get(name, self._loose.get(_bare(name)))
        if position is None:
            detail = model.encoding.absence(name)
            if model.outputs > 1:
                detail = f"The model has no term {quoted(name)}. Put a class before each: {listing(list(self._exact))}."
            raise invalid("unknown_term", detail, field="hypotheses")
        if np.isnan(model.estimate.coefficients.flat[position]):
            detail = f"{quoted(name)} depends on other terms, so it was dropped and has no estimate."
            raise invalid("not_estimable", detail, field="hypotheses")
        return position


def _bare(name: str) -> str:
    return "".join(name.replace("`", "").split())


def _parsed(text: str, names: _Names) -> Floats:
    try:
        return parse_restriction(text, names.position, names.model.coefficients.size)
    except InvalidInputError as error:
        code = "invalid_hypothesis" if error.code == "invalid_formula" else error.code
        detail = str(error).removeprefix("Formula, ")
        raise invalid(code, f"In {quoted(text)}: {detail}", field="hypotheses") from None


def _check_independent(texts: Sequence[str], rows: Floats) -> None:
    """Gram-Schmidt on the weights, with each constant carried along. Columns are scaled, so units do not matter."""
    sizes = np.abs(rows[:, :-1]).max(axis=0)
    scaled = np.column_stack([rows[:, :-1][:, sizes > 0] / sizes[sizes > 0], rows[:, -1]])
    directions = np.zeros_like(scaled)
    for at, (text, row) in enumerate(zip(texts, scaled, strict=True)):
        if not row[:-1].any():
            raise invalid("invalid_hypothesis", f"{quoted(text)} restricts no term.", field="hypotheses")
        row = row / np.abs(row[:-1]).max()
        along = directions[:at, :-1] @ row[:-1]
        left = row - along @ directions[:at]
        left -= directions[:at, :-1] @ left[:-1] @ directions[:at]  # a second pass restores orthogonality
        length = np.linalg.norm(left[:-1])
        if length <= _TOLERANCE:
            agrees = abs(left[-1]) <= _TOLERANCE * (abs(row[-1]) + np.abs(directions[:at, -1]).sum())
            detail = f"{quoted(text)} {'repeats' if agrees else 'contradicts'} what the hypotheses before it say."
            raise invalid("dependent_hypotheses", f"{detail} Leave it out.", field="hypotheses")
        directions[at] = left / length
