"""Exporting a model."""

from typing import Annotated

from pydantic import Field

from betaline.schemas.common import StrictFields

_SqlName = Annotated[str, Field(pattern=r"^[^\x00]+$", max_length=1000)]


class ExportOptions(StrictFields):
    table: _SqlName | None = Field(None, description="`sql`: the table or view to read. Default: `rows`.")
    table_schema: _SqlName | None = Field(None, description="`sql`: that table's schema.")
    id: list[_SqlName] | None = Field(None, max_length=100, description="`sql`: columns to select beside `prediction`.")
