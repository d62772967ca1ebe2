"""Numbers as people write them, parsed a column at a time."""

import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from betaline.tables.cells.short_floats import as_printed
from betaline.tables.context import Bools, Cells, Floats, Mark

UNCALCULATED = "#NO_RESULT!"  # with a cell's name after it, this stands for a formula that has no saved result

MISSING_WORDS = ("na", "nan", "n/a", "#n/a", "null", ".")
NO_DATA = "ND"  # in capitals only
_NO_DATA_BECAUSE = "#N/A "  # market terminals go on to give a reason
# Letters straight after a whole number, as in 3a, make a code. Several are a unit, unless they are Eurostat's flags.
_FOOTNOTED = (
    r"^[-−]?[0-9]([0-9.,]* ?([*†‡§¹²³⁴-⁹]+|\(\w{1,2}\)|\[\w{1,2}\])"
    r"|([0-9.,]* |[0-9]*[.,][0-9.,]+)([A-Za-z]|[bcdefnprsuz]{2,3}))$"
)

_NARROW = {ord(character) + 0xFEE0: character for character in "0123456789+-.,%"}  # from their full-width forms
_MINUS = "-−–"
_SPACES = " \u00a0\u202f\u2009"
_SYMBOLS = "$€£¥₹₩₽₺₪"
_CURRENCY = f"(?:[A-Z]{{0,2}}[{_SYMBOLS}]|USD|EUR|GBP|CHF|JPY)"
_DECORATION = f"{_MINUS}{_SPACES}{_SYMBOLS}+()%ABCDEFGHIJKLMNOPQRSTUVWXYZ"


def _pattern(mark: Mark) -> str:
    group = "," if mark == "." else r"\."
    groupings = [f"[1-9][0-9]{{0,2}}(?:{separator}[0-9]{{3}})+" for separator in (group, f"[{_SPACES}]", "['’]")]
    lakhs = ["[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}"] if mark == "." else []
    whole = "|".join(["[0-9]+", *groupings, *lakhs])
    core = f"(?:(?:{whole})(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][+-]?[0-9]+)?"
    gap, sign = f"[{_SPACES}]*", f"[{_MINUS}+]"
    amount = f"(?:{_CURRENCY}{gap}{core}|{core}(?:{gap}(?:%|{_CURRENCY}))?)"
    forms = [
        f"{sign}?{amount}",
        f"{amount}[{_MINUS}]",
        f"{_CURRENCY}{gap}{sign}{core}",
        rf"\({gap}{amount}{gap}\)",
        rf"{_CURRENCY}{gap}\({core}\)",
        rf"\({core}\){gap}(?:%|{_CURRENCY})",
    ]
    return f"^(?:{'|'.join(forms)})$"


_PATTERNS: dict[Mark, str] = {".": _pattern("."), ",": _pattern(",")}
_COMPILED = [re.compile(pattern) for pattern in (_PATTERNS["."], _PATTERNS[","], "(?s)^.*[.,].*$")]
_MATCHED_AT_ONCE = 50_000
_FEW_SHAPES = 200
_FEW_SHAPES_BYTES = 4000
_ANY_CURRENCY = re.compile(_CURRENCY)
_EITHER = re.compile("|".join(_PATTERNS.values()))


def is_number(text: str) -> bool:
    return len(text) < 400 and _EITHER.match(text if text.isascii() else text.translate(_NARROW)) is not None


def is_missing(text: str) -> bool:
    """Whether a text means no value, in a file's column of numbers."""
    return text.lower() in MISSING_WORDS or text == NO_DATA or text.startswith(_NO_DATA_BECAUSE)


def are_missing(cells: Cells) -> Cells:
    """`is_missing`, for each cell."""
    words = pc.is_in(pc.ascii_lower(cells), pa.array(MISSING_WORDS, cells.type))
    return pc.or_(words, pc.or_(pc.equal(cells, NO_DATA), pc.starts_with(cells, _NO_DATA_BECAUSE)))


def are_footnoted(cells: Cells) -> Bools:
    """Which cells are a number with a footnote's mark, as `46.9 b` and `4.5*` are."""
    return matches(cells, _FOOTNOTED)


def has_exponent_codes(cells: Cells) -> bool:
    """Whether any cell is like `12E3`. Programs write an exponent with a sign or a point, so this may be a code."""
    return bool(matches(cells, "^ *[0-9]+[eE][0-9]+ *$").any())


def to_floats(cells: Cells, out: Floats | None = None) -> Floats:
    """Doubles, with NaN for a null. A shorter float becomes the decimal that it prints as."""
    values = np.asarray(cells.to_numpy(zero_copy_only=False))
    if values.dtype in (np.float16, np.float32):
        return as_printed(values, out)
    if out is None:
        return np.asarray(values, dtype=float)
    out[:] = values
    return out


def to_mask(cells: Cells) -> Bools:
    return np.asarray(pc.fill_null(cells, False).to_numpy(zero_copy_only=False))


def matches(cells: Cells, pattern: str, *, ignore_case: bool = False) -> Bools:
    return to_mask(pc.match_substring_regex(cells, pattern, ignore_case=ignore_case))


