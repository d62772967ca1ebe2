"""A fitted model's smaller versions, whose searches start from its own coefficients."""

from dataclasses import dataclass

import numpy as np

from betaline.engine.data.source import Source
from betaline.engine.glm.covariances import EstimatingEquations
from betaline.engine.glm.distributions import Glm
from betaline.engine.models.model import Model
from betaline.engine.numerics.arrays import Floats, Ints
from betaline.engine.solvers.basis import basis_without, find_basis
from betaline.engine.solvers.cross_products import cross_products
from betaline.engine.solvers.likelihood import maximize_likelihood
from betaline.engine.solvers.submodels import Submodels


def finite_coefficients(model: Model) -> Floats | None:
    """The (outputs, width) coefficients that refits can start from: none, if the fit found no finite maximum."""
    estimate = model.estimate
    return model.coefficients if estimate.converged and estimate.separating_directions is None else None


@dataclass(frozen=True)
class SmallerModel(EstimatingEquations):
    """A model without some terms. If its search formed no Hessian, the `bread` is empty and it names its `columns`."""

    columns: Ints | None = None

    def bread_from(self, information: Floats) -> Floats:
        """An F (width, rank) for which F Fᵀ inverts the model's part of the (width, width) `information`."""
        if self.columns is None:
            return self.bread
        bread = np.zeros((len(information), len(self.columns)))
        bread[self.columns] = np.linalg.inv(np.linalg.cholesky(information[np.ix_(self.columns, self.columns)]).T)
        return bread


def fit_without(model: Model, source: Source, glm: Glm, absences: list[Ints]) -> list[SmallerModel]:
    """The maximum of the likelihood without each of these sets of columns, on the model's training rows."""
    products = cross_products(source, with_gram=True)
    whole = find_basis(source, products, model.encoding.preferred_columns)
    bases = [basis_without(whole, products, columns) for columns in absences]
    together: dict[int, Floats | None] = {}
    if (fitted := finite_coefficients(model)) is not None:
        kept = {at: basis.kept for at, basis in enumerate(bases) if not basis.ill_conditioned}
        solutions = Submodels(source, glm, source.reshift(fitted)).solve(list(kept.values()))
        together = dict(zip(kept, solutions, strict=True))
    no_bread = np.zeros((source.width, 0))

    def smaller(at: int) -> SmallerModel:
        if (coefficients := together.get(at)) is not None:
            return SmallerModel(glm, coefficients, no_bread, columns=bases[at].kept)
        if not bases[at].rank:
            return SmallerModel(glm, np.zeros((1, source.width)), no_bread)
        fit = maximize_likelihood(source, glm, products, bases[at])
        return SmallerModel(glm, fit.coefficients, fit.factor)

    return list(map(smaller, range(len(bases))))
