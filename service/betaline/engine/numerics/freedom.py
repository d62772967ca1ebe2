"""The one place that counts a model's degrees of freedom."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Freedom:
    """What a fit to some `rows` has used of them, for each of its outputs.

    `columns` counts the independent design columns that have a free coefficient, the `intercept` among them. `learnt`
    is what their terms learnt from the target beyond that, as `woe` does. `effects` is what the effects of groups use:
    one for each absorbed effect, and a fraction for each that is shrunk.
    """

    rows: int
    columns: float
    learnt: float = 0
    effects: float = 0
    intercept: bool = False

    @property
    def parameters(self) -> float:
        """k, as information criteria count it."""
        return self.columns + self.learnt + self.effects

    @property
    def model(self) -> float:
        """k, less the intercept."""
        return self.parameters - self.intercept

    @property
    def residual(self) -> float:
        """n − k, which divides the squared residuals in an estimate of the dispersion."""
        return self.rows - self.parameters

    @property
    def leverage(self) -> float:
        """The sum of the rows' leverages, which takes the columns as given, however they were learnt."""
        return self.columns + self.effects

    @property
    def unspanned(self) -> float:
        """n less the sum of the leverages. Corrections that follow from the hat matrix use this, and not `residual`."""
        return self.rows - self.leverage
