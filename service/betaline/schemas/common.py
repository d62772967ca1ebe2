"""Pieces that many requests and responses share."""

import re
from dataclasses import dataclass
from typing import IO, Annotated, Any, ClassVar, Generic, Literal, Self, TypeVar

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

from betaline.errors import ErrorLocation, InvalidInputError, invalid, listing, quoted, suggestion
from betaline.tables.cells.zones import is_zone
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
RowsName = Annotated[str, Field(pattern=NAME_PATTERN.replace("^", "^(served:)?"))]  # a dataset, or a model's record
Where = Annotated[
    str | None, Field(description='Use only the rows of which this is true, as in `year < 2024 & region != "test"`.')
]
ColumnName = Annotated[str, Field(max_length=LONGEST_NAME)]
Confidence = Annotated[float, Field(gt=0, lt=1, description="The level of intervals.")]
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
_TABLE_MARK = PlainValidator(lambda value: value)
TableSource = Annotated[Any, _TABLE_MARK, WithJsonSchema(TABLE_SCHEMA)]
_DATASET_NAMES = {"type": "array", "items": {"type": "string"}, "description": "The names of stored datasets."}
# For a field that takes several files, or several stored datasets.
TableSources = Annotated[
    TableSource, WithJsonSchema({"x-table": True, "x-several": True, "anyOf": [*TABLE_SCHEMA["anyOf"], _DATASET_NAMES]})
]


def is_several(source: object) -> bool:
    """Whether a field holds files or the names of datasets, rather than one table's records."""
    return isinstance(source, list) and bool(source) and all(isinstance(item, Upload | str) for item in source)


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
                ErrorLocation(f"{quoted(name)} is not a field here.{suggestion(name, known)}", name[:100])
                for name in unknown
            ]
            listed = "" if suggestion(unknown[0], known) else f" The fields are: {', '.join(known) or 'none'}."
            raise InvalidInputError("unknown_field", faults[0].message + listed, faults)
        return value


class StrictFields(Fields):
    """`true` is no number, and neither is "1". A null stands for a field left out."""

    model_config = ConfigDict(strict=True, defer_build=True)


class ReadingOptions(StrictFields):
    """How to read a table."""

    delimiter: str | None = Field(None, description="Files: the field separator; `tab` for a tab. Default: detected.")
    decimal: Literal[".", ","] | None = Field(None, description="Files: the decimal mark. Default: detected.")
    date_format: str | None = Field(None, max_length=60, description="Such as `%d/%m/%Y`. Default: detected.")
    sheet: str | int | None = Field(None, description="Workbooks: a sheet's name, or its number from 1.")
    na_values: list[str | float] | None = Field(None, max_length=100, description="Further cells that mean missing.")
    encoding: str | None = Field(None, description="Files: such as `cp1250`. Default: UTF-8, UTF-16 or Windows-1252.")
    header_line: int | None = Field(None, ge=1, le=250, description="Files: the header's line. Default: detected.")
    totals: Literal["drop", "keep"] | None = Field(None, description="Files: what to do with a row labelled Total.")
    column_names: list[ColumnName] | None = Field(
        None, min_length=1, max_length=100_000, description="Files: the names, for one with no header."
    )
    timezone: str | None = Field(
        None, max_length=60, description="Such as `Asia/Tokyo`. Timestamps with a zone take their date there."
    )
    quote: str | None = Field(None, description='Files: the quote character, or `none`. Default: `"`.')

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, value: str | None) -> str | None:
        if value is not None and not is_zone(value):
            raise ValueError("must be an IANA name, such as Asia/Tokyo or UTC")
        return value

    @field_validator("quote")
    @classmethod
    def _quote_mark(cls, value: str | None) -> str | None:
        if value is not None and not re.fullmatch(r"""none|["'`~^|$%&*/@!#]""", value):
            raise ValueError("""must be `none`, or one mark such as " or '""")
        return value

    @field_validator("column_names")
    @classmethod
    def _trimmed_names(cls, value: list[str] | None) -> list[str] | None:
        names = value and [name.strip() for name in value]
        if names and not all(names):
            raise ValueError("must not hold an empty name")
        return names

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


class TableRequest(ReadingOptions):
    """A request that takes tables. A raw body fills the first of `body_fields`, unless `?body=` names another."""

    body_fields: ClassVar[tuple[str, ...]] = ("data",)

    reading: dict[str, ReadingOptions] | None = Field(
        None, description='Reading options for one table alone, by its field: `{"factors": {"header_line": 4}}`.'
    )

    @model_validator(mode="after")
    def _reading_names_tables(self) -> Self:
        known = list(self._tables()) if self.reading else []
        for name in self.reading or ():
            if name not in known:
                detail = f"`reading` names {quoted(name)}, but the tables of this request are {listing(known)}."
                raise invalid("invalid_request", detail, field="reading")
        return self

    def _tables(self) -> dict[str, object]:
        """By field. Several that share one are also there as `prices[1]`, `prices[2]` and so on."""
        tables: dict[str, object] = {}
        for name, field in type(self).model_fields.items():
            if _TABLE_MARK in field.metadata and (source := getattr(self, name)) is not None:
                tables[name] = source
                if is_several(source):
                    tables |= {f"{name}[{number}]": item for number, item in enumerate(source, 1)}
        return tables

    def read_options(self, limits: ReadLimits, table: str = "data") -> ReadOptions:
        """For the table in that field: its own options under `reading`, and the bare ones for the rest."""
        given = _given_options(self)
        is_alone = not given or sum(isinstance(source, Upload) for source in self._tables().values()) < 2
        own: dict[str, Any] = {}
        for name in (table.partition("[")[0], table):
            if self.reading and name in self.reading:
                own |= _given_options(self.reading[name])
        shared = frozenset(() if is_alone else given.keys() - own.keys())
        return ReadOptions(**(given | own), limits=limits, shared=shared)


def _given_options(options: ReadingOptions) -> dict[str, Any]:
    """As `ReadOptions` takes them."""
    names = options.model_fields_set & ReadingOptions.model_fields.keys()
    given = {name: value for name in names if (value := getattr(options, name)) is not None}
    if options.sheet is not None:
        given["sheet"] = str(options.sheet)
    if options.column_names is not None:
        given["column_names"] = tuple(options.column_names)
    if options.na_values is not None:
        markers = (text.strip() if isinstance(text, str) else f"{text:.15g}" for text in options.na_values)
        given["na_values"] = tuple(markers)
    return given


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


class JudgedRows(Rows):
    in_training: int | None = Field(
        None, description="Training rows. They are left out, unless `include_training` or the `method` keeps them."
    )


IncludeTraining = Annotated[
    bool, Field(description="Keep the rows that a model was fitted on, although they flatter it.")
]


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


Group = Annotated[Label | None, Field(description="For a model that was fitted with `by`: the group to examine.")]
