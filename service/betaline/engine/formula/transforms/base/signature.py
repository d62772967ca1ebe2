"""How a call of a transform is written and where it may stand. The grammar asks this before any row is read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar

from betaline.engine.data.frame import ColumnType, Input, Label
from betaline.engine.formula.literals import Parameter
from betaline.engine.formula.syntax import FunctionCall

if TYPE_CHECKING:
    from betaline.engine.formula.transforms.base.transform import Transform


@dataclass(frozen=True)
class Tags:
    """What a transform accepts and allows. The defaults describe a function of one number, such as `log`."""

    reads: ColumnType | None = "number"  # the type of its operands; None takes a column as it is
    operand_counts: range = range(1, 2)
    takes_text: bool = False  # an operand may be text in quotes
    takes_missing_constant: bool = False  # an operand may be NA
    takes_unseen_levels: bool = False  # conditions on its column then accept new levels too
    nests: bool = True  # it may be an operand of another transform
    interacts: bool = True
    can_be_term: bool = True
    can_be_target: bool = True
    counts_trials: bool = False  # as a target it is a share, and has `trials`
    streams: bool = True  # a fit can read its rows one partition at a time
    sql_obstacle: str | None = None  # why no query can compute it


@dataclass(frozen=True)
class LevelReading:
    """How a call reads a column of levels.

    It accepts the levels `named` in the call as well as those of training. If it reads the column `as_text`, two
    unknown levels stay distinct.
    """

    named: tuple[Label, ...] = ()
    as_text: bool = False

    def naming(self, *levels: Label) -> "LevelReading":
        return replace(self, named=(*self.named, *levels))


class Signature:
    """A call is written `name(operands, parameters)`. Operands are expressions, and parameters are constants.

    `example` is a term that uses the transform, which the conformance tests fit. It may name the columns `x` (from 1
    to 10), `z` (about 0), `g` and `h` (categories of "a", "b" and "c"), `text`, and `date` (as in 2024-01-31).
    """

    name: ClassVar[str]
    example: ClassVar[str]
    parameters: ClassVar[tuple[Parameter, ...]] = ()
    tags: ClassVar[Tags] = Tags()

    @classmethod
    def variant_for(cls, call: FunctionCall) -> "type[Transform] | None":
        """Another class that serves this call, where one name covers both numbers and categories, say."""
        return None

    @classmethod
    def reads_of(cls, call: FunctionCall) -> Sequence[ColumnType | None]:
        """The type that each operand is read as."""
        return [cls.tags.reads] * len(call.operands)

    @classmethod
    def arguments_of(cls, call: FunctionCall) -> dict[str, Any]:
        """The value of each of the `parameters`."""
        return {parameter.name: value for parameter, value in zip(cls.parameters, call.constants, strict=True)}

    @classmethod
    def label_of(cls, call: FunctionCall) -> str:
        """The name that a call gives its terms."""
        return call.text

    @classmethod
    def fault_of(cls, call: FunctionCall) -> str | None:
        """What is wrong with a call that has parsed."""
        return None

    @classmethod
    def lag_of(cls, call: FunctionCall) -> int:
        """How many rows back it reads its operands."""
        return 0

    @classmethod
    def levels_of(cls, call: FunctionCall) -> tuple[Label, ...] | None:
        """The only levels that its column may have, where the call lists them."""
        return None

    @classmethod
    def level_reading(cls, call: FunctionCall, inputs: Mapping[str, Input], outer: LevelReading) -> LevelReading:
        """How it reads its operands' levels. `outer` is how its own value is read."""
        return LevelReading(cls.levels_of(call) or (), as_text=cls.tags.reads == "text")
