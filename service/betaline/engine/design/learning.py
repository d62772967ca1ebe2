"""Learn an encoding from training rows."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from betaline.engine.arrays import RANK_TOLERANCE, Bools, Moments, ratio
from betaline.engine.design.encoding import Encoding, Input, InputType
from betaline.engine.design.expressions import Scaling, Scalings, evaluate, lagged, reads
from betaline.engine.design.frame import Frame, Label
from betaline.engine.design.syntax import Call, Column, Expression, Variable, columns_of, walk
from betaline.engine.design.terms import Specification
from betaline.engine.design.words import learn_vocabulary
from betaline.errors import invalid, quoted


def demands(expression: Expression, *, nested: bool = False) -> Iterator[tuple[str, InputType | None]]:
    """How each column must be read. None leaves it to the column's own type."""
    if isinstance(expression, Column):
        yield expression.name, "number" if nested else None
    elif isinstance(expression, Call) and expression.function in ("C", "ordinal", "words"):
        yield columns_of(expression)[0].name, "text" if expression.function == "words" else "category"
    elif isinstance(expression, Call):
        for operand in expression.operands:
            yield from demands(operand, nested=True)


def calls_in(variables: Iterable[Expression], *functions: str) -> list[Call]:
    nodes = (node for variable in variables for node in walk(variable))
    return [node for node in nodes if isinstance(node, Call) and node.function in functions]


def learn_encoding(specification: Specification, frame: Frame, used: Bools, extra: Sequence[str]) -> Encoding:
    """`used` marks the rows that the fit will use. `extra` names further numeric inputs, such as an exposure."""
    variables = specification.variables
    scalings = learn_scalings(specification, lambda calls, known: scaling_moments(calls, known, frame, used))
    vocabularies = {
        call.text: learn_vocabulary(frame.categories[columns_of(call)[0].name], used, int(call.constants[0]))
        for call in calls_in(variables, "words")
    }
    return Encoding(specification, learn_inputs(variables, frame, used, extra), scalings, vocabularies)


def scaling_moments(calls: Sequence[Call], known: Scalings, frame: Frame, used: Bools) -> list[Moments]:
    columns = (evaluate(call.operands[0], frame, known)[used] for call in calls)
    return [Moments.of(values[np.isfinite(values)]) for values in columns]


def learn_scalings(specification: Specification, measure: Callable[[list[Call], Scalings], list[Moments]]) -> Scalings:
    """In rounds, as a call inside another has to be learnt first."""
    scalings: dict[str, Scaling] = {}

    def unknown(variables: Iterable[Expression]) -> list[Call]:
        return [call for call in calls_in(variables, "center", "scale") if call.text not in scalings]

    while waiting := unknown([specification.target, *specification.variables]):
        calls = [call for call in waiting if not unknown(call.operands)]
        for call, moments in zip(calls, measure(calls, dict(scalings)), strict=True):
            scalings[call.text] = _scaling(call, moments)
    return scalings


def _scaling(call: Call, moments: Moments) -> Scaling:
    """Centring hides a column's size, so this is the last chance to see that its spread is only rounding."""
    mean = float(moments.mean)
    rounding = RANK_TOLERANCE * abs(mean)
    is_constant = ratio(moments.squares, moments.weight) ** 0.5 <= rounding
    if call.function == "center":
        farthest = float(moments.squares) ** 0.5  # no value is further from the mean
        return Scaling(mean, 1.0, rounding + farthest if is_constant else 0.0)
    scale = ratio(moments.squares, moments.weight - 1) ** 0.5
    if is_constant or not 0 < scale < np.inf:
        raise invalid("constant_column", f"{quoted(call.text)} is undefined: its values do not vary.")
    return Scaling(mean, scale)


def learn_inputs(variables: Sequence[Variable], frame: Frame, used: Bools, extra: Sequence[str]) -> tuple[Input, ...]:
    uses: dict[str, set[InputType | None]] = {}
    lags: dict[str, set[int]] = {}
    for variable in [*variables, *map(Column, extra)]:
        for name, demand in demands(variable):
            uses.setdefault(name, set()).add(demand)
        for name, lag in reads(variable):
            lags.setdefault(name, set()).add(lag)
    declared: dict[str, tuple[Label, ...]] = {
        columns_of(call)[0].name: call.constants for call in calls_in(variables, "ordinal")
    }
    categorical = {columns_of(call)[0].name for call in calls_in(variables, "C")}
    every_row = bool(used.all())

    def learn(name: str) -> Input:
        numeric = name in frame.numbers and bool(uses[name] & {None, "number"})
        levels = declared.get(name)
        if name in categorical or (None in uses[name] and not numeric):
            levels = frame.categories[name].levels(used)
        if not numeric:
            return Input(name, "text" if levels is None else "category", levels)
        if every_row:
            return Input(name, "number", levels, *frame.bounds[name])
        values = frame.numbers[name][np.any([lagged(used[::-1], lag, False)[::-1] for lag in lags[name]], axis=0)]
        return Input(name, "number", levels, float(values.min()), float(values.max()))

    return tuple(map(learn, uses))
