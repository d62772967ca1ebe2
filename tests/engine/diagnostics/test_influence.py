from tests.engine.diagnostics.support import (
    findings_of,
    residuals_of,
    sample_of,
    simulate,
    unusual_kinds,
)


def test_outliers_are_told_from_leverage_points():
    table = simulate("ols", 200, 0)
    table.loc[:2] = [[0, 0, 9], [7, 0, 5.2], [0, 6, 7]]
    kinds = unusual_kinds(sample_of("ols", "y ~ a + b", table))
    assert [kinds[row] for row in (1, 2, 3)] == ["vertical_outlier", "leverage_point", "bad_leverage_point"]


def test_every_influential_row_is_counted():
    table = simulate("poisson", 1500, 0).assign(y=lambda t: t.y * 3000)
    sample = sample_of("poisson", "y ~ a + b", table, dispersion="fixed")
    large = (residuals_of(sample).cooks_distance > 1).sum()
    message = findings_of(sample)["influential_rows"]
    assert large > 100
    assert f"and {large - 10} more" in message
    assert f"{large} rows in all" in message
    assert "Overdispersion accounts for all of them" in message


def test_every_outlier_is_counted():
    table = simulate("ols", 5000, 0).assign(y=lambda t: t.y + 50 * (t.index < 40))
    sample = sample_of("ols", "y ~ a + b", table)
    assert "40 rows in all" in findings_of(sample)["outliers"]
    assert len(unusual_kinds(sample)) <= 25
