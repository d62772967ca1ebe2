"""Where to cut a classifier's probabilities: what each threshold would flag, catch and miss."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import ROUND_FLOOR, ROUND_HALF_EVEN, Context

import numpy as np

from betaline.engine.diagnostics.classification import Roc
from betaline.engine.diagnostics.evaluation import Evaluation, has_weights
from betaline.engine.models.model import Model
from betaline.engine.numerics.arrays import Floats
from betaline.reports import charts
from betaline.reports.canvas import GREY, PALETTE, Chart, Plot
from betaline.reports.formats import Written, figure, share_cell
from betaline.reports.page import PageTable, Section

_ROUND_THRESHOLDS = np.arange(1, 20) / 20
_FLAGGED_SHARES = 1 - np.array([0.5, 0.7, 0.8, 0.9, 0.95, 0.98, 0.99, 0.995, 0.999])
_DIGITS = range(4, 17)


@dataclass(frozen=True)
class ErrorCosts:
    false_positive: float
    false_negative: float


def _event_curve(model: Model, evaluation: Evaluation) -> Roc | None:
    """Only a model that gives the probabilities of two classes has a threshold."""
    event = model.classes.positive if model.classes else None
    return None if event is None else evaluation.curves.get(event)


def thresholds_section(model: Model, evaluation: Evaluation, chosen: float, costs: ErrorCosts) -> list[Section]:
    curve = _event_curve(model, evaluation)
    if curve is None:
        return []
    cheapest, cost = curve.best_threshold(costs.false_positive, costs.false_negative)
    (cheapest,) = _rounded(curve, np.array([cheapest])).tolist()
    marked = [chosen, cheapest]
    by_share = np.unique(_rounded(curve, curve.flagging(_FLAGGED_SHARES)[0]))
    tables = [
        _table(curve, np.union1d(_ROUND_THRESHOLDS, marked), marked, "By round thresholds, with the two above marked."),
        _table(curve, by_share, [], "By the share flagged, from a half down to a thousandth, as far as ties allow."),
    ]
    facts = {
        "Threshold in use": Written(str(chosen)),
        "Threshold of lowest cost": Written(str(cheapest)),
        "Mean cost there": cost,
        "Cost of a false positive": costs.false_positive,
        "Cost of a false negative": costs.false_negative,
    }
    text = (
        f"A row is flagged as {model.positive_class!r} if its probability is at or above the threshold. Precision is "
        "the share of the flagged rows that are positive, recall the share of the positives that are flagged, and "
        "specificity the share of the negatives that are not. "
        + ("Counts and shares are weighted. " if has_weights(model) else "")
        + "Ask for the report with another `threshold`, `false_positive_cost` or `false_negative_cost` to move them."
    )
    return [Section("Thresholds", text, facts=facts, tables=tables)]


def _rounded(curve: Roc, thresholds: Floats) -> Floats:
    """Each with as few digits as flag the same rows, so that a threshold copied from the page gives its figures."""
    contexts = [Context(digits, rounding) for digits in _DIGITS for rounding in (ROUND_HALF_EVEN, ROUND_FLOOR)]
    candidates = np.array(
        [[*(float(context.create_decimal(each)) for context in contexts), each] for each in thresholds.tolist()]
    )
    counts = np.array(curve.counts_at(candidates))
    is_same = (counts == counts[..., -1:]).all(axis=0)
    return np.asarray(candidates[np.arange(len(thresholds)), is_same.argmax(axis=1)])


def _shares(curve: Roc, thresholds: Floats) -> dict[str, Floats]:
    hits, alarms, misses, rejections = curve.counts_at(thresholds)
    rates = curve.at(thresholds)
    return {
        "Flagged": (hits + alarms) / (hits + alarms + misses + rejections),
        "Precision": rates["precision"],
        "Recall": rates["recall"],
        "Specificity": rates["specificity"],
    }


def _table(curve: Roc, thresholds: Floats, marked: Sequence[float], caption: str) -> PageTable:
    rates = curve.at(thresholds)
    shares = _shares(curve, thresholds) | {"Accuracy": rates["accuracy"]}
    names = ("True positives", "False positives", "False negatives", "True negatives")
    figures = {"F1 score": rates["f1"]} | dict(zip(names, curve.counts_at(thresholds), strict=True))
    rows = [
        {
            "Threshold": Written(figure(threshold) if threshold in (0, 1) else str(threshold)),
            **{name: share_cell(values[at]) for name, values in shares.items()},
            **{name: float(values[at]) for name, values in figures.items()},
        }
        for at, threshold in enumerate(thresholds.tolist())
    ]
    return PageTable(rows, caption, marked=np.flatnonzero(np.isin(thresholds, marked)).tolist())


def thresholds_plot(model: Model, evaluation: Evaluation, chosen: float) -> Chart | None:
    curve = _event_curve(model, evaluation)
    if curve is None:
        return None

    def draw(axes: Plot) -> None:
        thresholds = np.linspace(0, curve.scores[1], 201)  # as far as the highest probability, which may be small
        for (name, shares), color in zip(_shares(curve, thresholds).items(), PALETTE, strict=False):
            axes.plot(thresholds, shares, color=color, label=name.lower())
        if chosen <= thresholds[-1]:
            axes.axvline(chosen, color=GREY, linestyle="--")
        charts.legend_below(axes)
        charts.name_axes(axes, "threshold", "share")

    return Chart("Choice of threshold", f"What each one would flag and catch. The one in use is {chosen}.", draw)
