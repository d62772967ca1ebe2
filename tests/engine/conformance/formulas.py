"""Formulas drawn at random from the transforms' examples, and rows to try them on."""

import re

from betaline.engine.formula.transforms import transforms
from tests.engine.conformance.cases import Case

EVENTS = Case("logistic")
_PLAIN = ["x", "z", "g", "h", "C(copies)"]


def example_of(name):
    transform = transforms()[name]
    assert "example" in vars(transform), f"{transform.__name__} must give an `example`: a term that uses it"
    return transform.example


def formula_with(name):
    """For a target of two classes. The example of a transform that can only be a target takes that place."""
    return f"y ~ {example_of(name)}" if transforms()[name].tags.can_be_term else f"{example_of(name)} ~ z"


def rows_with_gaps(case, rows, seed=0):
    columns = case.simulate(rows, seed)
    for first, name in enumerate(["x", "z", "g", "h", "text", "date"]):
        columns[name][5 * first + 1 :: 19] = None
    return columns


def random_terms(random):
    """The right side of a formula, with nested calls and interactions. Some of them the grammar refuses."""
    names = [name for name in transforms() if "example" in vars(transforms()[name])]

    def variable():
        if random.uniform() < 0.3:
            return random.choice(_PLAIN)
        outer, inner = random.choice(names, 2)
        if random.uniform() < 0.3 and transforms()[inner].tags.nests:
            return re.sub(r"\b[xz]\b", lambda _: example_of(inner), example_of(outer), count=1)
        return example_of(outer)

    def term():
        return random.choice([":", " * "]).join(variable() for _ in range(random.choice([1, 1, 1, 2, 2, 3])))

    return " + ".join(term() for _ in range(random.integers(1, 4))) + random.choice(["", "", "", " - 1"])
