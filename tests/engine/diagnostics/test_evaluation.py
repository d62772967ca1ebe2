import pytest
from sklearn import metrics

from betaline.engine.diagnostics.evaluation import evaluate
from betaline.engine.diagnostics.predictions import fitted_predictions
from betaline.engine.models.predict import predict
from tests.engine.diagnostics.support import (
    sample_of,
)


def evaluated(sample):
    return evaluate(sample.model, fitted_predictions(sample))


def test_the_event_may_be_the_first_class(data):
    usual, flipped = (evaluated(sample_of("logistic", "event ~ a", data, positive_class=label)) for label in (1, 0))
    assert (flipped.counts == usual.counts).all()
    assert flipped.metrics["recall"] == pytest.approx(usual.metrics["specificity"])
    assert flipped.metrics["auc"] == pytest.approx(usual.metrics["auc"])


def test_shares_count_as_their_trials(data):
    grouped = data.groupby(["g", "k"], as_index=False).agg(share=("event", "mean"), n=("event", "size"))
    by_row = evaluated(sample_of("logistic", "event ~ g + k", data))
    by_group = evaluated(sample_of("logistic", "share ~ g + k", grouped, weights="n"))
    assert by_group.metrics == pytest.approx(by_row.metrics)


def test_counts(data):
    sample = sample_of("poisson", "count ~ a", data, exposure="years", weights="w")
    found = evaluated(sample).metrics
    means = predict(sample.model, data).values
    references = {
        "rmse": metrics.root_mean_squared_error,
        "mae": metrics.mean_absolute_error,
        "r_squared": metrics.r2_score,
        "mean_deviance": metrics.mean_poisson_deviance,
    }
    assert {name: found[name] for name in references} == pytest.approx(
        {name: metric(data["count"], means, sample_weight=data.w) for name, metric in references.items()}
    )
