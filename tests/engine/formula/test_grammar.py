"""The grammar is closed: it parses a text or refuses it."""

from hypothesis import given
from hypothesis import strategies as st

from betaline.engine.formula.expressions import function_names
from betaline.engine.formula.grammar import parse_formula
from betaline.engine.formula.terms import expand
from betaline.errors import InvalidInputError

PIECES = [*"ab.01+-*:^()~,`'\" ", "2", "1e999", "ref=", *(f"{name}(" for name in function_names())]


@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join) | st.text(max_size=20))
def test_any_text_is_parsed_or_refused(right):
    try:
        specification = expand(parse_formula(f"y ~ {right}"), ["a", "b"])
    except InvalidInputError as error:
        assert error.faults[0].field == "formula"
    else:
        assert len(set(specification.terms)) == len(specification.terms)
