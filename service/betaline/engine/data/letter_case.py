"""A level that differs from exactly one known level only in case is that level."""

from collections import Counter
from collections.abc import Collection

from betaline.engine.data.frame import Categorical, Label, level_name


def by_folded_case(names: Collection[str]) -> dict[str, str]:
    """The names that differ from every other in more than case, each under its `casefold`."""
    counts = Counter(map(str.casefold, names))
    return {name.casefold(): name for name in names if counts[name.casefold()] == 1}


def in_known_case(values: Categorical, names: Collection[str]) -> Categorical:
    """The same rows, with each label that is one of the `names` in another case spelt as that name."""
    strays = [each for each in values.labels if each not in names and level_name(each) not in names]
    if not strays:
        return values
    known = by_folded_case(names)
    respelt: dict[Label, str] = {
        each: known[each.casefold()] for each in strays if isinstance(each, str) and each.casefold() in known
    }
    return values.relabel([respelt.get(each, each) for each in values.labels]) if respelt else values
