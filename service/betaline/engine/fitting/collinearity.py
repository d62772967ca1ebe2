"""What a fit says about columns that depend on others."""

import numpy as np

from betaline.engine.formula.encoding import Encoding
from betaline.engine.numerics.arrays import Floats, Ints
from betaline.engine.solvers.cross_products import CrossProducts
from betaline.errors import Notice, listing

_MOST_CAUSES = 10


def collinearity_notice(encoding: Encoding, dropped: Ints, dependencies: Floats, products: CrossProducts) -> Notice:
    """Names the `dropped` columns, and the terms that explain them. Each has a row of the `dependencies`."""
    labels = np.array([""] * encoding.intercept + [term.label for term in encoding.terms for _ in range(term.width)])
    shares = np.abs(dependencies) * np.sqrt(products.squares)
    explains = (shares > 1e-7 * shares.max(axis=1, keepdims=True)) & (labels != "")
    explains[:, dropped] = False
    by_cause: dict[tuple[str, ...], list[str]] = {}
    for column, row in zip(dropped.tolist(), explains, strict=True):
        by_cause.setdefault(tuple(dict.fromkeys(labels[row].tolist())), []).append(encoding.names[column])
    causes = [
        f"{listing(names)} (explained by {listing(terms)})" if terms else f"{listing(names)} (constant)"
        for terms, names in by_cause.items()
    ]
    more = "; and others" if len(causes) > _MOST_CAUSES else ""
    shown = "; ".join(causes[:_MOST_CAUSES])
    return Notice(
        "collinear", f"These terms depend on others, so they were dropped and have no estimate: {shown}{more}."
    )
