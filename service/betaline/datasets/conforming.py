"""Write the cells of rows that are sent to a dataset as the dataset's own are written, so that both read alike."""

from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import timezone

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from betaline.engine.data.frame import Categorical, level_name
from betaline.errors import InvalidInputError, quoted
from betaline.tables.batches import arrow_column, is_text
from betaline.tables.cells.columns import Column, DateColumn, NumberColumn
from betaline.tables.cells.numbers import has_exponent_codes, is_number, number_text
from betaline.tables.cells.text import TextColumn
from betaline.tables.cells.timestamps import Timestamps, has_clock
from betaline.tables.context import Cells, Mark

_SWAP_MARKS = str.maketrans(".,", ",.")
_PACKED_DATES = {"YYYYMMDD": "%Y%m%d", "YYYYMM": "%Y%m", "YYYY": "%Y"}
_SAMPLE_CELLS = 200


@dataclass(frozen=True)
class StoredColumn:
    """A dataset's column: its `kind` by its description, and a `sample` of it that holds some value.

    `mark` is the decimal mark of its numbers, if they are stored as text. `has_words` says that some cells among
    them are no numbers, as in the tickers 7203 and 130A.
    """

    kind: str
    sample: Column
    mark: Mark
    has_words: bool
    is_boolean: bool


def new_cells(sent: Column, mark: Mark) -> Cells:
    """The cells to store for a column that the dataset lacks, or has no value in."""
    kind = sent.kind()
    if kind == "date":
        moments = Timestamps.of(sent)
        if moments.is_zoned.any() or moments.finer.any():  # a later request may move them to a `timezone`
            return moments.texts()
        # A first row at midnight must not make a column of dates, which would cut the times off later ones.
        is_timed = has_clock(sent) if isinstance(sent, TextColumn) else pa.types.is_timestamp(sent.arrow().type)
        are_days = not is_timed and (moments.is_midnight | np.isnat(moments.local)).all()
        return pa.array(moments.local.astype("datetime64[D]") if are_days else moments.local)
    if kind == "category":
        labels = sent.labels()
        return _cells_of(labels, pa.bool_()) if _are(labels, bool) else _as_text(sent)
    if isinstance(sent, NumberColumn) and pa.types.is_floating(sent.arrow().type):  # even if all are whole, or missing
        return pa.array(sent.numbers(), from_pandas=True)
    if isinstance(sent, TextColumn) and _may_be_codes(sent):
        return _cells_of(_with_mark(sent, mark), pa.large_string())
    return _as_written(sent, mark) if _is_percent(sent) else _as_numbers(sent)


def _may_be_codes(sent: TextColumn) -> bool:
    """12E3, or nothing but ND and NA, which later rows may show to be states or countries."""
    return has_exponent_codes(sent.arrow()) or bool(sent.texts().labels and np.isnan(sent.numbers()).all())


def conformed_cells(sent: Column, stored: StoredColumn) -> Cells:
    """Raises where the column holds another type of thing than the dataset's does."""
    if stored.kind == "other":
        raise _conflict(sent, "of a type that rows cannot be added to")
    stored_type = stored.sample.arrow().type
    if not len(sent.texts().labels):
        return pa.nulls(len(sent.texts().codes), stored_type)
    if stored.kind == "date":
        return _dates(sent, stored.sample)
    if stored.kind == "category":
        return _categories(sent, stored)
    if stored.has_words and isinstance(sent, TextColumn) and sent.numbers_despite_typos()[1].any():
        return _cells_of(_with_mark(sent, stored.mark), pa.large_string())
    if sent.kind() == "date":
        return _packed_dates(sent, stored.sample)
    return _number_texts(sent, stored) if is_text(stored_type) else plain_numbers(sent, stored_type)


