import pytest

from tests.support import terms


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
        ("amount ~ ordered(g)", "C(g)"),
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
