import numpy as np
import pytest
from numpy.testing import assert_allclose

from betaline.errors import InvalidInputError
from tests.engine.support import fitted, in_partitions, notices, predictions, refusal, terms

ROWS = {
    "g": np.array(["a", "a", "b", "b", "c", "c", "d", "d"], dtype=object),
    "code": np.array([1, 1, 2, 2, 3, 3, 4, 4]),
    "years": np.array([10, 20, 10, 40, 10, 10, 0.5, 0.5]),
    "y": np.array([4, 4, 8, 16, 12, 6, 1, 2]),
}


def rates(formula, levels, rows=ROWS):
    model = fitted("poisson", formula, rows, exposure="years")
    return model, predictions(model, {"g": levels, "code": levels, "years": np.ones(len(levels))})


@pytest.mark.parametrize(
    ("term", "levels"),
    [
        ('merge(g, `the city`=c("c", "b"))', ["a", "b", "C", "d"]),
        ('merge(code, "the city"=2:3)', [1, 2, 3, 4]),
        ('merge(merge(g, x="b"), `the city`=["x", "c"])', ["a", "b", "c", "d"]),
    ],
)
def test_a_group_has_the_rate_of_its_levels_together(term, levels):
    model, found = rates(f"y ~ {term}", levels)
    assert_allclose(found, [8 / 30, 0.6, 0.6, 3])
    assert terms(model)[1] == f"{term}[the city]"


def test_a_listed_level_that_training_lacks_is_warned_of_and_scored_as_its_group():
    model, found = rates('y ~ merge(g, city=c("b", "c", "e"))', ["e"])
    assert "unused_level" in notices(model)
    assert_allclose(found, 0.6)


@pytest.mark.parametrize("level", ["e", "city"])
def test_any_other_level_is_unknown_unless_it_is_lumped(level):
    with pytest.raises(InvalidInputError, match="not a known level"):
        rates('y ~ merge(g, city=c("b", "c"))', [level])
    assert_allclose(rates('y ~ lump(merge(g, city=c("b", "c")), 5)', ["e"])[1], 3)


def test_a_group_can_be_the_reference():
    model, _ = rates('y ~ C(merge(g, city=c("b", "c")), ref="city")', ["a"])
    assert [term.rpartition("[")[2] for term in terms(model)[1:]] == ["a]", "d]"]


@pytest.mark.parametrize(
    ("term", "reason"),
    [
        ("merge(g)", "needs its `groups`"),
        ('merge(g, c("a", "b"))', "a group with its name"),
        ('merge(g, x=c("a", "b"), z="b")', "the level 'b' more than once"),
        ('merge(g, x="a", x="b")', "the group 'x' more than once"),
    ],
)
def test_groups_that_make_no_sense_are_refused(term, reason):
    assert reason in str(refusal("poisson", f"y ~ {term}", ROWS))


@pytest.mark.parametrize(
    ("fields", "kept"),
    [({}, []), ({"exposure": "years"}, ["a", "b"]), ({"weights": "code", "exposure": "years"}, ["a", "b", "c"])],
)
def test_lump_counts_exposure_and_weights(fields, kept):
    for rows in (ROWS, in_partitions(ROWS, 3)):
        assert fitted("poisson", "y ~ lump(g, 30)", rows, **fields).encoding.learnt["lump(g, 30)"]["kept"] == kept
