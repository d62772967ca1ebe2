"""A large dataset is judged a row group at a time, with the answers that it would get in memory."""

import numpy as np
import pytest

from betaline.datasets.stored import StoredTable
from tests.support import assert_same, mixed_data, path_of


def only_in_row_groups(monkeypatch):
    whole = StoredTable.whole

    def without_columns(self, groups):
        table = whole(self, groups)
        table.column = None
        return table

    monkeypatch.setattr(StoredTable, "whole", without_columns)


@pytest.mark.parametrize(
    ("family", "target", "fields"),
    [
        ("logistic", "event", {}),
        ("logistic", "event", {"weights": "w"}),
        ("softmax", "kind", {}),
        ("poisson", "count", {"exposure": "years", "weights": "k"}),
        ("ols", "amount", {}),
    ],
)
def test_streamed_answers_are_those_in_memory(start, monkeypatch, family, target, fields):
    in_memory = start()
    streaming = start(stream_from_bytes=0)
    training = in_memory.upload_in_parts(mixed_data(), 100)
    champion = streaming.fit(family, f"{target} ~ a + g", training, **fields)
    challenger = in_memory.fit(family, f"{target} ~ a + b", training, where="k > 1", **fields)
    rows = mixed_data(500, seed=1)
    rows.loc[100:209, "a"] = np.nan  # all of one part
    new = in_memory.upload_in_parts(rows.sort_values("g", kind="stable", key=lambda g: g.where(g.index > 299, "")), 100)
    by = {} if family == "softmax" else {"by": "g"}
    where = 'g != "low" & shift > -0.2'
    requests = [
        (f"{path_of(champion)}/evaluation", {"data": new, **by}),
        (f"{path_of(champion)}/evaluation", {"data": new, "where": where}),
        (f"{path_of(champion)}/evaluation", {"data": training, **by}),
        ("/v1/comparisons", {"data": new, "where": where, "models": [champion["name"], challenger["name"]]}),
        (f"{path_of(champion)}/drift", {"data": new, "where": where}),
        (f"{path_of(challenger)}/drift", {"data": new}),
        (f"{path_of(challenger)}/drift", {"data": training, "baseline": new}),
    ]
    expected = [in_memory.ok(path, **body) for path, body in requests]
    only_in_row_groups(monkeypatch)
    assert_same([streaming.ok(path, **body) for path, body in requests], expected)


def test_a_faulty_cell_is_named_by_its_row_in_the_dataset(start, data):
    api = start(stream_from_bytes=0)
    model = api.fit("ols", "amount ~ g", data)
    data.loc[249, "g"] = "other"
    dataset = api.upload_in_parts(data, 100)
    assert api.refused(f"{path_of(model)}/evaluation", data=dataset)["errors"][0]["row"] == 250
    warnings = api.ok("/v1/comparisons", models=[model["name"]] * 2, data=dataset, include_training=True)["warnings"]
    assert "row 250" in warnings[0]["message"]


def test_a_filter_column_that_is_text_only_in_part_has_one_type(start, monkeypatch):
    api = start(stream_from_bytes=0)
    for part, codes in enumerate((["1", "2", "3"], ["1", "A", "B"]), 1):
        lines = [f"{row},{row % 7},{codes[row % 3]}" for row in range(30)]
        api.upload("\n".join(["x,y,code", *lines]).encode(), part, "coded")
    api.fit("ols", "y ~ x", "coded", name="coded", where='code != "A"')
    only_in_row_groups(monkeypatch)
    assert api.ok("/v1/models/coded/evaluation", data="coded", where='code != "A"')["rows"]["filtered"] == 10
    assert api.ok("/v1/models/coded/drift", data={"x": list(range(30))})["drift"][0]["status"] == "stable"
