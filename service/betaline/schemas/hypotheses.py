"""Linear hypotheses about a model's coefficients."""

from typing import Annotated, Literal

from pydantic import Field

from betaline.schemas.common import Caution, Group, Reply, StrictFields


class HypothesesRequest(StrictFields):
    hypotheses: list[Annotated[str, Field(max_length=5000)]] = Field(
        min_length=1, max_length=200, description="Equations in the model's terms, such as `a = b` or `c + 2*d = 1`."
    )
    group: Group = None


class HypothesisTest(Reply):
    name: str = Field(description="The hypothesis as it was written, or `joint` for all of them at once.")
    estimate: float | None = Field(description="The left side less the right.")
    std_error: float | None
    statistic: float | None
    p_value: float | None
    test: Literal["f", "chi_squared"] = Field(description="F where the model's coefficients use t.")
    df: int = Field(description="The number of restrictions.")
    df_denominator: float | None = Field(description="Of F.")


class HypothesesReply(Reply):
    model: str
    covariance: str
    tests: list[HypothesisTest]
    warnings: list[Caution]
