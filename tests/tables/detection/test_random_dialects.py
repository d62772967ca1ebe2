"""A random table, written in a random dialect, reads back as the same cells or is refused by name."""

import csv
import gzip
import io
import random
from collections import Counter
from datetime import date, timedelta

import pytest

from betaline.errors import InvalidInputError
from tests.tables.test_files import read, values

LEVELS = ["north", "low", "b", "Zoë", "New York", "a,b", "x;y", 'pipe 12"', "it's", "ND x", "two\nlines"]
NAMES = ["g", "rent", "größe", "x1", "net price", "when", "y"]
# For each refusal that a sound file may meet, the option that it must name.
REMEDIES = {"ambiguous_number": "`decimal`", "ambiguous_quote": "`quote`", "ambiguous_date": "`date_format`"}


def random_table(draw, *, plain):
    """`plain` leaves out what only quotes could protect. The first two columns hold numbers, as if to be fitted."""
    rows = draw.randint(4, 12)
    words = [word for word in LEVELS if not plain or word.isalpha()]
    makers = {
        "whole": lambda: draw.randint(-50, 3000),
        "fraction": lambda: round(draw.uniform(-5, 900), draw.choice([1, 2, 3])),
        "level": lambda: draw.choice(words),
        "date": lambda: date(2023, 1, 1) + timedelta(draw.randrange(700)),
    }
    kinds = draw.choices(["whole", "fraction"], k=2) + draw.choices(list(makers), k=draw.randint(0, 3))
    draw.shuffle(kinds)
    names = draw.sample([name for name in NAMES if not plain or " " not in name], len(kinds))
    table = {name: [makers[kind]() for _ in range(rows)] for name, kind in zip(names, kinds, strict=True)}
    for name, kind in zip(names, kinds, strict=True):
        if kind in ("whole", "fraction") and draw.random() < 0.4:
            table[name][draw.randrange(rows)] = None
    return table


def random_file(seed):
    """The table, its bytes, and the options that the dialect calls for."""
    draw = random.Random(seed)
    delimiter = draw.choice([",", ";", "\t", "|", " ", "lined up"])
    quote = "none" if delimiter == "lined up" else draw.choice(['"', '"', '"', "'", "none"])
    is_spaced = delimiter in (" ", "lined up")
    table = random_table(draw, plain=quote == "none" or is_spaced)
    mark = "." if delimiter == "," and quote == "none" else draw.choice(".,")
    missing = draw.choice(["NA", "ND", "."] + ["", "", "#N/A N/A"] * (not is_spaced))
    date_format = draw.choice(["%Y-%m-%d", "%d.%m.%Y", "%d-%b-%Y"])

    def written(cell):
        if isinstance(cell, date):
            return format(cell, date_format)
        return missing if cell is None else cell if isinstance(cell, str) else str(cell).replace(".", mark)

    rows = [list(table), *([written(cell) for cell in row] for row in zip(*table.values(), strict=True))]
    options = {} if quote == '"' or delimiter == "lined up" else {"quote": quote}
    heading = draw.choice(["names", "names", "given"] + ["one short"] * (delimiter != ","))
    if heading == "given":
        options["column_names"] = tuple(rows.pop(0))
    if heading == "one short":
        rows[1:] = [[str(number), *row] for number, row in enumerate(rows[1:], 1)]
    ending = draw.choice(["\n", "\r\n"])
    if delimiter == "lined up":
        width = len(rows[-1])
        text = "".join("".join(cell.rjust(13) for cell in [*[""] * (width - len(row)), *row]) + ending for row in rows)
    else:
        quoting = csv.QUOTE_NONE if quote == "none" else draw.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
        file = io.StringIO(newline="")
        quotechar = None if quote == "none" else quote
        csv.writer(file, delimiter=delimiter, quotechar=quotechar, quoting=quoting, lineterminator=ending).writerows(
            rows
        )
        text = file.getvalue()
    text = draw.choice(["", "", f"Report{ending * 2}", f"# made up{ending}"]) + text + draw.choice(["", ending])
    content = text.encode(draw.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))
    return table, draw.choice([bytes, gzip.compress])(content), options


def outcome(seed):
    table, content, options = random_file(seed)
    try:
        found = read(content, **options)
        cells = {
            name: found.column(name).dates().tolist() if isinstance(column[0], date) else values(found, [name])[name]
            for name, column in table.items()
        }
    except InvalidInputError as error:
        assert REMEDIES.get(error.code, "no such refusal") in error.detail, f"seed {seed}: {error.detail}"
        return "refused"
    assert cells == table, f"seed {seed}"
    return "read"


@pytest.mark.parametrize("first", [0, 150])
def test_random_tables_read_back_or_are_refused_by_name(first):
    outcomes = Counter(map(outcome, range(first, first + 150)))
    assert outcomes["read"] > 140
