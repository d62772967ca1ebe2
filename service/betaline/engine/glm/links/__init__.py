"""Link functions g, which tie a mean μ to a linear predictor η = g(μ). Each is a file here, found by its `name`."""

from abc import ABC, abstractmethod
from functools import cache
from typing import ClassVar

import numpy as np

from betaline.engine.discovery import named_classes
from betaline.engine.numerics.arrays import Floats
from betaline.engine.sql.literals import Sql
from betaline.engine.sql.query import Query


class Link(ABC):
    """Every method works cell by cell.

    `gives_ratios` says that exp(coefficient) is a ratio of means or of odds, and `takes_any_score` that every η short
    of overflow has a valid mean.
    """

    name: ClassVar[str]
    gives_ratios: ClassVar[bool] = False
    takes_any_score: ClassVar[bool] = True

    @abstractmethod
    def apply(self, mean: Floats) -> Floats:
        """η = g(μ)."""

    @abstractmethod
    def inverse(self, eta: Floats) -> Floats:
        """μ = g⁻¹(η), which is not finite where η gives no valid mean."""

    @abstractmethod
    def derivative(self, eta: Floats) -> Floats:
        """dμ/dη."""

    @abstractmethod
    def second_derivative(self, eta: Floats) -> Floats:
        """d²μ/dη²."""

    def scale(self, quantity: str) -> str:
        """What a report calls η, where the distribution's mean is a `quantity`: "log rate", for example."""
        return f"{self.name} {quantity}"

    @abstractmethod
    def inverse_in_sql(self, query: Query, eta: Sql) -> Sql:
        """As `inverse`, of a finite double or NULL. It gives NULL for no valid mean, and must never raise an error.

        PostgreSQL raises one where a result underflows to 0, as exp(−750) does.
        """


class ProbabilityLink(Link):
    """A link whose inverse is a distribution function F. It is stated in logarithms, which last far into the tails."""

    @abstractmethod
    def log_inverse(self, eta: Floats) -> Floats:
        """log F(η)."""

    @abstractmethod
    def log_complement(self, eta: Floats) -> Floats:
        """log(1 − F(η))."""

    @abstractmethod
    def log_density(self, eta: Floats) -> Floats:
        """log F′(η)."""

    @abstractmethod
    def log_density_slope(self, eta: Floats) -> Floats:
        """F″(η) / F′(η)."""

    def inverse(self, eta: Floats) -> Floats:
        """F(η)."""
        return np.exp(self.log_inverse(eta))

    def scale(self, quantity: str) -> str:
        return self.name

    def complement(self, eta: Floats) -> Floats:
        """1 − F(η), without cancelling."""
        return np.exp(self.log_complement(eta))

    def derivative(self, eta: Floats) -> Floats:
        """F′(η)."""
        return np.exp(self.log_density(eta))

    def second_derivative(self, eta: Floats) -> Floats:
        """F″(η)."""
        return self.derivative(eta) * self.log_density_slope(eta)


@cache
def links() -> dict[str, Link]:
    """Every link in this folder, by name."""
    return {name: link() for name, link in named_classes(__name__, Link).items()}
