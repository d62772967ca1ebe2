"""What a fitted model does to a row: from design columns to scores, and from scores to a mean or to classes."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np
import scipy

from betaline.caching import cached_property
from betaline.engine.data.source import RowBuilder
from betaline.engine.glm.distributions import Glm
from betaline.engine.glm.loss import Loss
from betaline.engine.numerics.arrays import Bools, Floats, RowIndex

Shape = tuple[int | None, ...]  # None stands for any length


@dataclass(frozen=True)
class StoredPredictor:
    """A predictor as a model's document holds it. `classes` is 0 for a numeric target."""

    link: str
    coefficients: Floats
    classes: int = 0
    parameters: Mapping[str, Floats] = field(default_factory=dict)
    remainders: Floats | None = None


@dataclass(frozen=True)
class Predictor(ABC):
    """`coefficients` are (outputs, design columns), in the data's units, with NaN for a dependent column.

    Scores have the shape (outputs, rows). Classes stand in the solvers' order: of two, the event is the second.
    """

    coefficients: Floats

    @property
    @abstractmethod
    def classes(self) -> int:
        """How many classes it tells apart; 0 for a numeric target."""

    @property
    @abstractmethod
    def loss(self) -> Loss:
        """The loss of the scores, which gives the deviance."""

    @property
    @abstractmethod
    def glm(self) -> Glm | None:
        """The distribution and link of `eta`; None unless each row has one mean, such as the event's probability."""

    @abstractmethod
    def class_scores(self, scores: Floats) -> Floats:
        """(classes, rows). The highest wins, and their softmax gives the probabilities, if there are any."""

    @abstractmethod
    def stored(self) -> StoredPredictor: ...

    @abstractmethod
    def faults(self, width: int) -> Iterator[str]:
        """What keeps an imported predictor from scoring a design of this width."""

    @property
    def outputs(self) -> int:
        return len(self.coefficients)

    @property
    def has_coefficients(self) -> bool:
        """Whether the scores are the design columns times `coefficients`."""
        return True

    @property
    def adds_in_order(self) -> bool:
        """Whether, moreover, they are those products added one by one, which a query can repeat."""
        return self.has_coefficients

    @property
    def has_probabilities(self) -> bool:
        return self.classes > 0

    @property
    def scores_by_class(self) -> bool:
        """Whether each row of coefficients belongs to one of the last `outputs` classes."""
        return self.classes > 0 and self.outputs > 1

    @property
    def is_one_likelihood(self) -> bool:
        """Whether its outputs are fitted together, so that `loss` is what a likelihood fit minimises."""
        return True

    @property
    def gives_ratios(self) -> bool:
        """Whether exp(coefficient) is a ratio of means or of odds."""
        return self.has_probabilities

    @property
    def takes_any_score(self) -> bool:
        """Whether every score short of overflow is `in_range`."""
        return self.glm is None or self.glm.link.takes_any_score

    @property
    def chosen_options(self) -> Mapping[str, object]:
        """Options that the fit settled in a way of its own, as the model's response shows them."""
        return {}

    @cached_property
    def effective(self) -> Floats:
        """The coefficients that predict: a dependent column contributes nothing."""
        return np.where(np.isnan(self.coefficients), 0, self.coefficients)

    def scores(self, design: RowBuilder, rows: RowIndex) -> Floats:
        """Before any offset. A row's scores do not depend on the rows beside it, to the last bit."""
        return design.matrix(rows).times_in_order(self.effective)

    def in_range(self, scores: Floats) -> Bools:
        """The rows whose scores give a prediction."""
        return np.asarray(np.isfinite(scores).all(axis=0))

    def eta(self, scores: Floats) -> Floats:
        """The linear predictor of `glm`, (rows,). Of two classes it is the log odds, unless a link says otherwise."""
        other, event = self.class_scores(scores)
        return np.asarray(event - other)

    def means(self, scores: Floats) -> Floats:
        """g⁻¹(η), (rows,)."""
        assert self.glm is not None
        return self.glm.link.inverse(self.eta(scores))

    def probabilities(self, scores: Floats) -> Floats:
        """(classes, rows)."""
        return np.asarray(scipy.special.softmax(self.class_scores(scores), axis=0))

    def deviance(self, scores: Floats, y: Floats) -> Floats:
        """Each row's unit deviance, (rows,)."""
        return self.loss.deviance(scores, y)


def shape_faults(name: str, values: Floats | None, wanted: Shape, width: int) -> Iterator[str]:
    if values is None:
        return
    fits = values.ndim == len(wanted) and all(
        size in (None, got) for size, got in zip(wanted, values.shape, strict=True)
    )
    if not fits:
        yield f"`{name}` has the shape {values.shape}, but the design has {width} columns"
