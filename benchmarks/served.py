"""What recording costs a prediction of one row, and performance and drift over served rows, beside scoring them."""

import json
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa

from benchmarks.harness import MIB, arrow_bytes, report, serving
from benchmarks.monitoring import INPUTS, PART_ROWS, PARTS, TRAINING_ROWS, measure, post, rows, score
from benchmarks.serving import rate

MODEL = "/v1/models/logistic"


def fit(server):
    server.request("PUT", "/v1/datasets/training", rows(TRAINING_ROWS, 0))
    post(
        server, "/v1/models", name="logistic", family="logistic", data="training", formula=f"event ~ region + {INPUTS}"
    )


def set_recording(server, *, enabled):
    body = json.dumps({"enabled": enabled})
    return json.loads(server.request("PUT", f"{MODEL}/recording", body, content_type="application/json")[0])


def one_row():
    row = pa.ipc.open_stream(rows(1, 0)).read_all().drop_columns(["event", "claims"]).to_pylist()[0]
    body = json.dumps({"data": [row | {"loan": "A-1001"}], "id": "loan"}).encode()
    with serving() as server, TemporaryDirectory() as folder:
        fit(server)
        rates = {False: 0, True: 0}
        for enabled in (False, True, False, True):
            set_recording(server, enabled=enabled)
            rates[enabled] = max(rates[enabled], rate(server, f"{MODEL}/predict", body, Path(folder)))
        assert not set_recording(server, enabled=False)["rows_lost"]
    report(
        "One row, recorded",
        f"{rates[True]:,.0f} a second",
        f"not recorded: {rates[False]:,.0f}",
        f"{rates[True] / rates[False]:.2f}× the rate",
    )


def fill(server, parts):
    """Each id is text, which is matched by a hash and so in no order. Every row has an outcome."""
    fit(server)
    set_recording(server, enabled=True)
    for number in range(1, parts + 1):
        table = pa.ipc.open_stream(rows(PART_ROWS, number)).read_all()
        ids = pa.array(np.char.add("L", np.arange(number * PART_ROWS, (number + 1) * PART_ROWS).astype(str)))
        sent = arrow_bytes(table.drop_columns(["event", "claims"]).append_column("loan", ids))
        server.request("PUT", f"/v1/datasets/all/parts/{number}", sent)
        server.request("POST", f"{MODEL}/predict", sent, id="loan", format="arrow")
        server.request("POST", f"{MODEL}/outcomes", arrow_bytes({"loan": ids, "event": table["event"]}), id="loan")
    time.sleep(15)  # for the files to be merged
    counts = set_recording(server, enabled=False)
    assert counts["rows"] == counts["with_outcome"] == parts * PART_ROWS, counts


def many_rows(parts=PARTS):
    requests = {
        "Performance by day": lambda server: server.request("GET", f"{MODEL}/performance", period="day"),
        "Drift": lambda server: post(server, f"{MODEL}/drift", data="served:logistic"),
        "Evaluation": lambda server: post(server, f"{MODEL}/evaluation", data="served:logistic"),
    }
    with TemporaryDirectory() as store:
        with serving(store=store) as server:
            fill(server, parts)
        scoring, scoring_spent, _ = measure(store, lambda server: score(server, "logistic"))
        for name, work in requests.items():
            seconds, spent, peak = measure(store, work)
            report(
                f"{name} over {parts * PART_ROWS:,} served rows",
                f"{seconds:.1f} s, peak {peak / MIB:.0f} MiB",
                f"scoring: {scoring:.1f} s",
                f"{seconds / scoring:.2f}× the time, {spent / scoring_spent:.2f}× the processor time",
            )


def run():
    one_row()
    many_rows()
