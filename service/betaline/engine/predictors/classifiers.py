"""Predictors with a score for each class."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np
import scipy

from betaline.engine.glm.distributions import Glm
from betaline.engine.glm.distributions.binomial import LOGISTIC
from betaline.engine.glm.loss import Loss, softmax_inputs
from betaline.engine.glm.multinomial import MultinomialLoss
from betaline.engine.numerics.arrays import Floats
from betaline.engine.predictors import Predictor, StoredPredictor


@dataclass(frozen=True)
class Softmax(Predictor):
    """pₖ = exp(xᵀbₖ) / Σⱼ exp(xᵀbⱼ). With one row of coefficients fewer than classes, the first class has b = 0."""

    name: ClassVar[str] = "softmax"

    class_count: int
    parameters: Mapping[str, Floats] = field(default_factory=dict)

    @property
    def classes(self) -> int:
        return self.class_count

    @property
    def loss(self) -> Loss:
        return softmax_loss(self.classes, self.outputs)

    @property
    def glm(self) -> Glm | None:
        return LOGISTIC if self.classes == 2 and self.has_probabilities else None

    @property
    def scores_by_class(self) -> bool:
        return True

    @property
    def possible_outputs(self) -> tuple[int, ...]:
        return self.classes - 1, self.classes

    def class_scores(self, scores: Floats) -> Floats:
        return scores if len(scores) == self.classes else softmax_inputs(scores, self.classes)

    def probabilities(self, scores: Floats) -> Floats:
        if len(scores) == 1:
            return LOGISTIC.link.inverse(np.concatenate([-scores, scores]))
        return super().probabilities(scores)

    def stored(self) -> StoredPredictor:
        return StoredPredictor(self.name, self.coefficients, self.classes, self.parameters)

    def faults(self, width: int) -> Iterator[str]:
        if self.outputs not in self.possible_outputs:
            yield "`coefficients` has the wrong number of rows"


def softmax_loss(classes: int, outputs: int) -> Loss:
    """−log softmax(η)[y]. With one output, that is the logistic loss."""
    return LOGISTIC if outputs == 1 else MultinomialLoss(classes, outputs)


class OneAgainstRest(Softmax):
    """A logistic model qₖ of each class against the rest, scaled to add up to 1: pₖ = qₖ / Σⱼ qⱼ."""

    name = "ovr"

    @property
    def possible_outputs(self) -> tuple[int, ...]:
        return (self.classes,)

    @property
    def is_one_likelihood(self) -> bool:
        return False

    @property
    def chosen_options(self) -> Mapping[str, object]:
        penalties = self.parameters.get("class_penalties")
        return {} if penalties is None else {"penalty": None, "class_penalties": penalties.tolist()}

    def class_scores(self, scores: Floats) -> Floats:
        return np.asarray(scipy.special.log_expit(scores))

    def deviance(self, scores: Floats, y: Floats) -> Floats:
        return super().deviance(self.class_scores(scores), y)


class Votes(Softmax):
    """The class of the highest score wins, and there are no probabilities. Two classes share one score."""

    name = "vote"

    @property
    def has_probabilities(self) -> bool:
        return False

    @property
    def scores_by_class(self) -> bool:
        return self.outputs > 1

    @property
    def possible_outputs(self) -> tuple[int, ...]:
        return (1 if self.classes == 2 else self.classes,)


CLASSIFIERS = {classifier.name: classifier for classifier in (Softmax, OneAgainstRest, Votes)}
