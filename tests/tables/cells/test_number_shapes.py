"""Numbers are recognised by their shapes, which must tell all that the cells themselves would."""

from random import Random

import pyarrow as pa
import pytest

from betaline.tables.cells import numbers
from betaline.tables.cells.numbers import NumberMatches, matches

PARTS = ["0", "7", "00", "123", "012", ",", ".", ",", ".", "-", " ", "%", "$", "€", "(", ")", "e", "\n", "'"]


@pytest.mark.parametrize("count", [0, 1, 100, 5000])
def test_shapes_match_as_their_cells_do(monkeypatch, count):
    monkeypatch.setattr(numbers, "_MATCHED_AT_ONCE", 2000)
    random = Random(count)
    texts = ["".join(random.choices(PARTS, k=random.randrange(5))) if at % 9 else None for at in range(count + 3)]
    for cells in (pa.array(texts, pa.large_string())[3:], pa.chunked_array([texts[:2], texts[2:]], pa.string())[3:]):
        found = NumberMatches.of(cells)
        assert found.point.tolist() == matches(cells, numbers._PATTERNS["."]).tolist()
        assert found.comma.tolist() == matches(cells, numbers._PATTERNS[","]).tolist()
        assert found.marked.tolist() == matches(cells, "[.,]").tolist()
