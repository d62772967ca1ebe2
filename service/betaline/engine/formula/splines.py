"""What `ns` and `bs` share: R's choice of knots, and a basis as polynomial pieces."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import groupby
from math import factorial
from typing import Any, cast

import numpy as np
import scipy

from betaline.caching import cached_property
from betaline.engine.data.frame import Frame
from betaline.engine.formula.bands import breaks_passed
from betaline.engine.formula.literals import Parameter, count_up_to, only, rising_knots
from betaline.engine.formula.quantiles import QuantileSearch, evenly_spaced
from betaline.engine.formula.syntax import FunctionCall
from betaline.engine.formula.transforms import BasisTransform, QuantileLearner
from betaline.engine.formula.transforms.base.learners import are_rising, has_keys
from betaline.engine.numerics.arrays import Floats
from betaline.engine.sql import arithmetic, literals
from betaline.engine.sql.conditions import first_of
from betaline.engine.sql.literals import Sql
from betaline.engine.sql.query import Query
from betaline.errors import InvalidInputError, Notice, invalid, quoted
from betaline.runtime.threads import each

MOST_COLUMNS = 100
DF = Parameter("df", count_up_to(MOST_COLUMNS), default=None)
KNOTS = Parameter("knots", rising_knots, default=None)
BOUNDARY = Parameter("Boundary.knots", rising_knots, default=None, needs_name=True)
INTERCEPT = Parameter(
    "intercept",
    only(False, "the model's own intercept completes a spline, so leave this argument out."),
    default=False,
    needs_name=True,
    aliases=("include_intercept",),
)
_ROWS_AT_ONCE = 16_384
_FEW_ROWS = 200


@dataclass(frozen=True)
class Pieces:
    """Piece i holds from `joints[i − 1]` up to `joints[i]`; the first and the last go on for ever.

    There, column j is Σₖ coefficients[k, j, i] uᵏ, for u = (x − origins[i]) / width.
    """

    joints: list[float]
    origins: Floats
    width: float
    coefficients: Floats  # (degree + 1, columns, pieces)

    @np.errstate(all="ignore")
    def at(self, values: Floats) -> Floats:
        """(columns, rows), by Horner's rule."""
        piece = breaks_passed(self.joints, values, right=False)
        u = (values - self.origins.take(piece)) / self.width
        if len(values) <= _FEW_ROWS:
            # Here a call costs more than its cells, and least where its arrays have one shape.
            by_power = iter(self.coefficients.take(piece, axis=2)[::-1])
            u = u[None].repeat(self.coefficients.shape[1], axis=0)
        else:
            by_power = (coefficients.take(piece, axis=1) for coefficients in self.coefficients[::-1])
        result: Floats = next(by_power)
        for coefficients in by_power:
            result *= u
            result += coefficients
        return result

    def in_sql(self, query: Query, value: Sql) -> list[Sql]:
        """NULL where the powers of u would overflow. Where they would underflow, u is taken as 0."""
        before = [(f"{value} < {literals.number(joint)}", str(piece)) for piece, joint in enumerate(self.joints)]
        piece = query.named(first_of(before, str(len(self.joints))))

        def by_piece(results: Iterable[Sql]) -> Sql:
            return first_of((f"{piece} = {at}", result) for at, result in enumerate(results))

        distance = arithmetic.subtract(query, value, by_piece(map(literals.number, self.origins)))
        u = arithmetic.divide(query, distance, literals.number(self.width))
        degrees = [int(np.flatnonzero(powers).max(initial=1)) for powers in np.abs(self.coefficients).sum(axis=1).T]
        limit = by_piece(literals.number(1e280 ** (1 / max(degree, 1))) for degree in degrees)
        u = query.double(first_of([(f"abs({u}) < 1e-50", "0"), (f"abs({u}) < {limit}", u)]))
        columns = self.coefficients.transpose(1, 2, 0).tolist()
        return [by_piece(arithmetic.polynomial(powers, u) for powers in column) for column in columns]


