import numpy as np
import pytest
import statsmodels.formula.api as smf
from scipy import stats
from sklearn import metrics

from tests.operations.diagnostics.support import ask
from tests.support import codes, mixed_data, new_name, path_of


def test_weighted_binary_metrics_under_ties(api, data):
    model, new = api.fit("logistic", "event ~ g + k", data, weights="w"), mixed_data(seed=1)
    found = api.ok(f"{path_of(model)}/evaluation", data=new, threshold=0.55, false_negative_cost=1.5)
    chances = np.array(api.predict(model, new)["probabilities"])[:, 1]
    labels, weighted = chances >= 0.55, {"sample_weight": new.w}
    alarms, hits, _ = metrics.roc_curve(new.event, chances, drop_intermediate=False, **weighted)
    expected = {
        "accuracy": metrics.accuracy_score(new.event, labels, **weighted),
        "precision": metrics.precision_score(new.event, labels, **weighted),
        "recall": metrics.recall_score(new.event, labels, **weighted),
        "specificity": metrics.recall_score(new.event, labels, pos_label=0, **weighted),
        "f1": metrics.f1_score(new.event, labels, **weighted),
        "auc": metrics.roc_auc_score(new.event, chances, **weighted),
        "ks": (hits - alarms).max(),
        "log_loss": metrics.log_loss(new.event, chances, **weighted),
        "brier": metrics.brier_score_loss(new.event, chances, **weighted),
    }
    assert {name: found["metrics"][name] for name in expected} == pytest.approx(expected)
    assert found["method"] == "new_data"
    assert np.allclose(found["confusion_matrix"]["counts"], metrics.confusion_matrix(new.event, labels, **weighted))
    assert [row["true_positive_rate"] for row in found["roc"]] == pytest.approx(hits)
    assert next(row for row in found["thresholds"] if row["threshold"] == 0.55)["f1"] == pytest.approx(expected["f1"])

    def cost(threshold):
        return np.average(np.where(chances >= threshold, 1 - new.event, 1.5 * new.event), weights=new.w)

    best = found["best_threshold"]
    assert (best["mean_cost"], cost(best["threshold"])) == pytest.approx([min(map(cost, [*chances, 1]))] * 2)


def test_several_classes(api, data):
    model = api.fit("softmax", "kind ~ a + b", data)
    found, scored = api.get(f"{path_of(model)}/evaluation"), api.predict(model, data)
    assert found["method"] == "training"
    assert found["confusion_matrix"]["counts"] == metrics.confusion_matrix(data.kind, scored["predictions"]).tolist()
    assert found["metrics"]["f1"] == pytest.approx(metrics.f1_score(data.kind, scored["predictions"], average="macro"))
    assert found["metrics"]["auc"] == pytest.approx(
        metrics.roc_auc_score(data.kind, scored["probabilities"], multi_class="ovr")
    )
    assert [row["recall"] for row in found["per_class"]] == pytest.approx(
        metrics.recall_score(data.kind, scored["predictions"], average=None)
    )


def test_leave_one_out_equals_the_press_statistic(api):
    data = mixed_data(40)
    found = api.get(f"{path_of(api.fit('ols', 'amount ~ scale(a) + g', data))}/evaluation", folds=40)
    press = smf.ols("amount ~ a + g", data).fit().get_influence().resid_press
    assert (found["method"], found["metrics"]["rmse"]) == (
        "cross_validation",
        pytest.approx(np.sqrt(np.mean(press**2))),
    )


def test_a_level_that_a_fold_never_saw_is_counted(api, data):
    data.loc[0, "g"] = "once"
    assert codes(api.get(f"{path_of(api.fit('ols', 'amount ~ g', data))}/evaluation", folds=3)) == ["rows_unscored"]


@pytest.mark.parametrize("classes", [2, 3])
def test_rows_are_ranked_where_probabilities_round_to_0_or_1(api, data, classes):
    table = data.assign(y=np.where(data.event, "yes", "no"), x=(data.a - 5) * 1000)
    given = {"no": {}, "yes": {"x": 1}} | ({"never": {"Intercept": -1e6}} if classes == 3 else {})
    model = api.ok("/v1/models/import", name=new_name(), family="softmax", target="y", coefficients=given)
    found = ask(api, model, "evaluation", table)
    assert found["metrics"]["auc"] == pytest.approx(metrics.roc_auc_score(table.event, table.x))
    if classes == 2:
        assert found["metrics"]["ks"] == pytest.approx(stats.ks_2samp(*(x for _, x in table.x.groupby(table.y)))[0])
        best = found["best_threshold"]
        at_best = ask(api, model, "evaluation", table, threshold=best["threshold"])
        assert at_best["metrics"]["error_rate"] == pytest.approx(best["mean_cost"])


def test_the_rows_that_only_train_are_counted(api, data):
    found = ask(api, api.fit("ols", "amount ~ lag(amount, 4)", data), "evaluation", folds=3)
    assert (found["rows"]["used"], found["rows_scored"], codes(found)) == (296, 222, ["rows_unscored"])
    assert "the first 74" in found["warnings"][0]["message"]


def test_folds_that_lack_a_class_are_flagged_and_earn_no_ks(api):
    model = api.fit("logistic", "event ~ 1", mixed_data(20))
    found = ask(api, model, "evaluation", folds=20)
    assert (found["metrics"]["auc"], found["metrics"]["ks"], codes(found)) == (None, None, ["fold_lacks_class"])
    assert codes(ask(api, model, "evaluation", folds=2)) == []


def test_a_class_that_a_fold_never_saw_is_flagged(api, data):
    data.loc[0, "kind"] = "dog"
    found = ask(api, api.fit("softmax", "kind ~ a", data, penalty=0.01), "evaluation", folds=3)
    assert found["metrics"]["log_loss"] is None
    assert "1 fold(s) were fitted without some class" in found["warnings"][-1]["message"]
