"""What can go wrong, and what is worth a warning. The API layer maps each kind of error to a status."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from itertools import islice
from typing import Any

MAX_LOCATIONS = 20


@dataclass(frozen=True)
class Notice:
    """A warning: the answer stands, but the caller should know this about it."""

    code: str
    message: str


@dataclass(frozen=True)
class RowCountNotice(Notice):
    """Its message counts the rows that it is about, so it holds only for the rows that were looked at together."""


@dataclass(frozen=True)
class ErrorLocation:
    """One place in a request that is at fault. `row` counts data rows from 1."""

    message: str
    field: str | None = None
    column: str | None = None
    row: int | None = None


class BetalineError(Exception):
    def __init__(self, code: str, detail: str, faults: Iterable[ErrorLocation] = ()) -> None:
        self.code = code
        self.detail = detail
        self.faults = list(islice(faults, MAX_LOCATIONS))
        super().__init__(code, detail, self.faults)

    def __str__(self) -> str:
        return self.detail


class MalformedBodyError(BetalineError):
    """The body is not in the format that it claims."""


class InvalidInputError(BetalineError):
    """The request is well formed, but cannot be answered as it stands."""

    # Set by `invalid_cells`, so that its detail can be written again with other row numbers.
    cell_count = 0
    advice = ""


class NotFoundError(BetalineError):
    """The request names something that does not exist."""


class ConflictError(BetalineError):
    """The request does not agree with what is stored."""


class DatasetFileError(ConflictError):
    """A file of a dataset cannot be read. That is damage only if the dataset still has the file."""

    key = ""

    @classmethod
    def of(cls, key: str, detail: str) -> "DatasetFileError":
        error = cls("dataset_damaged", detail)
        error.key = key
        return error


class TooLargeError(BetalineError):
    """The request is past a size limit."""


class UnsupportedMediaError(BetalineError):
    """The body is compressed or encoded in a way that cannot be read."""


class UnavailableError(BetalineError):
    """The service cannot do this now; a retry may succeed."""


class ForbiddenError(BetalineError):
    """The caller may not do this."""


def over_limit(code: str, what: str, limit: float, setting: str, advice: str = "") -> TooLargeError:
    """A refusal that names the setting behind it."""
    return TooLargeError(code, f"{what}; the limit is {limit} (BETALINE_{setting.upper()}). {advice}".strip())


def missing_extra(extra: str, setting: str) -> UnavailableError:
    detail = f"BETALINE_{setting.upper()} needs the extra `{extra}`. In the checkout, run: pip install '.[{extra}]'"
    return UnavailableError("extra_missing", detail)


def invalid(code: str, detail: str, *, field: str | None = None, column: str | None = None) -> InvalidInputError:
    """An invalid input with one place at fault."""
    return InvalidInputError(code, detail, [ErrorLocation(detail, field, column)])


def invalid_cells(
    code: str, faults: Iterable[ErrorLocation], count: int, advice: str = "", among: str = ""
) -> InvalidInputError:
    """An invalid input whose detail spells out the first of `count` faulty cells."""
    listed = list(islice(faults, MAX_LOCATIONS))
    first = listed[0]
    more = f" ({count - 1} more like it{among})" if count > 1 else ""
    detail = f"Row {first.row}, column {quoted(first.column)}: {first.message}{more}. {advice}"
    error = InvalidInputError(code, detail.strip(), listed)
    error.cell_count = count
    error.advice = advice
    return error


def renumbered(error: InvalidInputError, first_row: int) -> InvalidInputError:
    """An error about a row group of a table, with its rows numbered as in the whole."""
    faults = [replace(fault, row=fault.row and fault.row + first_row - 1) for fault in error.faults]
    if error.cell_count:
        return invalid_cells(error.code, faults, error.cell_count, error.advice, " in its row group")
    return InvalidInputError(error.code, error.detail, faults)


def validation_message(error: Mapping[str, Any]) -> str:
    """Of one of pydantic's errors: a validator's own words, if it was a validator that refused."""
    return str(error["ctx"]["error"] if error["type"] == "value_error" else error["msg"])


def quoted(value: object, limit: int = 60) -> str:
    """A caller's value as it may appear in a message: escaped and short."""
    text = repr(value)
    return text if len(text) <= limit else f"{text[:limit]}…"


def listing(values: Sequence[object], limit: int = 10) -> str:
    """The first few values, and how many more there are."""
    shown = ", ".join(quoted(value) for value in values[:limit])
    return shown if len(values) <= limit else f"{shown} and {len(values) - limit} more"


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or nothing where none is near."""
    by_folded = {candidate[:100].casefold(): candidate for candidate in known}
    nearest = get_close_matches(name[:100].casefold(), by_folded, n=1, cutoff=0.5)
    return f" Did you mean {quoted(by_folded[nearest[0]])}?" if nearest else ""
