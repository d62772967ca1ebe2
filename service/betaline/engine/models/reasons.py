"""Why a row scored as it did: the inputs that raise its score most above that of the average training row."""

from dataclasses import dataclass

import numpy as np
import scipy

from betaline.engine.formula.syntax import columns_of
from betaline.engine.models.model import Model, row_spans
from betaline.engine.models.scoring import Scores
from betaline.engine.numerics.arrays import Floats, Ints, SparseRows
from betaline.engine.numerics.matrix import FilledMatrix, Matrix

MOST_REASONS = 4
_ROUNDING = 1e-12


@dataclass(frozen=True)
class Reasons:
    """`ranked` indexes `inputs`, and `amounts` are on the scale of the score. Both are (`MOST_REASONS`, rows).

    The strongest reason comes first. A row that has fewer is filled up with −1 and NaN.
    """

    inputs: list[str]
    ranked: Ints
    amounts: Floats


def score_coefficients(model: Model) -> Floats | None:
    """The b of the model's one linear score xᵀb, (design columns,); None if it has none.

    Where each of two classes has a row of coefficients, the score is the event's less the other's.
    """
    predictor = model.predictor
    if not predictor.has_coefficients:
        return None
    if predictor.outputs == 1:
        return np.asarray(model.coefficients[0])
    if predictor.classes == 2 and predictor.is_one_likelihood:
        return np.asarray(model.coefficients[1] - model.coefficients[0])
    return None


class ReasonFinder:
    """An input's amount is Σⱼ bⱼ (xⱼ − x̄ⱼ) over its design columns, for the training means x̄.

    A group adds its level's effect, less their mean. A term of several inputs is shared equally among them. So the
    amounts of all the inputs add up to the row's score less the mean training score, offsets aside. A `sign` of −1
    turns the score round, for an event that is good.
    """

    def __init__(self, model: Model, sign: int = 1) -> None:
        means = model.estimate.means
        assert means is not None
        self._inputs = model.encoding.specification.columns
        shares = sign * _coefficients_by_input(model, self._inputs)
        self._average = (shares @ means)[:, None]
        self._noise = _ROUNDING * (abs(shares) @ np.abs(means))[:, None]
        self._of_dense = shares[:, model.plan.dense_at]
        self._of_sparse = shares[:, model.plan.sparse_at]
        self._effects = model.encoding.credibility
        read = [*([effect.expression] for effect in self._effects), *model.encoding.specification.absorbed]
        self._of_effects = np.zeros((len(self._inputs), len(read)))
        for at, parts in enumerate(read):
            places = list({self._inputs.index(column.name) for part in parts for column in columns_of(part)})
            self._of_effects[places, at] = sign / len(places)

    def find(self, scores: Scores) -> Reasons:
        amounts = np.empty((MOST_REASONS, len(scores.valid)))
        amounts[len(self._inputs) :] = np.nan
        ranked = np.empty(amounts.shape, dtype=np.int32)
        effects = [effect.evaluate(scores.design.frame) - effect.learnt["mean"] for effect in self._effects]
        if (absorbed := scores.model.estimate.absorbed) is not None:
            effects += list(absorbed.by_effect(scores.design))
        for span in row_spans(len(scores.valid)):
            every = self._by_input(scores.design.matrix(span)) - self._average
            if effects:
                every += self._of_effects @ [values[span] for values in effects]
            every = np.where((every > self._noise) & scores.valid[span], every, np.nan)
            order = (-every).argsort(axis=0, kind="stable")[:MOST_REASONS]
            amounts[: len(order), span] = every[order, np.arange(order.shape[1])]
            ranked[: len(order), span] = order
        ranked[np.isnan(amounts)] = -1
        return Reasons(self._inputs, ranked, amounts)

    def _by_input(self, x: Matrix) -> Floats:
        if isinstance(x, FilledMatrix):
            return np.asarray(self._of_dense @ x.dense[x.dense_at] + self._of_sparse @ x.dense[x.sparse_at])
        of_dense = np.asarray(self._of_dense @ x.dense)
        return of_dense if x.sparse is None else np.asarray(of_dense + (self._of_sparse @ x.sparse.values.T).toarray())


def _coefficients_by_input(model: Model, inputs: list[str]) -> SparseRows:
    """(inputs, design columns): each input's share of each coefficient."""
    coefficients = score_coefficients(model)
    assert coefficients is not None
    position_of = {name: position for position, name in enumerate(inputs)}
    shares = scipy.sparse.lil_array((len(inputs), model.encoding.width))
    for term in model.encoding.terms:
        names = {column.name for part in term.parts for column in columns_of(part.variable)}
        for name in names:
            shares[position_of[name], term.columns] = coefficients[term.columns] / len(names)
    return shares.tocsr()
