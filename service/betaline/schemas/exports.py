"""Exporting a model."""

from typing import Annotated

from pydantic import Field

from betaline.schemas.common import Label, StrictFields
from betaline.schemas.predictions import Points

_SqlName = Annotated[str, Field(pattern=r"^[^\x00]+$", max_length=1000)]


class ExportOptions(StrictFields):
    table: _SqlName | None = Field(None, description="`sql`: the table or view to read. Default: `rows`.")
    table_schema: _SqlName | None = Field(None, description="`sql`: that table's schema.")
    id: list[_SqlName] | None = Field(None, max_length=100, description="`sql`: columns to select beside `prediction`.")
    points: Points | None = Field(
        None, description='`sql`: adds `points` on a scale, as in {"base": 600, "odds": 50, "double": 20}.'
    )
    adverse: Label | None = Field(None, description="`sql`: the class that is the bad outcome, for `points`.")
