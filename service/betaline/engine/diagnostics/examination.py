"""A model beside rows with a known target: what every diagnostic starts from."""

from dataclasses import dataclass, field, replace

import numpy as np

from betaline.caching import cached_property
from betaline.engine.arrays import Floats, Ints
from betaline.engine.design.frame import Frame
from betaline.engine.links import expected
from betaline.engine.model import Model
from betaline.engine.observations import Observations, observe, select_rows
from betaline.engine.solvers.basis import Basis, find_basis
from betaline.engine.solvers.held import HeldSource
from betaline.engine.solvers.survey import Survey, take_survey

WIDEST = 1500


def can_refit(model: Model, frame: Frame) -> bool:
    return all(name in frame.numbers or name in frame.categories for name in model.recipe.specification.columns)


@dataclass(frozen=True)
class Examination:
    """Arrays cover the rows in use. `unavailable` gathers why figures are undefined, by figure."""

    model: Model
    observations: Observations
    unavailable: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, model: Model, frame: Frame) -> "Examination":
        """Terms that selection left out still decided which rows were fitted, so they count where they are present."""
        specification = model.recipe.specification if can_refit(model, frame) else model.encoding.specification
        selection = select_rows(replace(model.recipe, specification=specification, missing="drop"), frame)
        return cls(model, observe(model.recipe, model.layout, model.classes, frame, selection))

    @property
    def source(self) -> HeldSource:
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
    def is_linear(self) -> bool:
        return self.model.estimate.link == "identity"

    @property
    def has_one_mean(self) -> bool:
        """Whether each row has a single expected value: a number, a count or the probability of an event."""
        return self.model.estimate.link != "vote" and self.model.class_count <= 2

    @property
    def is_likelihood_fit(self) -> bool:
        model = self.model
        return model.recipe.family.likelihood and model.estimate.penalty == 0 and model.estimate.link != "ovr"

    @cached_property
    def y(self) -> Floats:
        return self.source.used(self.source.y)

    @cached_property
    def weights(self) -> Floats:
        return np.ones(self.count) if self.source.weights is None else self.source.used(self.source.weights)

    @cached_property
    def eta(self) -> Floats:
        """Shape (outputs, rows). Two classes always have one output, the log odds."""
        eta = self.model.linear_predictor(self.observations.design, self.source.offset)
        eta = eta if self.source.index is None else eta[:, self.source.index]
        return np.diff(eta, axis=0) if len(eta) == self.model.class_count == 2 else eta

    @cached_property
    def fitted(self) -> Floats:
        return expected(self.model.estimate.link, self.eta[0])

    @cached_property
    def variances(self) -> Floats:
        """Each row's variance under the model, up to the dispersion and before its weight."""
        if self.is_linear:
            return np.ones(self.count)
        return self.fitted if self.model.classes is None else self.fitted * expected("logit", -self.eta[0])

    @cached_property
    def pearson(self) -> Floats:
        return (self.y - self.fitted) * np.sqrt(self.weights / np.maximum(self.variances, 1e-300))

    @cached_property
    def working(self) -> HeldSource:
        """The rows under the weights of the fit's last step, in which it is a least-squares fit."""
        return (
            self.source
            if self.is_linear
            else replace(self.source, weights=self.source.spread(self.weights * self.variances))
        )

    @cached_property
    def survey(self) -> Survey:
        return take_survey(self.source, with_gram=True)

    @cached_property
    def basis(self) -> Basis | None:
        """Of the working rows; None where the model has no such geometry, or it would take too long."""
        if not self.has_one_mean or self.model.recipe.family.scores is not None or self.source.width > WIDEST:
            return None
        return find_basis(self.working, self.survey if self.is_linear else take_survey(self.working, with_gram=True))

    @property
    def why_no_basis(self) -> str:
        if self.source.width > WIDEST:
            return f"The design has more than {WIDEST} columns."
        return "It needs a model that is linear in its terms and has one expected value a row."
