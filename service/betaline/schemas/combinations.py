"""The product of stored models."""

from typing import Annotated

from pydantic import Field

from betaline.schemas.common import StrictFields
from betaline.schemas.documents import MOST_PARTS
from betaline.schemas.models import Description, ModelName, Tags


class CombinationRequest(StrictFields):
    name: ModelName
    multiply: list[Annotated[str, Field(min_length=1, max_length=200)]] = Field(
        min_length=2, max_length=MOST_PARTS, description="The models, such as `frequency@3` and `severity@production`."
    )
    target: str | None = Field(
        None,
        min_length=1,
        max_length=1000,
        description="The losses that it is evaluated against: a column, or a formula's left side. Default: the total "
        "of which the severity is a mean.",
    )
    power: float = Field(1.5, gt=1, lt=2, description="Of the Tweedie deviance by which it is evaluated.")
    description: Description | None = None
    tags: Tags | None = None
