"""Checks on what a transform is said to have learnt. An imported document may hold any JSON there."""

import math
from itertools import pairwise

from betaline.engine.data.frame import level_name


def has_keys(learnt: object, *keys: str) -> bool:
    return isinstance(learnt, dict) and learnt.keys() == set(keys)


def is_finite(value: object) -> bool:
    return (type(value) is float and math.isfinite(value)) or (type(value) is int and abs(value) < 2**63)


def are_rising(values: object, *, strictly: bool = True) -> bool:
    if not (isinstance(values, list) and all(map(is_finite, values))):
        return False
    return all(low < high or (low == high and not strictly) for low, high in pairwise(values))


def are_level_names(names: object) -> bool:
    if not (isinstance(names, list) and all(type(name) is str and name == level_name(name) for name in names)):
        return False
    return len(set(names)) == len(names)
