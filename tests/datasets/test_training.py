"""How a fit holds a stored dataset's rows changes nothing in its answer."""

from betaline.datasets import training
from tests.support import assert_same_fit, mixed_data


def test_columns_gathered_side_by_side_give_the_same_fit(api, monkeypatch):
    data = mixed_data(21_000)[["a", "b", "w", "event"]]
    data.loc[5, "w"] = None
    name = api.upload_in_parts(data, len(data))
    apart = api.fit("logistic", "event ~ .", name)
    monkeypatch.setattr(training, "_GATHERED_FROM_BYTES", 0)
    gathered = api.fit("logistic", "event ~ .", name)
    assert_same_fit(gathered, apart)
    assert gathered["data_sha256"] == apart["data_sha256"]
