"""Full diagnostics and the report, on many rows."""

import json
from tempfile import TemporaryDirectory

import statsmodels.api as sm

from benchmarks.harness import (
    arrow_bytes,
    best_time,
    compare,
    compare_memory,
    correlated_columns,
    named,
    report,
    serving,
)


def run():
    x, signal, random = correlated_columns(1_000_000, 20)
    y = signal + random.standard_normal(len(x))
    design = sm.add_constant(x)
    peer_seconds, reference = best_time(lambda: sm.OLS(y, design).fit(), 2)
    with TemporaryDirectory() as store:
        with serving(store=store) as server:
            server.fit(arrow_bytes(named(x) | {"y": y}), family="ols", keep_data="true")
        with serving(store=store) as server:
            seconds, (content, _) = best_time(lambda: server.request("GET", "/v1/models/m/diagnostics"), 2)
            assert abs(json.loads(content)["anova"]["sse"] / reference.ssr - 1) < 1e-10
            compare("Full diagnostics, 1,000,000 × 20", seconds, "statsmodels' plain OLS fit", peer_seconds)
            compare_memory("Full diagnostics, 1,000,000 × 20", server.added_memory, "the data", x.nbytes + y.nbytes)
            seconds, (page, _) = best_time(lambda: server.request("GET", "/v1/models/m/report"), 1)
            report("Its report", f"{seconds:.1f} s, {len(page) / 1e6:.2f} MB")
