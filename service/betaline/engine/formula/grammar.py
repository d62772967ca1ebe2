"""A closed grammar for R's formula notation. Nothing in a formula is ever evaluated as code."""

from collections.abc import Callable
from dataclasses import replace

from betaline.engine.formula.expressions import COMPARISONS, ExpressionParser
from betaline.engine.formula.literals import count_up_to
from betaline.engine.formula.syntax import (
    Combination,
    Crossing,
    Dot,
    Expression,
    Formula,
    FunctionCall,
    Intercept,
    Symbol,
    Terms,
    Variable,
    columns_of,
    source_of,
)
from betaline.engine.formula.tokens import formula_error
from betaline.engine.formula.transforms import is_category, transform_of
from betaline.engine.formula.transforms.credibility import Credibility
from betaline.engine.formula.variables import calls_in, is_declared_category

_MOST_GROUPS = 10
_ARITHMETIC = ("+", "-", "*", "/", "^")
_BAR = (
    "the only random effect here is an intercept, which is added by itself, as in y ~ x + (1 | g). For a slope in "
    "each group write x:C(g), and for 'or' write I(a > 1 | b > 1)."
)
_MISPLACED = {
    "/": "in R, a/b nests b within a: write that as a + a:b, and a ratio as I(a / b).",
    "%in%": 'in R, b %in% a nests b within a: write that as a:b, and a condition as I(g %in% c("a", "b")).',
    "|": _BAR,
    "[": "rows are chosen by the field `where`. A column name that holds brackets goes in backticks.",
    **dict.fromkeys([*COMPARISONS, "&", "!"], "a condition goes inside I(), as in I(x > 1)."),
}


def parse_formula(text: str) -> Formula:
    parser = _FormulaParser(text)
    target = parser.target()
    terms = parser.sum()
    absorbed = parser.absorbed()
    parser.finish()
    return Formula(
        target, terms, tuple(parser.seen), tuple(parser.offsets), absorbed, tuple(parser.credibility.values())
    )


def parse_variable(text: str) -> Variable:
    parser = ExpressionParser(text)
    variable = parser.variable()
    parser.finish()
    return variable


def parse_offset(text: str) -> FunctionCall:
    """From the text of one of a formula's `offsets`. Its own I() takes the place of offset(), so it nests no deeper."""
    parser = ExpressionParser(text)
    value = parser.expression()
    parser.finish()
    if not columns_of(value) or is_category(value):
        raise formula_error("offset() needs a column of numbers.", 0)
    return value if isinstance(value, FunctionCall) and value.text else FunctionCall("I", (value,), (), f"I({text})")


def parse_credibility(text: str) -> FunctionCall:
    """From the text of one group with credibility, such as `(1 | g)`."""
    parser = _FormulaParser(text)
    parser.add_credibility()
    parser.finish()
    return list(parser.credibility.values())[-1]


def parse_condition(text: str) -> Expression:
    parser = ExpressionParser(text)
    condition = parser.expression()
    parser.finish()
    return condition


def _as_labels(variable: Variable) -> Variable:
    """A plain column that is absorbed is read as labels, even if it holds numbers."""
    if not isinstance(variable, Symbol):
        return variable
    call = parse_variable(f"C({source_of(variable)})")
    assert isinstance(call, FunctionCall)
    return replace(call, operands=(variable,))  # which knows its place in the formula


