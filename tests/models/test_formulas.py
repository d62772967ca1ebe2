import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from betaline.engine.formula.grammar import function_names, parse_formula
from betaline.engine.formula.terms import expand
from betaline.errors import InvalidInputError
from tests.support import figures, terms


@pytest.mark.parametrize(
    ("right", "expected"),
    [
        ("a:w + w + a", "Intercept w a a:w"),
        ("(a + b + w)^2", "Intercept a b w a:b a:w b:w"),
        ("a * g - a:g", "Intercept a g[mid] g[top]"),
        ("g + h - 1", "g[low] g[mid] g[top] h[true]"),
        ("0 + a + h", "a h[false] h[true]"),
        ("a:g", "Intercept a:g[low] a:g[mid] a:g[top]"),
        ("a + a:g", "Intercept a a:g[mid] a:g[top]"),
        ("g + g:h", "Intercept g[mid] g[top] g[low]:h[true] g[mid]:h[true] g[top]:h[true]"),
        ("g * h", "Intercept g[mid] g[top] h[true] g[mid]:h[true] g[top]:h[true]"),
        ('C(g, ref="mid")', "Intercept g[low] g[top]"),
        ("C(k, ref=2)", "Intercept k[1] k[3]"),
        (
            "poly(center(a), 2):h",
            "Intercept center(a):h[false] center(a)^2:h[false] center(a):h[true] center(a)^2:h[true]",
        ),
    ],
)
def test_terms_are_ordered_and_coded_as_in_r(api, data, right, expected):
    model = api.fit("ols", f"amount ~ {right}", data.assign(h=data.w > 1))
    assert terms(model) == expected.split()


def test_transforms_equal_columns_computed_beforehand(api, data):
    written = 'log(a^2) + I(-w^2 / 2 + years) + hinge(a, 5) + ordinal(g, "top", "low", "mid") + sqrt(abs(shift))'
    model = api.fit("ols", f"log1p(amount) ~ {written}", data)
    computed = {
        "y": np.log1p(data.amount),
        "p": np.log(data.a**2),
        "q": -(data.w**2) / 2 + data.years,
        "r": np.maximum(data.a - 5, 0),
        "s": data.g.map({"top": 1, "low": 2, "mid": 3}),
        "t": np.sqrt(data["shift"].abs()),
    }
    assert_allclose(figures(model), figures(api.fit("ols", "y ~ .", data[[]].assign(**computed))))
    assert terms(model)[2:4] == ["I(-w^2 / 2 + years)", "hinge(a, 5)"]
    assert api.predict(model, data[:1])["prediction_scale"] == "log1p(amount)"


def test_dot_leaves_out_removed_columns_and_those_with_a_role(api, data):
    table = data[["a", "b", "w", "amount"]].rename(columns={"a": "a name"}).assign(ID=[[1]] * 300)
    table = {name: table[name].tolist() for name in table}
    assert terms(api.fit("ols", "AMOUNT ~ . - id - b", table, weights="w")) == ["Intercept", "a name"]
    assert terms(api.fit("ols", None, table, target="amount", features=["b", "a name"])) == ["Intercept", "b", "a name"]


def test_numeric_levels_sort_by_value_and_have_one_spelling(api):
    model = api.fit("ols", "y ~ C(g)", {"g": [10, 9.0, "9", 10.0, 2, "2.0"], "y": [5, 3, 3, 5, 1, 1]})
    assert terms(model) == ["Intercept", "g[9]", "g[10]"]
    for table in ({"g": ["10", "9.0"]}, {"g": [10.0, 9]}, b'g\n"10"\n9.0\n'):
        assert api.predict(model, table)["predictions"] == pytest.approx([5, 3])


@pytest.mark.parametrize(
    ("formula", "said"),
    [
        ("amount ~ a + yeras", "position 14: `data` has no column 'yeras'. Did you mean 'years'?"),
        ("amount ~ a +", "position 13"),
        ("amount ~ a^2", "I(x^2)"),
        ("amount ~ a / b", "I(a / b)"),
        ("amount ~ __import__('os')", "is not a function"),
        ("amount ~ a; b", "position 11"),
        ("amount ~ factor(g)", "C(g)"),
        ("amount ~ amount + a", "is the target"),
        ("amount ~ a + w - A", "one column"),
        ("amount ~ a + poly(a, 2)", "would be named 'a'"),
        ('C(g, ref="mid") ~ a', "takes no `ref`"),
        ("amount ~ 0", "no terms"),
        ('amount ~ C(g, ref="x")', "not among the levels"),
        ("amount ~ log(g)", "is not a number"),
        ("amount ~ log(shift)", "not a finite number"),
        ('amount ~ ordinal(g, "low", "mid")', "'top' is not a known level"),
        ("amount ~ " + "(" * 5000 + "a" + ")" * 5000, "nesting"),
        ("amount ~ I(" + "a+" * 5000 + "a)", "operators"),
        ("amount ~ " + "a+" * 30_000 + "a", "characters"),
        ("amount ~ " + "*".join(f"hinge(a, {knot})" for knot in range(30)), "more than 10000 terms"),
    ],
    ids=lambda value: value[:30],
)
def test_bad_formulas_name_their_fault(api, data, formula, said):
    assert said in api.fit_refused("ols", formula, data)["detail"]


PIECES = [*"ab.01+-*:^()~,`'\" ", "2", "1e999", "ref=", *(f"{name}(" for name in function_names())]


@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join) | st.text(max_size=20))
def test_any_text_is_parsed_or_refused(right):
    try:
        specification = expand(parse_formula(f"y ~ {right}"), ["a", "b"])
    except InvalidInputError as error:
        assert error.faults[0].field == "formula"
    else:
        assert len(set(specification.terms)) == len(specification.terms)
