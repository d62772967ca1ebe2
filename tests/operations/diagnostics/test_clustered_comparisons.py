"""Copies of a row within its cluster add no evidence to a comparison."""

import pytest

from tests.support import mixed_data


@pytest.mark.parametrize(("family", "target"), [("ols", "amount"), ("logistic", "event")])
def test_repeating_each_row_within_its_cluster_leaves_the_errors(api, family, target):
    old, new = (mixed_data(200, seed).reset_index(names="id") for seed in (0, 1))
    champion = api.fit(family, f"{target} ~ a", old)
    challenger = api.fit(family, f"{target} ~ a + b", old, covariance="cluster", cluster="id")
    once, repeated = (
        api.ok("/v1/comparisons", models=[champion["name"], challenger["name"]], data=rows)["differences"]
        for rows in (new, new.loc[new.index.repeat(9)])
    )
    assert [each["std_error"] for each in repeated] == pytest.approx([each["std_error"] for each in once], rel=0.02)
