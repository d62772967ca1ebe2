"""Linear restrictions on coefficients, such as `a + 2*b = 1`, read from the tokens of the formula grammar."""

from collections.abc import Callable

import numpy as np

from betaline.engine.formula.tokens import Tokens, formula_error
from betaline.engine.numerics.arrays import Floats

_DEEPEST = 50
_ENDS_A_NAME = ("+", "-", "*", "/", "=", "==", ")", "<", ">", "<=", ">=", "!=")


def parse_restriction(text: str, position_of: Callable[[str], int], count: int) -> Floats:
    """The (count + 1,) weights w and constant c, last, for which the text says wᵀb + c = 0.

    `position_of` finds a coefficient among the `count` by its name. Without an equals sign, the right side is 0.
    """
    tokens = Tokens(text)
    parser = _Parser(tokens, position_of, count)
    difference = parser.sum(0)
    if tokens.accept("=", "=="):
        difference -= parser.sum(0)
    if tokens.peek().kind != "end":
        raise tokens.unexpected("the end of one equation, such as a + 2*b = 1")
    if not np.isfinite(difference).all():
        raise formula_error("a number is too large, or is divided by 0.", 0)
    return difference


class _Parser:
    """Each rule gives the weights of the coefficients, followed by a constant."""

    def __init__(self, tokens: Tokens, position_of: Callable[[str], int], count: int) -> None:
        self._tokens = tokens
        self._position_of = position_of
        self._count = count

    def sum(self, depth: int) -> Floats:
        total = self._product(depth)
        while operator := self._tokens.accept("+", "-"):
            total += self._product(depth) * (1 if operator == "+" else -1)
        return total

    def _product(self, depth: int) -> Floats:
        left = self._factor(depth)
        while operator := self._tokens.accept("*", "/"):
            start = self._tokens.peek().start
            right = self._factor(depth)
            if operator == "*" and not left[:-1].any():
                left, right = right, left
            if right[:-1].any():
                raise formula_error("a term can only be multiplied or divided by a number.", start)
            left = left * right[-1] if operator == "*" else left / right[-1]
        return left

    def _factor(self, depth: int) -> Floats:
        tokens = self._tokens
        if depth > _DEEPEST:
            raise formula_error("it is nested too deeply.", tokens.peek().start)
        if sign := tokens.accept("+", "-"):
            return self._factor(depth + 1) * (1 if sign == "+" else -1)
        if tokens.accept("("):
            inner = self.sum(depth + 1)
            tokens.expect(")")
            return inner
        return self._number_or_name()

    def _number_or_name(self) -> Floats:
        """A name runs to the next operator outside its brackets, so `log(x):g[b]` needs no backticks."""
        tokens = self._tokens
        first = tokens.peek()
        open_brackets = 0
        while tokens.peek().kind != "end" and (open_brackets > 0 or tokens.peek().text not in _ENDS_A_NAME):
            symbol = tokens.take().text
            open_brackets += (symbol in ("(", "[")) - (symbol in (")", "]"))
        length = tokens.peek().index - first.index
        if not length:
            raise tokens.unexpected("a term or a number")
        result = np.zeros(self._count + 1)
        if length == 1 and first.kind == "number":
            result[-1] = float(first.text)
        else:
            is_quoted = length == 1 and first.kind == "backticked"
            result[self._position_of(first.unquoted if is_quoted else tokens.text_since(first))] = 1
        return result