def plain_numbers(sent: Column, stored_type: pa.DataType) -> Cells:
    """Whole numbers stay whole, with all their digits, if the dataset's are."""
    numbers = sent.numbers()
    if _is_percent(sent):
        detail = f"{quoted(sent.name)} has % signs, but the dataset's numbers have none. Send them in its units."
        raise sent.context.error("mixed_units", detail, sent.name)
    if pa.types.is_floating(stored_type):
        return pa.array(numbers, from_pandas=True)
    if pa.types.is_decimal(stored_type):
        with suppress(pa.ArrowInvalid):  # then they become doubles
            return pc.cast(_digits(sent), stored_type)
    cells = _as_numbers(sent)
    try:
        return pc.cast(cells, stored_type) if not pa.types.is_floating(cells.type) else cells
    except pa.ArrowInvalid:
        return cells


def check_key_kept(sent: Column, cells: Cells, stored: StoredColumn | None) -> None:
    """Refuses a key that `cells` hold less exactly than it was sent, since it could then replace another key's row."""
    if pa.types.is_floating(cells.type) and (np.abs(numbers := sent.numbers()) >= 2**53).any():
        texts = zip(_as_text(sent).to_pylist(), numbers.tolist(), strict=True)
        if any(text and text.lstrip("-").isdigit() and int(text) != number for text, number in texts):
            raise _conflict(sent, "floating-point numbers, too short for every digit of these keys")
    if stored is None or stored.kind != "date" or pa.types.is_date(cells.type):
        return
    kept = arrow_column(sent.name, cells, stored.sample.context)
    if is_text(cells.type) and not has_clock(kept):
        return
    given, held = Timestamps.of(sent), Timestamps.of(kept)
    if held.is_zoned.any():
        is_lost = given.is_zoned & (given.utc != held.utc)
    elif zone := sent.context.options.timezone:
        is_lost = (given.local != held.local) | given.repeats_clock(zone)
    else:
        has_offset = given.is_zoned & (given.utc != given.local) & ~given.is_midnight
        is_lost = (given.local != held.local) | has_offset
    if len(rows := np.flatnonzero((is_lost | (given.finer != held.finer)) & ~np.isnat(given.local))):
        fault = "the dataset's times lack the zone or the digits that tell this key from others"
        advice = "Send it as the dataset writes its times, give `timezone`, or upload the dataset with zones."
        raise sent.context.cell_error("type_conflict", sent.name, rows, lambda _: fault, advice)


def _conflict(sent: Column, stored: str) -> InvalidInputError:
    detail = f"{quoted(sent.name)} does not hold what the dataset's column does, which is {stored}."
    return sent.context.error("type_conflict", detail, sent.name)


def _are(labels: Categorical, kind: type) -> bool:
    return all(type(label) is kind for label in labels.labels)


def _cells_of(labels: Categorical, kind: pa.DataType) -> Cells:
    return pa.array(labels.labels, kind).take(pa.array(labels.codes, mask=labels.codes < 0))


def _is_percent(sent: Column) -> bool:
    sent.numbers()  # which notes the sign
    return sent.name in sent.context.reading.percent_columns


def _as_text(sent: Column) -> Cells:
    texts = sent.texts()
    names = [label if isinstance(label, str) else level_name(label) for label in texts.labels]
    return _cells_of(Categorical(texts.codes, names), pa.large_string())


def _digits(sent: Column) -> Cells:
    """Numbers as text, with all the digits that they came with."""
    is_decimal = isinstance(sent, NumberColumn) and pa.types.is_decimal(sent.arrow().type)
    texts = pc.cast(sent.arrow(), pa.large_string()) if is_decimal else _cells_of(_with_mark(sent, "."), pa.string())
    return pc.if_else(np.isnan(sent.numbers()), None, texts)


def _as_numbers(sent: Column) -> Cells:
    numbers = sent.numbers()
    if isinstance(sent, NumberColumn) and pa.types.is_decimal(kind := sent.arrow().type) and kind.precision > 15:
        return pc.cast(_digits(sent), kind)
    if (np.nan_to_num(numbers) % 1).any():
        return pa.array(numbers, from_pandas=True)
    if not (np.abs(numbers) >= 2**53).any():
        return pc.cast(pa.array(numbers, from_pandas=True), pa.int64())
    try:
        digits = pc.if_else(np.isnan(numbers), None, _as_text(sent))
        return pc.cast(digits, pa.int64() if np.nanmax(np.abs(numbers)) < 2**63 else pa.decimal256(76))
    except pa.ArrowInvalid:  # they are written with an exponent, and so are no identifiers
        return pa.array(numbers, from_pandas=True)


