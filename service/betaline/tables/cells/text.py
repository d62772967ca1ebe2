"""A column of text cells, which may turn out to hold numbers, booleans, dates or categories."""

import re
import unicodedata
from collections.abc import Container, Sequence
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from betaline.caching import cached_property
from betaline.engine.data.frame import Categorical
from betaline.errors import InvalidInputError, listing, quoted
from betaline.tables.cells.columns import Column, Kind, code_cells, encoded_cells, number_label
from betaline.tables.cells.dates import is_date
from betaline.tables.cells.numbers import (
    UNCALCULATED,
    NumberMatches,
    are_footnoted,
    are_missing,
    has_exponent_codes,
    is_missing,
    is_number,
    matches,
    parse_numbers,
    plain_numbers,
    to_mask,
    units_of,
)
from betaline.tables.context import Bools, Cells, Context, Floats, Label, Mark

_SAMPLE_CELLS = 2000
_LONG_FROM_ROWS = 20_000
_BOOLEANS = {"true": True, "false": False}
_INTEGER = re.compile(r"-?[0-9]+")
_FULL_WIDTH = "^[-+.,%\uff05\uff0b-\uff0e]*[\uff10-\uff19][-+.,%0-9\uff05\uff0b-\uff0e\uff10-\uff19]*$"
_WITH_UNIT = re.compile(r"-?[0-9][0-9.,]* ?(?:[^\W\d]|[*†‡]){1,5}")