class Spline(QuantileLearner, BasisTransform):
    """It learns its interior `knots`, and the two of its `boundary`."""

    @property
    def counts_as_one(self) -> bool:
        return True

    @classmethod
    def fault_of(cls, call: FunctionCall) -> str | None:
        given = cls.arguments_of(call)
        knots = given["knots"]
        boundary = given["Boundary.knots"]
        fewest = cls._columns_without_knots(given)
        if boundary is not None and len(boundary) != 2:
            return "Boundary.knots are two numbers."
        if knots is not None and len(knots) > MOST_COLUMNS:
            return f"a spline may have at most {MOST_COLUMNS} knots."
        if given["df"] is not None and knots is not None and given["df"] != fewest + len(knots):
            return f"these knots make df={fewest + len(knots)}. Give `df` or `knots`, not both."
        if given["df"] is not None and given["df"] < fewest:
            return f"df must be at least the degree, which is {fewest}."
        return None

    @classmethod
    @abstractmethod
    def _columns_without_knots(cls, arguments: dict[str, Any]) -> int: ...

    @property
    @abstractmethod
    def degree(self) -> int: ...

    @abstractmethod
    def _pieces(self, b_splines: Any, origins: list[float]) -> tuple[list[float], list[float], Floats]:
        """The joints, origins and coefficients, from the B-splines on 0 to 1 and all the distinct knots."""

    @property
    def _knots_wanted(self) -> int:
        if self.arguments["knots"] is not None:
            return len(self.arguments["knots"])
        fewest = self._columns_without_knots(self.arguments)
        return int((self.arguments["df"] or fewest) - fewest)

    @property
    def probabilities(self) -> Sequence[Fraction]:
        return evenly_spaced(self._knots_wanted + 1 if self.arguments["knots"] is None else 1)

    def _counted(self, values: Floats) -> Floats:
        boundary = self.arguments["Boundary.knots"]
        return values if boundary is None else values[(values >= boundary[0]) & (values <= boundary[1])]

    def from_quantiles(self, search: QuantileSearch) -> dict[str, Any]:
        wanted = self._knots_wanted
        if search.distinct < wanted + 2:
            raise self._refusal(
                f"has {wanted + 2} knots with those at its ends, but only {search.distinct} distinct value(s) to "
                "place them on. Use fewer knots, or C() for a column of few values."
            )
        least, *quantiles, greatest = map(search.quantile, self.probabilities)
        low, high = self.arguments["Boundary.knots"] or (least, greatest)
        knots = quantiles if self.arguments["knots"] is None else self.arguments["knots"]
        if outside := [knot for knot in knots if not low <= knot <= high]:
            raise self._refusal(f"has the knot {outside[0]:g} outside its range, which is {low:g} to {high:g}.")
        # As in R, interior knots may repeat. Past the order of the polynomials, a repeat only adds a column of zeros.
        inside = (knot for knot in knots if low < knot < high)
        kept = [knot for _, repeats in groupby(inside) for knot in list(repeats)[: self.degree + 1]]
        learnt = {"knots": kept, "boundary": [low, high]}
        if not type(self)(self.expression, self.operands, learnt).is_consistent():
            raise self._refusal("has knots too close together, or too far apart, to compute with. Rescale the column.")
        return learnt

    def _refusal(self, fault: str) -> InvalidInputError:
        return invalid("invalid_knots", f"{quoted(self.label)} {fault}", field="formula", column=self.column_name)

    def is_consistent(self) -> bool:
        if not has_keys(self.learnt, "knots", "boundary"):
            return False
        knots = self.learnt["knots"]
        boundary = self.learnt["boundary"]
        if not (are_rising(knots, strictly=False) and are_rising(boundary) and len(boundary) == 2):
            return False
        if len(knots) > self._knots_wanted or not all(boundary[0] < knot < boundary[1] for knot in knots):
            return False
        return bool(np.isfinite(boundary[1] - boundary[0]) and np.isfinite(self.pieces.coefficients).all())

    def notices(self) -> Iterator[Notice]:
        if merged := self._knots_wanted - len(self.learnt["knots"]):
            message = (
                f"In {quoted(self.label)}, {merged} knot(s) tie with the boundary or with other knots, and were merged "
                f"with them. It has {len(self.column_names)} column(s)."
            )
            yield Notice("knots_merged", message)

    @cached_property
    @np.errstate(all="ignore")
    def pieces(self) -> Pieces:
        low, high = map(float, self.learnt["boundary"])
        order = self.degree + 1
        knots = np.array([*[low] * order, *self.learnt["knots"], *[high] * order])
        b_splines = scipy.interpolate.BSpline((knots - low) / (high - low), np.eye(len(knots) - order), self.degree)
        joints, origins, coefficients = self._pieces(b_splines, np.unique(knots).tolist())
        return Pieces(joints, np.array(origins), high - low, np.ascontiguousarray(coefficients))

    def _taylor(self, b_splines: Any, points: list[float]) -> Floats:
        """(degree + 1, B-splines, points): the coefficients of the polynomial that starts at each point."""
        low, high = map(float, self.learnt["boundary"])
        at = (np.array(points) - low) / (high - low)
        return np.stack([b_splines(at, nu=power).T / factorial(power) for power in range(self.degree + 1)])

    @property
    def column_names(self) -> tuple[str, ...]:
        count = self._columns_without_knots(self.arguments) + len(self.learnt["knots"])
        return tuple(f"{self.label}[{number}]" for number in range(1, count + 1))

    @property
    def values_held(self) -> int:
        return len(self.column_names)

    def evaluate(self, frame: Frame) -> Floats:
        """(rows, columns). A basis costs more to build than to keep, so it is built once and not for each block."""
        values = self.operands[0].evaluate(frame)
        pieces = self.pieces
        if frame.rows <= _ROWS_AT_ONCE:
            return pieces.at(values).T
        basis = np.empty((pieces.coefficients.shape[1], frame.rows))

        def build(start: int) -> None:
            rows = slice(start, start + _ROWS_AT_ONCE)
            basis[:, rows] = pieces.at(values[rows])

        list(each(build, range(0, frame.rows, _ROWS_AT_ONCE)))
        return basis.T

    def columns(self, values: Floats) -> Sequence[Floats]:
        return cast(Sequence[Floats], values.T)

    def extreme(self, values: Floats) -> Floats:
        with np.errstate(all="ignore"):
            return np.asarray(values.T.sum(axis=0))

    def sql_columns(self, query: Query) -> list[Sql]:
        return self.pieces.in_sql(query, self.operands[0].sql(query))
