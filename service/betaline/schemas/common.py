"""Pieces that many requests and responses share."""

from dataclasses import dataclass
from typing import IO, Annotated, Any, ClassVar, Generic, Literal, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    WithJsonSchema,
    field_validator,
    model_validator,
)

from betaline.errors import Fault, InvalidInputError, quoted, suggestion
from betaline.tables.context import ReadLimits, ReadOptions
from betaline.tables.table import LONGEST_NAME

NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9._-]{0,127}$"
NAME_RULE = "starts with a letter or digit, and may hold . _ and - (at most 128 characters)"


def _long_integer_as_text(value: object) -> object:
    """It names the same level, where a float would lose digits."""
    return str(value) if isinstance(value, int) and not -(2**63) < value < 2**64 else value


Label = Annotated[
    bool | Annotated[int, Field(gt=-(2**63), lt=2**64)] | float | str, BeforeValidator(_long_integer_as_text)
]
Name = Annotated[str, Field(pattern=NAME_PATTERN, description=f"A name {NAME_RULE}.")]
Where = Annotated[
    str | None, Field(description='Use only the rows of which this is true, as in `year < 2024 & region != "test"`.')
]
ColumnName = Annotated[str, Field(max_length=LONGEST_NAME)]
Confidence = Annotated[float, Field(gt=0, lt=1, description="The level of intervals.")]
Covariance = Literal["classical", "hc0", "hc1", "hc2", "hc3", "hac"]
Item = TypeVar("Item")


@dataclass(frozen=True)
class Upload:
    file: IO[bytes]
    name: str | None = None
    charset: str | None = None


TABLE_SCHEMA: dict[str, Any] = {
    "x-table": True,
    "anyOf": [
        {"type": "array", "items": {"type": "object"}, "description": "Records."},
        {"type": "object", "description": "Columns, or pandas' split form."},
        {"type": "string", "description": "A stored dataset's name."},
    ],
}
# pydantic checks the request and numpy the cells, so a table passes through untouched.
TableSource = Annotated[Any, PlainValidator(lambda value: value), WithJsonSchema(TABLE_SCHEMA)]
_DATASET_NAMES = {"type": "array", "items": {"type": "string"}, "description": "The names of stored datasets."}
# For a field that takes several files, or several stored datasets.
TableSources = Annotated[
    TableSource, WithJsonSchema({"x-table": True, "x-several": True, "anyOf": [*TABLE_SCHEMA["anyOf"], _DATASET_NAMES]})
]


class Fields(BaseModel):
    """Refuses an unknown field, offering the nearest known one."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown(cls, value: Any) -> Any:
        known = cls.__pydantic_fields__
        if isinstance(value, dict) and not value.keys() <= known.keys():
            unknown = [str(name) for name in value if name not in known][:20]
            faults = [
                Fault(f"{quoted(name)} is not a field here.{suggestion(name, known)}", name[:100]) for name in unknown
            ]
            listed = "" if suggestion(unknown[0], known) else f" The fields are: {', '.join(known) or 'none'}."
            raise InvalidInputError("unknown_field", faults[0].message + listed, faults)
        return value


class StrictFields(Fields):
    """`true` is no number, and neither is "1". A null stands for a field left out."""

    model_config = ConfigDict(strict=True, defer_build=True)


class TableRequest(StrictFields):
    """A request that takes tables. A raw body fills the first of `body_fields`, unless `?body=` names another."""

    body_fields: ClassVar[tuple[str, ...]] = ("data",)

    delimiter: str | None = Field(None, description="Files: the field separator; `tab` for a tab. Default: detected.")
    decimal: Literal[".", ","] | None = Field(None, description="Files: the decimal mark. Default: detected.")
    date_format: str | None = Field(None, max_length=60, description="Such as `%d/%m/%Y`. Default: detected.")
    sheet: str | int | None = Field(None, description="Workbooks: a sheet's name, or its number from 1.")
    na_values: list[str | float] | None = Field(None, max_length=100, description="Further cells that mean missing.")
    encoding: str | None = Field(None, description="Files: such as `cp1250`. Default: UTF-8, UTF-16 or Windows-1252.")
    header_line: int | None = Field(None, ge=1, le=250, description="Files: the header's line. Default: detected.")
    totals: Literal["drop", "keep"] | None = Field(None, description="Files: what to do with a row labelled Total.")

    @field_validator("delimiter")
    @classmethod
    def _one_character(cls, value: str | None) -> str | None:
        value = "\t" if value in ("tab", "\\t") else value
        if value is not None and (len(value) != 1 or value not in "\t ,;|:^~"):
            raise ValueError("must be one of , ; | : ^ ~, a space or `tab`")
        return value

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, value: str | None) -> str | None:
        from charset_normalizer.utils import iana_name

        return value and iana_name(value.lower().removesuffix("-sig").removesuffix("_sig")[:40])

    def read_options(self, limits: ReadLimits) -> ReadOptions:
        markers = (text if isinstance(text, str) else f"{text:.15g}" for text in self.na_values or ())
        return ReadOptions(
            self.delimiter,
            self.decimal,
            self.date_format,
            None if self.sheet is None else str(self.sheet),
            tuple(text.strip() for text in markers),
            self.encoding,
            self.header_line,
            self.totals,
            limits,
        )


class Paging(Fields):
    limit: int = Field(100, ge=1, le=1000)
    cursor: str | None = Field(None, max_length=200, description="The `next_cursor` of the page before.")


class Reply(BaseModel):
    model_config = ConfigDict(defer_build=True)


class Page(Reply, Generic[Item]):
    items: list[Item]
    next_cursor: str | None


class Caution(Reply):
    code: str
    message: str


class SkippedLines(Reply):
    reason: str
    line: int | None
    row: int | None
    count: int


class FileReading(Reply):
    """How a file was read."""

    format: str
    rows: int
    compression: str | None
    encoding: str | None
    delimiter: str | None
    decimal: str | None
    sheet: str | None
    header_line: int | None
    skipped: list[SkippedLines]
    date_formats: dict[str, str]
    percent_columns: list[str]


class Rows(Reply):
    used: int
    dropped: int
    filtered: int | None = Field(None, description="With `where`: the rows that it left out, which are not `dropped`.")


class ProblemPlace(Reply):
    field: str | None
    column: str | None
    row: int | None = Field(description="Counts data rows from 1.")
    message: str


class Problem(Reply):
    """An error, after RFC 9457."""

    title: str
    status: int
    detail: str
    code: str
    errors: list[ProblemPlace]


class Health(Reply):
    status: Literal["ok"]
    version: str