class TextColumn(Column):
    """`deliberate` says that the sender typed these cells as text, rather than having no way to say otherwise."""

    def __init__(self, name: str, context: Context, cells: Cells | list[str | None], *, deliberate: bool) -> None:
        super().__init__(name, context)
        self._source = cells
        self._deliberate = deliberate

    def arrow(self) -> Cells:
        return pa.array(self._source, pa.string()) if isinstance(self._source, list) else self._source

    @cached_property
    def _cells(self) -> Cells:
        """Trimmed, and null where a numeric column would be missing."""
        cells = _with_narrow_digits(pc.utf8_trim_whitespace(self.arrow()))
        missing = pc.is_in(cells, pa.array(["", *self.context.options.na_values], cells.type))
        if self.context.from_file:
            missing = pc.or_(missing, are_missing(cells))
        return pc.if_else(missing, None, cells)

    @cached_property
    def _plain(self) -> Floats | None:
        """The values, where every cell is a bare number and its point is surely a decimal one."""
        context, cells = self.context, self.arrow()
        if context.options.decimal == "," or context.unsettled:
            return None
        if plain_numbers(cells[:200]) is None and plain_numbers(self._head) is None:
            return None
        values = plain_numbers(cells) if context.from_file and not context.options.na_values else None
        values = plain_numbers(self._cells) if values is None else values
        if values is None or (not context.from_file and np.isnan(values).sum() > self._cells.null_count):
            return None
        certain = context.point_is_certain or context.options.decimal or NumberMatches.of(self._head).evidence[0]
        if not certain and pc.any(pc.match_substring(cells, ".")).as_py():
            return None
        if certain and not context.typed:
            context.reading.decimal = context.reading.decimal or "."
        return values

    @cached_property
    def _head(self) -> Cells:
        return self._like(self.arrow()[:200])._cells

    @cached_property
    def _number_matches(self) -> NumberMatches:
        return NumberMatches.of(self._cells)

    @cached_property
    def _present(self) -> Bools:
        return to_mask(pc.is_valid(self._cells))

    def holds_numbers(self) -> bool:
        return self._is_numeric

    def holds_dates(self) -> bool:
        if self._plain is not None and self._is_numeric:
            return False
        return sum(map(is_date, self._sample)) * 2 > len(self._sample) and not self._is_numeric

    @cached_property
    def _sample(self) -> list[str]:
        """The distinct texts among the first cells that are not missing."""
        is_long = len(self._source) >= _LONG_FROM_ROWS
        first = pc.drop_null(self._like(self.arrow()[: 2 * _SAMPLE_CELLS])._cells) if is_long else []
        present = first if len(first) >= _SAMPLE_CELLS else pc.drop_null(self._cells)
        return list(pc.unique(present[:_SAMPLE_CELLS]).to_pylist())

    def _like(self, cells: Cells) -> "TextColumn":
        return TextColumn(self.name, self.context, cells, deliberate=self._deliberate)

    def as_returns(self) -> Column:
        if self._plain is not None or not (is_code := matches(self._cells, "^[A-Z]$")).any():
            return self
        return self._like(pc.if_else(pa.array(is_code), None, self.arrow()))

    def kind(self) -> Kind:
        if self._is_numeric and self._deliberate and self._is_whole and self._present.any():
            message = f"{quoted(self.name)} holds whole numbers sent as text, and is taken as a category. "
            self.context.warn("numbers_as_text", message + "For a quantity, send numbers or write I(name).")
            return "category"
        if self._is_numeric:
            return "number"
        sample = self._sample
        if all(text.isdigit() for text in sample) and len(set(map(len, sample))) > 1:
            message = f"{quoted(self.name)} has a value with a leading zero, so it is taken as codes. "
            self.context.warn("numbers_as_text", message + "For a quantity, write I(name).")
        if self.holds_dates():
            return "date"
        if len(sample) > 10 and all(map(_WITH_UNIT.fullmatch, sample)):
            message = f"{quoted(self.name)} holds values such as {quoted(sample[0])}, and is taken as a category. "
            self.context.warn("numbers_as_text", message + "For a quantity, remove the units.")
        return "category"

    @cached_property
    def _is_whole(self) -> bool:
        """No cell that is a number has more than digits."""
        if self._plain is not None and (self._plain[:200] > np.floor(self._plain[:200])).any():
            return False
        if self._plain is not None:
            return not pc.any(pc.match_substring(self.arrow(), ".")).as_py() or not matches(self._cells, r"\.").any()
        return bool(matches(self._cells, "^-?[0-9]+$")[self._number_matches.point | self._number_matches.comma].all())

    @cached_property
    def _is_numeric(self) -> bool:
        """Half the cells, or most distinct values, are numbers, and they are not codes such as 01.

        Footnoted numbers among plain ones count, as do formulas with no result, so that the column is refused.
        """
        cells = self.arrow()
        if self._plain is None and self._is_long_and_has_no_number():
            return False
        if self._plain is None:
            cells, numeric = self._cells, self._number_matches.point | self._number_matches.comma
            if numeric.sum() * 2 < self._present.sum():
                numeric = numeric | self._uncalculated | (numeric.any() and are_footnoted(cells))
            if numeric.sum() * 2 < self._present.sum():
                distinct_numbers = pc.count_distinct(pc.filter(cells, pa.array(numeric))).as_py()
                if distinct_numbers < 5 or distinct_numbers * 2 <= pc.count_distinct(cells).as_py():
                    return False
        if not self._is_whole:
            return True
        from_zero = pc.filter(cells, pc.or_(pc.starts_with(cells, "0"), pc.starts_with(cells, " ")))
        return not matches(pc.unique(from_zero), "^ *0[0-9]+ *$").any()

    def _is_long_and_has_no_number(self) -> bool:
        """Such a column is of dates or levels, which repeat, so only its distinct texts are matched."""
        if len(self._source) < _LONG_FROM_ROWS or not self._sample or any(map(is_number, self._sample)):
            return False
        distinct = self._like(self._encoded.dictionary)
        return not (distinct._number_matches.point | distinct._number_matches.comma | distinct._uncalculated).any()

    @cached_property
    def _encoded(self) -> pa.DictionaryArray:
        return encoded_cells(self.arrow())

    @cached_property
    def _uncalculated(self) -> Bools:
        if self.context.reading.format not in ("xlsx", "dataset"):
            return np.zeros(len(self._source), dtype=bool)
        return to_mask(pc.starts_with(self.arrow(), UNCALCULATED))

    def _refuse_uncalculated(self) -> None:
        def describe(row: int) -> str:
            cell = self.arrow()[row].as_py().removeprefix(UNCALCULATED)
            return f"the formula in cell {quoted(cell)} has no saved result"

        if self.context.from_file and len(rows := np.flatnonzero(self._uncalculated)):
            advice = "Open the workbook in a spreadsheet program and save it, which calculates it."
            raise self.context.cell_error("uncalculated_formula", self.name, rows, describe, advice)

    def numbers(self) -> Floats:
        return self._numbers

    @cached_property
    def _numbers(self) -> Floats:
        if self._plain is not None:
            return self.checked(self._plain)
        values, wrong = self.numbers_despite_typos()
        if wrong.any():
            raise self._not_numbers(wrong, self._mark())
        return values

    def numbers_despite_typos(self) -> tuple[Floats, Bools]:
        if self._plain is not None:
            return self._numbers, np.zeros(len(self._plain), dtype=bool)
        self._refuse_uncalculated()
        cells, mark = self._cells, self._mark()
        valid = self._number_matches.under(mark)
        values = parse_numbers(cells, valid, mark)
        percent = to_mask(pc.match_substring(cells, "%"))
        if percent.any():
            if (bare := valid & ~percent & (values != 0)).any():
                raise self._refuse("mixed_units", bare, "has no % sign, though other cells have one")
            self.context.reading.percent_columns.append(self.name)
        currencies = self.context.currencies.setdefault(self.name, set())
        currencies |= units_of(cells)
        if len(currencies) > 1:
            raise self.context.error(
                "mixed_units", f"{quoted(self.name)} mixes {listing(sorted(currencies))}.", self.name
            )
        return self.checked(values), self._present & ~valid

    def decimal_mark(self) -> Mark | None:
        """None where no number has a mark."""
        if self._plain is not None:
            return None if self._is_whole else "."
        return self._mark() if self._number_matches.marked_numbers.any() else None

    def _mark(self) -> Mark:
        context, number_matches = self.context, self._number_matches
        marked = number_matches.marked_numbers
        if not marked.any():
            return "."
        if context.unsettled:
            unsettled = to_mask(pc.is_in(self._cells, pa.array(context.unsettled, self._cells.type)))
            if unsettled.any():
                raise self._ambiguous(unsettled)
        mark = context.options.decimal or _decimal_mark(context, number_matches)
        if mark is None:
            if context.point_is_usual and not to_mask(pc.match_substring(self._cells, ","))[marked].any():
                return "."
            raise self._ambiguous(marked)
        if (
            mark == "."
            and context.reading.delimiter == ";"
            and not context.options.decimal
            and not any(number_matches.evidence)
        ):
            message = f"Only other columns say that {quoted(self.name)} has decimal points. If not, set `decimal`."
            context.warn("decimal_assumed", message)
        context.reading.decimal = mark
        return mark

    def _ambiguous(self, wrong: Bools) -> InvalidInputError:
        advice = 'Nothing else in the table settles it: set `decimal` to "." or ",".'
        return self._refuse("ambiguous_number", wrong, "may have a decimal mark or a thousands separator", advice)

    def _not_numbers(self, wrong: Bools, mark: Mark) -> InvalidInputError:
        advice = "Correct it or list it in `na_values`. In a formula, C(name) makes it a category."
        if self.context.reading.header_line and wrong[0] and not wrong[1:].any():
            advice += " If this row is the header, set `header_line`."
        if self._number_matches.under("," if mark == "." else ".")[wrong].all():
            advice = f"The table's decimal mark is taken to be {quoted(mark)}. If that is wrong, set `decimal`."
        return self._refuse("not_a_number", wrong, "is not a number", advice)

    def _refuse(self, code: str, wrong: Bools, fault: str, advice: str = "") -> InvalidInputError:
        return self.refuse_cells(code, self._distinct, wrong, fault, advice)

    @cached_property
    def _distinct(self) -> Categorical:
        return Categorical.of(self._source) if isinstance(self._source, list) else code_cells(self._encoded)

    def _tidy(self) -> list[str | None]:
        self._refuse_uncalculated()
        self.context.warn_of_encoding(chain([self.name], map(str, self._distinct.labels)))
        texts = (
            unicodedata.normalize("NFC", str(text).strip()).replace("\u00a0", " ") for text in self._distinct.labels
        )
        return [None if not text or text in self.context.options.na_values else text for text in texts]

    def texts(self) -> Categorical:
        texts = self._tidy()
        return self._distinct if texts == self._distinct.labels else self._distinct.relabel(texts)

    def labels(self, known: Container[str] | None = None) -> Categorical:
        texts = self._tidy()
        if known is not None and all(text is None or text in known for text in texts):
            return self._distinct.relabel(texts)
        typed = None if self._deliberate else self._typed_labels(texts, fitting=known is None)
        if typed is None and known is None:
            self._warn_of_levels(texts)
        pairs = zip(texts, typed or texts, strict=True)
        return self._distinct.relabel([text if text and known and text in known else label for text, label in pairs])

    def _typed_labels(self, texts: Sequence[str | None], *, fitting: bool) -> list[Label | None] | None:
        """Booleans or numbers, where every cell is one."""
        words = [None if text is None or is_missing(text) else text for text in texts]
        filled = [word for word in words if word is not None]
        if filled and all(word.lower() in _BOOLEANS for word in filled):
            return [None if word is None else _BOOLEANS[word.lower()] for word in words]
        if not filled or not all(map(is_number, filled)) or not self._is_numeric:
            return None
        if fitting and has_exponent_codes(pa.array(filled, pa.string())) and self.decimal_mark() is None:
            return list(words)
        values = np.empty(len(texts) + 1)
        values[self._distinct.codes] = self.numbers()
        return [
            _long_integer(word) if word and _INTEGER.fullmatch(word) else number_label(value)
            for word, value in zip(words, values.tolist(), strict=False)
        ]

    def _warn_of_levels(self, texts: Sequence[str | None]) -> None:
        name = quoted(self.name)
        # Among words, ND is more often North Dakota.
        if words := sorted({text for text in texts if text and is_missing(text)} - {"ND"}):
            message = f"In {name}, {listing(words)} counts as a level. If it means missing, list it in `na_values`."
            self.context.warn("na_as_level", message)
        spellings: dict[str, list[str]] = {}
        for raw, text in zip(self._distinct.labels, texts, strict=True):
            if text is not None:
                spellings.setdefault(unicodedata.normalize("NFKC", text).casefold().rstrip(".\0"), []).append(
                    unicodedata.normalize("NFC", str(raw))
                )
        if similar := [text for group in spellings.values() if len(set(group)) > 1 for text in sorted(set(group))]:
            message = f"Levels of {name} differ only by case, outer spaces, width or a full stop: {listing(similar)}. "
            self.context.warn("similar_levels", message + "Outer spaces are ignored; the rest keep levels apart.")


def _with_narrow_digits(cells: Cells) -> Cells:
    """East Asian keyboards type numbers in full width. Other cells are left alone, or 5² would become 52."""
    if pc.all(pc.string_is_ascii(cells), min_count=0).as_py() or not (wide := matches(cells, _FULL_WIDTH)).any():
        return cells
    return pc.if_else(pa.array(wide), pc.utf8_normalize(cells, "NFKC"), cells)


def _long_integer(digits: str) -> Label:
    """Exact past 2^53. Past 64 bits it stays text, which names the same level."""
    return int(digits) if len(digits.removeprefix("-")) < 19 else digits


def _decimal_mark(context: Context, own: NumberMatches) -> Mark | None:
    """The mark that most unambiguous numbers have: those of the whole file, or of a typed source's own column."""
    if context.all_text is not None and context.mark_counts is None:
        counts = [NumberMatches.of(pc.utf8_trim_whitespace(cells)).evidence for cells in context.all_text()]
        context.mark_counts = sum(count[0] for count in counts), sum(count[1] for count in counts)
    points, commas = context.mark_counts or own.evidence
    return None if points == commas == 0 else "." if points >= commas else ","
