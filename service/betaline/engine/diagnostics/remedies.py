"""Advice that the model at hand can take: options that its family accepts, and formulas in its own names."""

from dataclasses import dataclass

from betaline.engine.design.syntax import Column, source_of
from betaline.engine.diagnostics.additions import plain_inputs
from betaline.engine.diagnostics.examination import Examination
from betaline.engine.targets import is_plain


def either(*choices: str | None) -> str:
    """One sentence of the choices that apply."""
    sentence = ", or ".join(choice for choice in choices if choice)
    return f"{sentence[:1].upper()}{sentence[1:]}." if sentence else ""


@dataclass(frozen=True)
class Remedies:
    """Each is a clause, or None where it does not apply."""

    exam: Examination

    def _accepts(self, option: str) -> bool:
        return option in self.exam.model.recipe.family.accepts

    @property
    def _target(self) -> str:
        return source_of(self.exam.model.encoding.specification.target)

    def covariance(self, kind: str) -> str | None:
        if self._accepts("covariance"):
            return f"refit with covariance={kind}" + " and penalty=0" * self.exam.is_shrunk
        return f"refit with family=ols and covariance={kind}" if self.exam.is_linear else None

    @property
    def logarithm(self) -> str | None:
        exam = self.exam
        can = exam.is_linear and is_plain(exam.model.encoding.specification.target) and exam.y.min() > 0
        return f"model log({self._target})" if can else None

    @property
    def lag(self) -> str | None:
        """Labels cannot be lagged, and a model with lags needs other ones."""
        model = self.exam.model
        if model.classes is not None:
            return None
        return f"add lag({self._target}, {model.encoding.history + 1})"

    @property
    def robust_fit(self) -> str | None:
        return "refit with family=huber" if self.exam.is_linear else None

    @property
    def more_terms(self) -> str:
        encoding = self.exam.model.encoding
        names = [source_of(Column(column.name)) for column in plain_inputs(encoding)[:2]]
        power = f" such as poly({names[0]}, 2)" if names else ""
        product = f" such as {names[0]}:{names[1]}" if len(names) == 2 else ""
        return f"add powers{power} or interactions{product}"

    @property
    def less_penalty(self) -> str | None:
        return "lower `penalty`" if self.exam.model.estimate.penalty else None

    @property
    def penalty(self) -> str:
        classical = self.exam.model.recipe.options.covariance == "classical" and not self.exam.model.steps
        how = "penalty=cv" if self._accepts("penalty") else "family=ridge"
        return f"refit with {how}" + ("" if classical else ", leaving out `covariance` and `select`")

    @property
    def newer_rows(self) -> str | None:
        return None if self.exam.is_training else "refit on rows like these"