class _FormulaParser(ExpressionParser):
    def __init__(self, text: str) -> None:
        super().__init__(text)
        self.seen: list[Variable | Dot] = []
        self.offsets: dict[FunctionCall, None] = {}
        self.credibility: dict[frozenset[Variable], FunctionCall] = {}

    def target(self) -> Variable:
        first = self.tokens.peek()
        if first.text == "~":
            raise formula_error("name the target before the ~, as in y ~ x.", first.start)
        target = self.variable()
        is_usable = all(transform_of(call).tags.can_be_target for call in calls_in([target]))
        if not is_usable or (is_category(target) and not is_declared_category(target)):
            raise formula_error("the target must be one column, or a transform of it such as log(y).", first.start)
        if (
            isinstance(target, FunctionCall)
            and is_category(target)
            and any(each is not None for each in target.constants)
        ):
            detail = "the target takes no `ref` or `levels`. For two classes, set `positive_class`."
            raise formula_error(detail, first.start)
        if self.tokens.peek().text in (*_ARITHMETIC, *COMPARISONS):
            detail = "a model has one target. Arithmetic or a condition goes inside I(), as in I(y / n) ~ x."
            raise formula_error(detail, self.tokens.peek().start)
        self.tokens.expect("~")
        return target

    def sum(self) -> Terms:
        parts = []
        operator: str | None = self.tokens.accept("+", "-") or "+"
        while operator:
            if operator == "+" and not self.depth and self._is_at_offset:
                self._offset()
            elif (
                operator == "+" and not self.depth and [self.tokens.peek(at).text for at in range(3)] == ["(", "1", "|"]
            ):
                self.add_credibility()
            else:
                parts.append((operator, self._product()))
            operator = self.tokens.accept("+", "-")
        return Combination(tuple(parts))

    def absorbed(self) -> tuple[tuple[Variable, ...], ...]:
        """The effects after a bar, as in `| firm + industry^year`. One that is repeated counts once."""
        effects: dict[frozenset[Variable], tuple[Variable, ...]] = {}
        operator = self.tokens.accept("|")
        while operator:
            crossed = tuple(map(_as_labels, self._grouping()))
            effects.setdefault(frozenset(crossed), crossed)
            operator = self.tokens.accept("+")
        if effects and (token := self.tokens.peek()).text in ("|", "~"):
            raise formula_error("in fixest, a third part names instruments. There are none here.", token.start)
        return tuple(effects.values())

    def add_credibility(self) -> None:
        """`(1 | a:b)` has a level for each pair, and `(1 | a/b)` is short for `(1 | a) + (1 | a:b)`."""
        start = self.tokens.peek().start
        for symbol in "(1|":
            self.tokens.expect(symbol)
        crossed: tuple[Variable, ...] = ()
        while not crossed or self.tokens.accept("/"):
            crossed = tuple(dict.fromkeys([*crossed, *self._grouping()]))
            if len(crossed) not in Credibility.tags.operand_counts:
                raise formula_error(
                    f"a group may cross at most {Credibility.tags.operand_counts[-1]} categories.", start
                )
            text = f"(1 | {':'.join(map(source_of, crossed))})"
            self.credibility.setdefault(frozenset(crossed), FunctionCall(Credibility.name, crossed, (), text))
        if self.tokens.peek().text == "+":
            raise formula_error("each group has its own parentheses, as in (1 | a) + (1 | b).", start)
        self.tokens.expect(")")
        if self.tokens.peek().text in ("*", ":", "^"):
            raise formula_error(_BAR, start)
        if len(self.credibility) > _MOST_GROUPS:
            raise formula_error(f"at most {_MOST_GROUPS} groups may have credibility.", start)

    def _grouping(self) -> tuple[Variable, ...]:
        """The categories whose levels together name a group. R crosses them with `:`, and fixest with `^`."""
        crossed = [self._category()]
        while self.tokens.accept(":", "^"):
            crossed.append(self._category())
        return tuple(dict.fromkeys(crossed))

    def _category(self) -> Variable:
        start = self.tokens.peek().start
        variable = self.variable()
        if not (isinstance(variable, Symbol) or is_category(variable)):
            raise formula_error("after a bar comes a column of labels, or a category such as bins(x, 5).", start)
        return variable

    @property
    def _is_at_offset(self) -> bool:
        return (self.tokens.peek().text, self.tokens.peek(1).text) == ("offset", "(")

    def _offset(self) -> None:
        start = self.tokens.take().start
        self.tokens.take()
        first = self.tokens.peek()
        value = self.numeric_argument("offset")
        if not (isinstance(value, FunctionCall) and value.text):
            value = FunctionCall("I", (value,), (), f"I({self.tokens.text_since(first)})")
        self.tokens.expect(")")
        if self.tokens.peek().text in ("*", ":", "^"):
            raise formula_error("an offset has no coefficient, so it cannot be part of an interaction.", start)
        self.offsets.setdefault(value)  # as in R, a term counts once

    def _product(self) -> Terms:
        return self._joined("*", lambda: self._joined(":", self._crossing))

    def _joined(self, operator: str, operand: Callable[[], Terms]) -> Terms:
        parts = [("+", operand())]
        while (joint := self.tokens.peek()).text == operator:
            self.tokens.take()
            parts.append((operator, operand()))
            if isinstance(parts[-1][1], Intercept) or isinstance(parts[0][1], Intercept):
                raise formula_error("0 and 1 can only be added or removed. For arithmetic, use I().", joint.start)
        if self.depth or self.tokens.peek().text != "|":
            self._refuse_misplaced_operator()
        return parts[0][1] if len(parts) == 1 else Combination(tuple(parts))

    def _refuse_misplaced_operator(self) -> None:
        token = self.tokens.peek()
        if token.text in _MISPLACED:
            raise formula_error(_MISPLACED[token.text], token.start)

    def _crossing(self) -> Terms:
        base = self._term()
        caret = self.tokens.peek()
        if self.tokens.accept("^") is None:
            return base
        lone = base
        while isinstance(lone, Combination) and len(lone.parts) == 1:
            lone = lone.parts[0][1]
        if isinstance(lone, Symbol | FunctionCall | Intercept):
            # R reads x^2 as plain x, which is never what the writer meant.
            raise formula_error("^ crosses terms. For a power, write I(x^2) or poly(x, 2).", caret.start)
        return Crossing(base, count_up_to(20)(self.tokens))

    def _term(self) -> Terms:
        token = self.tokens.peek()
        if self.tokens.accept("("):
            with self.deeper():
                inner = self.sum()
            self.tokens.expect(")")
            return inner
        if token.kind == "number":
            if token.text not in ("0", "1"):
                detail = "a number is no term. Put arithmetic in I(), and a name that starts with one in backticks."
                raise formula_error(detail, token.start)
            return Intercept(self.tokens.take().text == "1")
        self._refuse_misplaced_operator()
        seen = Dot() if self.tokens.accept(".") else self.variable()
        if isinstance(seen, FunctionCall) and not transform_of(seen).tags.can_be_term:
            raise formula_error(f"{seen.function}() can only be the target. Add columns as a + b.", token.start)
        self.seen.append(seen)
        return seen