def _as_written(sent: Column, mark: Mark) -> Cells:
    """Numbers as text with this decimal mark. Those that came as text keep their units."""
    texts = _with_mark(sent, mark)
    return _cells_of(Categorical(np.where(np.isnan(sent.numbers()), -1, texts.codes), texts.labels), pa.large_string())


def _with_mark(sent: Column, mark: Mark) -> Categorical:
    texts = sent.texts()
    if isinstance(sent, TextColumn):
        swap = _SWAP_MARKS if sent.decimal_mark() not in (None, mark) else {}
        written = [text.translate(swap) if is_number(text) else text for text in map(str, texts.labels)]
    else:
        written = [number_text(label, mark) if type(label) is float else str(label) for label in texts.labels]
    return Categorical(texts.codes, written)


def _number_texts(sent: Column, stored: StoredColumn) -> Cells:
    """The dataset keeps these numbers as text, for their units. The new ones must read beside them."""
    cells = _as_written(sent, stored.mark)
    some = pc.cast(pc.drop_null(stored.sample.arrow())[:_SAMPLE_CELLS], pa.large_string())
    context = replace(sent.context, options=replace(sent.context.options, decimal=stored.mark), currencies={})
    beside = pa.chunked_array([cells, *pa.chunked_array(some).chunks])
    try:
        TextColumn(sent.name, context, beside, deliberate=False).numbers_despite_typos()
    except InvalidInputError as error:
        detail = f"{quoted(sent.name)} is in other units than the dataset's, such as {quoted(some[0].as_py())}."
        raise sent.context.error("mixed_units", detail, sent.name) from error
    return cells


def _categories(sent: Column, stored: StoredColumn) -> Cells:
    """A file cannot say that 7203 is text, but JSON and Arrow can."""
    stored_type = stored.sample.arrow().type
    if stored.is_boolean:
        if not _are(labels := sent.labels(), bool):
            raise _conflict(sent, "true or false")
        return _cells_of(labels, pa.bool_()) if pa.types.is_boolean(stored_type) else _as_text(sent)
    if pa.types.is_dictionary(stored_type):
        return pc.dictionary_encode(_as_text(sent))
    if isinstance(sent, DateColumn) or (
        sent.context.typed and not isinstance(sent, TextColumn) and sent.kind() == "number"
    ):
        raise _conflict(sent, "text")
    return _as_text(sent)


def _dates(sent: Column, sample: Column) -> Cells:
    stored_type = sample.arrow().type
    if pa.types.is_date(stored_type):
        return pc.cast(pa.array(sent.dates()), stored_type)
    if pa.types.is_timestamp(stored_type):
        try:
            return Timestamps.of(sent).timestamps(stored_type, sent.context.options.timezone)
        except pa.ArrowInvalid:
            raise _conflict(sent, "timestamps, which cannot keep every digit of these") from None
    # ISO dates read beside any others, except under a format with %, which must then serve every cell.
    if "%" in (date_format := sample.context.options.date_format or ""):
        return _date_texts(Timestamps.of(sent), date_format)
    return Timestamps.of(sent).texts() if has_clock(sample) else pc.cast(pa.array(sent.dates()), pa.large_string())


def _date_texts(moments: Timestamps, pattern: str) -> Cells:
    times = list(zip(moments.local.tolist(), (moments.local - moments.utc).tolist(), strict=True))
    texts = {
        (time, offset): time and format(time if offset is None else time.replace(tzinfo=timezone(offset)), pattern)
        for time, offset in set(times)
    }
    return pa.array([texts[time] for time in times], pa.large_string())


def _packed_dates(sent: Column, sample: Column) -> Cells:
    """Numbers such as 20240131 may be dates."""
    try:
        sample.dates()
        pattern = _PACKED_DATES[sample.context.reading.date_formats[sample.name]]
    except (InvalidInputError, KeyError):
        raise _conflict(sent, "numbers") from None
    return pc.cast(_date_texts(Timestamps.of(sent), pattern), sample.arrow().type)
