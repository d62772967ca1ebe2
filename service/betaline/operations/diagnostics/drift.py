"""Measure how far rows have drifted from a baseline."""

from contextlib import ExitStack
from functools import partial

import numpy as np

from betaline.datasets.frames import row_filter, scoring_frame
from betaline.datasets.rows import Rows, Sent, first_of_each, open_rows
from betaline.engine.data.dataset import Dataset
from betaline.engine.diagnostics.drift import Drift, measure_drift
from betaline.engine.formula.row_filter import RowFilter
from betaline.operations.answers import Answer
from betaline.operations.diagnostics.row_names import name_rows
from betaline.operations.models.baselines import training_baseline
from betaline.operations.services import Services
from betaline.reports import conventions
from betaline.schemas.monitoring import DriftRequest
from betaline.tables.writing import ResultTable


@np.errstate(all="ignore")
def watch_drift(services: Services, ref: str, request: DriftRequest) -> Answer:
    stored = services.load(ref)
    model = stored.model
    opened: list[Rows] = []
    with ExitStack() as stack:

        def posted(field: str, where: RowFilter | None = None) -> Dataset:
            opened.append(stack.enter_context(open_rows(services, Sent(request, model.recipe.na_values, field))))
            return opened[-1].for_scoring([model], where).frames(partial(scoring_frame, model=model, where=where))

        baseline = training_baseline(services, stored) if request.baseline is None else posted("baseline")
        drift = measure_drift(model, baseline, posted("data", row_filter(request.where)))
    notices = list(
        dict.fromkeys([*(notice for rows in opened for notice in rows.notices), *first_of_each(drift.notices)])
    )
    tables = {"drift": _drift_table(drift), "bands": _bands_table(drift)}
    document = {
        "model": stored.version.ref,
        "status": max(drift.shifts, key=lambda shift: shift.psi).status,
        **tables,
        "rows": drift.rows.stated(),
        "baseline": "training" if request.baseline is None else "posted",
        "baseline_rows": drift.baseline_rows,
        "conventions": conventions.of_drift(model),
        "reading": {name: reading for rows in opened for name, reading in rows.readings.items()},
        "warnings": notices,
    }

    def page() -> str:
        from betaline.reports.drift_page import drift_page

        baseline_name = "training rows" if request.baseline is None else name_rows(request.baseline)
        return drift_page(drift, document, name_rows(request.data, request.where), baseline_name)

    return Answer(lambda: document, lambda: tables[request.table], notices, stored.version.ref, html=page)


def _drift_table(drift: Drift) -> ResultTable:
    shifts = drift.shifts
    return ResultTable(
        {
            "name": [shift.name for shift in shifts],
            "psi": np.array([shift.psi for shift in shifts]),
            "missing_share": np.array([shift.shares[-1] for shift in shifts]),
            "unseen_share": np.array([shift.shares[-2] for shift in shifts]),
            "status": [shift.status for shift in shifts],
            "baseline_missing_share": np.array([shift.baseline_shares[-1] for shift in shifts]),
        }
    )


def _bands_table(drift: Drift) -> ResultTable:
    shifts = drift.shifts
    return ResultTable(
        {
            "name": [shift.name for shift in shifts for _ in shift.filled],
            "band": [name for shift in shifts for name in shift.names_of(shift.filled)],
            "baseline_share": np.concatenate([shift.baseline_shares[shift.filled] for shift in shifts]),
            "share": np.concatenate([shift.shares[shift.filled] for shift in shifts]),
            "contribution": np.concatenate([shift.contributions[shift.filled] for shift in shifts]),
        }
    )