def plain_numbers(cells: Cells) -> Floats | None:
    """The quick way, for a column that holds nothing but bare numbers with a decimal point."""
    values, start = np.empty(len(cells)), 0
    try:
        for chunk in getattr(cells, "chunks", [cells]):  # so that the numbers are never held twice
            values[start : start + len(chunk)] = to_floats(pc.cast(chunk, pa.float64()))
            start += len(chunk)
    except pa.ArrowInvalid:
        return None
    return values


def _shapes(cells: Cells) -> pa.Array:
    """The texts with 1 for every digit but a leading 0, which is the only one that the patterns tell apart."""
    cells = pa.concat_arrays([*getattr(cells, "chunks", [cells]), pa.nulls(0, cells.type)]).cast(pa.large_string())
    validity, offset_bytes, text_bytes = cells.buffers()
    if not len(cells) or text_bytes is None:
        return cells
    offsets = np.frombuffer(offset_bytes, np.int64, len(cells) + 1)
    text = np.frombuffer(text_bytes, np.uint8, offsets[-1])
    is_digit = text - ord("0") < 10
    follows_digit = np.concatenate([[False], is_digit])
    follows_digit[offsets] = False
    becomes_one = is_digit & (follows_digit[:-1] | (text != ord("0")))
    shapes = text + becomes_one * (ord("1") - text)
    buffers = [validity, offset_bytes, pa.py_buffer(shapes)]
    return pa.Array.from_buffers(cells.type, len(cells), buffers)


@dataclass(frozen=True)
class NumberMatches:
    """Which cells are numbers under a decimal point, and which under a decimal comma."""

    point: Bools
    comma: Bools
    marked: Bools

    @classmethod
    def of(cls, cells: Cells) -> "NumberMatches":
        """Cells that differ only in their digits are matched once."""
        if len(cells) > _MATCHED_AT_ONCE:
            parts = [cls.of(cells[at : at + _MATCHED_AT_ONCE]) for at in range(0, len(cells), _MATCHED_AT_ONCE)]
            return cls(
                *map(np.concatenate, zip(*((part.point, part.comma, part.marked) for part in parts), strict=True))
            )
        coded = pc.dictionary_encode(_shapes(cells))
        shapes = coded.dictionary
        if len(shapes) <= _FEW_SHAPES and shapes.nbytes <= _FEW_SHAPES_BYTES:  # Arrow would take longer to compile
            texts = shapes.to_pylist()
            found = [np.array([bool(pattern.fullmatch(text)) for text in texts], bool) for pattern in _COMPILED]
        else:
            found = [matches(shapes, pattern.pattern) for pattern in _COMPILED]
        codes = pc.fill_null(coded.indices, len(shapes)).to_numpy()
        return cls(*(np.append(each, False)[codes] for each in found))

    @property
    def evidence(self) -> tuple[int, int]:
        """How many cells can only have a decimal point, and how many only a comma."""
        return int((self.point & ~self.comma).sum()), int((self.comma & ~self.point).sum())

    @property
    def marked_numbers(self) -> Bools:
        return self.marked & (self.point | self.comma)

    def under(self, mark: Mark) -> Bools:
        return self.point if mark == "." else self.comma


def parse_numbers(cells: Cells, valid: Bools, mark: Mark) -> Floats:
    """NaN where a cell is not `valid`. A percentage becomes its fraction."""
    cells = pc.if_else(pa.array(valid), cells, None)
    digits = pc.replace_substring(pc.utf8_trim(cells, _DECORATION), "," if mark == "." else ".", "")
    digits = pc.replace_substring(digits, ",", ".") if mark == "," else digits
    values = plain_numbers(digits)
    if values is None:
        digits = pc.replace_substring_regex(digits, f"[{_SPACES}'’]", "")
        values = to_floats(pc.cast(digits, pa.float64()))
    percent = to_mask(pc.match_substring(cells, "%"))
    if percent.any():
        # Moving the point in the text gives the same double as the fraction typed out; dividing may not.
        moved = plain_numbers(pc.binary_join_element_wise(pc.cast(digits, pa.string()), "e-2", ""))
        values = np.where(percent, values / 100 if moved is None else moved, values)
    return np.where(matches(cells, f"^[^0-9]*[{_MINUS}(]|[{_MINUS}]$"), -values, values)


def units_of(cells: Cells) -> set[str]:
    """The currencies that the cells name."""
    parts = (pc.drop_null(cells[at : at + _MATCHED_AT_ONCE]) for at in range(0, len(cells), _MATCHED_AT_ONCE))
    shapes = (shape for part in parts for shape in pc.unique(_shapes(part)).to_pylist())
    return {match[0] for match in map(_ANY_CURRENCY.search, shapes) if match}


def number_text(value: float, mark: Mark | None) -> str:
    """A typed number among text cells, written so that its decimal mark cannot be taken for a separator."""
    text = str(int(value)) if float(value).is_integer() and abs(value) < 1e16 else repr(value)
    if re.fullmatch(r"-?[1-9][0-9]{0,2}\.[0-9]{3}", text):
        text += "0"
    return text.replace(".", mark or ".")
