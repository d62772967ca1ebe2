"""Formula text as a stream of tokens, with errors that point at a position."""

import re
from dataclasses import dataclass

from betaline.engine.formula.syntax import NAME
from betaline.errors import InvalidInputError, invalid, quoted

MAX_LENGTH = 50_000

_TOKEN = re.compile(
    rf"""(?P<space>\s+)
    |(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?)
    |(?P<name>(?:\w{{1,20}}::)?{NAME})
    |(?P<backticked>`(?:[^`\\]|\\.)*`)
    |(?P<string>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')
    |(?P<symbol>\*\*|%in%|&&|\|\||[=!<>]=|[-+*/^:~(),=.<>&|!\[\]])""",
    re.VERBOSE | re.DOTALL,
)
_RESPELT = {"**": "^", "&&": "&", "||": "|"}


@dataclass(frozen=True)
class Token:
    """`index` counts tokens and `start` characters. `space` is what stands between it and the token before."""

    kind: str
    text: str
    start: int
    index: int
    space: str

    @property
    def unquoted(self) -> str:
        return re.sub(r"\\([`'\"\\])", r"\1", self.text[1:-1])


def formula_error(message: str, start: int) -> InvalidInputError:
    return invalid("invalid_formula", f"Formula, position {start + 1}: {message}", field="formula")


class Tokens:
    def __init__(self, text: str) -> None:
        if len(text) > MAX_LENGTH:
            raise formula_error(f"a formula may have at most {MAX_LENGTH} characters.", MAX_LENGTH)
        self._tokens: list[Token] = []
        self._next = 0
        position = 0
        space = ""
        while position < len(text):
            match = _TOKEN.match(text, position)
            if match is None:
                raise formula_error(_stray(text[position]), position)
            kind = str(match.lastgroup)
            if kind != "space":
                self._tokens.append(Token(kind, _RESPELT.get(match[0], match[0]), position, len(self._tokens), space))
            space = match[0] if kind == "space" else ""
            position = match.end()
        self._tokens.append(Token("end", "", len(text), len(self._tokens), ""))
        self._spellings = [token.space + token.text for token in self._tokens]

    def peek(self, ahead: int = 0) -> Token:
        return self._tokens[min(self._next + ahead, len(self._tokens) - 1)]

    def take(self) -> Token:
        token = self.peek()
        self._next += 1
        return token

    def accept(self, *symbols: str) -> str | None:
        return self.take().text if self.peek().text in symbols else None

    def accept_keyword(self, name: str) -> bool:
        """Takes `name=`, if that comes next."""
        if (self.peek().text, self.peek(1).text) != (name, "="):
            return False
        self._next += 2
        return True

    def expect(self, symbol: str) -> None:
        if self.accept(symbol) is None:
            raise self.unexpected(quoted(symbol))

    def unexpected(self, wanted: str) -> InvalidInputError:
        token = self.peek()
        found = "the end" if token.kind == "end" else quoted(token.text)
        follows_a_name = token.index and self._tokens[token.index - 1].kind == "name"
        advice = " A name with spaces goes in backticks." if token.kind == "name" and follows_a_name else ""
        return formula_error(f"expected {wanted}, found {found}.{advice}", token.start)

    def text_since(self, first: Token) -> str:
        """As it was written, but for what has been respelt."""
        return "".join(self._spellings[first.index : self._next]).lstrip()

    def respell(self, first: Token, text: str) -> None:
        """Put `text` for all the tokens taken since `first`, so that terms have one name whatever tool's was used."""
        self._spellings[first.index : self._next] = [first.space + text] + [""] * (self._next - first.index - 1)


def _stray(character: str) -> str:
    if character in "`'\"":
        return f"this {character} is never closed."
    if character == "$":
        return "name a column by itself, as in x for df$x. A column name that holds '$' goes in backticks."
    return f"{quoted(character)} has no meaning here. A column name that holds it goes in backticks."
