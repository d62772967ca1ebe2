"""The functions and operators of a formula. Each is a class in a file here, found by its `name`.

`base` holds their interface, and docs/architecture.md says how to add one.
"""

from functools import cache
from typing import TypeGuard

from betaline.engine.discovery import named_classes
from betaline.engine.formula.syntax import Expression, FunctionCall, walk
from betaline.engine.formula.transforms.base.learners import Learner, QuantileLearner, TargetLearner, TrainingRows
from betaline.engine.formula.transforms.base.signature import LevelReading, Tags
from betaline.engine.formula.transforms.base.transform import (
    BasisTransform,
    CategoryTransform,
    NumberTransform,
    SparseTransform,
    Transform,
)

__all__ = [
    "BasisTransform",
    "CategoryTransform",
    "Learner",
    "LevelReading",
    "NumberTransform",
    "QuantileLearner",
    "SparseTransform",
    "Tags",
    "TargetLearner",
    "TrainingRows",
    "Transform",
]


@cache
def transforms() -> dict[str, type[Transform]]:
    return named_classes(__name__, Transform)


def transform_of(call: FunctionCall) -> type[Transform]:
    named = transforms()[call.function]
    return named.variant_for(call) or named


def stored_in(call: FunctionCall) -> str | None:
    """The mapping of a model's document that holds what this call learns; None if it learns nothing."""
    transform = transform_of(call)
    return transform.stored_in if issubclass(transform, Learner) else None


def is_category(expression: Expression) -> TypeGuard[FunctionCall]:
    """Whether it is a call that gives levels. Only the rows can tell that of a bare column."""
    if not isinstance(expression, FunctionCall) or not expression.text:
        return False
    return issubclass(transform_of(expression), CategoryTransform)


def learns_in(expression: Expression) -> bool:
    return any(isinstance(node, FunctionCall) and stored_in(node) for node in walk(expression))
