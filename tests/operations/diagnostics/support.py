"""Views of a diagnostic answer."""

import pandas as pd

from tests.support import path_of


def by(rows, key):
    return pd.DataFrame(rows).set_index(key)


def reasons(answer):
    """Why each figure is null, by figure."""
    return {name: row["reason"] for row in answer["unavailable"] for name in row["figure"].split(", ")}


def findings_of(answer):
    return {finding["code"]: finding["message"] for finding in answer["findings"]}


def ask(api, model, route, rows=None, **fields):
    """About these rows, or the kept ones."""
    path = f"{path_of(model)}/{route}"
    return api.get(path, **fields) if rows is None else api.ok(path, data=rows.to_parquet(), **fields)
