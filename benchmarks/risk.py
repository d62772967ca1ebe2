"""Betas and portfolio risk of a universe of assets, 5% of them with gaps."""

from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa

from benchmarks.harness import arrow_bytes, best_time, compare, compare_memory, report, serving
from betaline.engine.risk.options import RiskOptions
from betaline.engine.risk.regressions import Regressions, fit_windows
from betaline.engine.risk.windows import make_windows

DAYS, WINDOW = 2520, 252


def universe(assets):
    random = np.random.default_rng(0)
    market = random.normal(0, 0.01, DAYS)
    returns = random.uniform(0.3, 1.8, (assets, 1)) * market + random.normal(0, 0.015, (assets, DAYS))
    returns[::20][random.random(returns[::20].shape) < 0.03] = np.nan
    dates = np.busday_offset("2015-01-02", np.arange(DAYS))
    return (
        returns,
        market,
        arrow_bytes({"date": dates, "M": market} | {f"A{at}": row for at, row in enumerate(returns)}),
    )


def request(server, body, step):
    fields = {"market": "M", "window": WINDOW, "step": step, "intercept": "true", "risk_free_rate": 0}
    return server.request("POST", "/v1/capm/betas", body, body="returns", format="arrow", **fields)[0]


def portfolio_requests(server, assets):
    """The risk and the loadings as of a date, and the backtest, on five factors. The returns are the body of each."""
    _, market, body = universe(assets)
    random = np.random.default_rng(1)
    dates = np.busday_offset("2015-01-02", np.arange(DAYS))
    factors = {"date": dates, "Mkt-RF": market} | {f"F{at}": random.normal(0, 0.005, DAYS) for at in range(4)}
    book = {"asset": [f"A{at}" for at in range(assets)], "value": random.normal(1e5, 1e5, assets)}
    server.request("PUT", "/v1/datasets/factors", arrow_bytes(factors))
    server.request("PUT", "/v1/datasets/book", arrow_bytes(book))
    fields = {"body": "returns", "factors": "factors", "factors_unit": "decimal", "risk_free_rate": 0}
    window = {"as_of": str(dates[-10]), "window": WINDOW}
    return (
        partial(server.request, "POST", "/v1/portfolios/risk", body, holdings="book", **fields, **window),
        partial(server.request, "POST", "/v1/factors/loadings", body, **fields, **window),
        partial(server.request, "POST", "/v1/portfolios/backtest", body, holdings="book", **fields),
    )


def portfolios():
    """Each size has a server of its own, whose peak memory is read after the risk request and after the backtest."""
    times, memory = {"Portfolio risk": {}, "A backtest": {}}, {"Portfolio risk": {}, "A backtest": {}}
    for assets in (3000, 30_000):
        with serving() as server:
            portfolio, loadings, backtest = portfolio_requests(server, assets)
            for name, work in zip(times, (portfolio, backtest), strict=True):
                times[name][assets], memory[name][assets] = best_time(work)[0], server.added_memory
            risk, tested = (each[assets] for each in times.values())
            work = f"Portfolio risk, {assets:,} × 2,520, five factors, as of a date: the whole request"
            compare(work, risk, "the loadings request", best_time(loadings)[0])
            work = f"A backtest of every day, {assets:,} × 2,520: the whole request"
            report(work, f"{tested:.3f} s", f"one risk request: {risk:.3f} s", f"{tested / risk:.2f}× the time")
    for name, seconds in times.items():
        work = f"{name} of ten times the assets"
        growth = f"{seconds[30_000] / seconds[3000]:.1f}× the time"
        report(work, f"{seconds[30_000]:.3f} s", f"3,000: {seconds[3000]:.3f} s", growth)
        compare_memory(f"{work}: peak memory", memory[name][30_000], "3,000", memory[name][3000])


def run():
    betas()
    portfolios()


def betas():
    returns, market, body = universe(3000)
    frame, series = pd.DataFrame(returns.T), pd.Series(market)
    peer_seconds, theirs = best_time(
        lambda: frame.rolling(WINDOW).cov(series).div(series.rolling(WINDOW).var(), axis=0)
    )
    with serving() as server:
        seconds, content = best_time(partial(request, server, body, 21), 5)
    ours = pa.ipc.open_stream(content).read_all()["beta"].to_numpy().reshape(3000, -1)
    np.testing.assert_allclose(ours[1::20], theirs.to_numpy()[WINDOW - 1 :: 21].T[1::20], rtol=1e-8)
    compare("Betas, 3,000 × 2,520, window 252, step 21: the whole request", seconds, "pandas, in process", peer_seconds)

    table = pl.DataFrame({"M": market} | {f"A{at}": row for at, row in enumerate(returns)}, nan_to_null=True)
    covariances = pl.rolling_cov(pl.exclude("M", "V"), pl.col("M"), window_size=WINDOW)
    query = table.lazy().with_columns(V=pl.col("M").rolling_var(WINDOW)).select(covariances / pl.col("V"))
    peer_seconds, theirs = best_time(query.collect)
    windows = make_windows(np.arange(DAYS), RiskOptions(window=WINDOW, step=1))
    regressions = Regressions(
        returns, np.zeros(DAYS), market[None], market[None], windows, True, np.full(len(windows), 189)
    )
    seconds, fits = best_time(partial(fit_windows, regressions))
    np.testing.assert_allclose(fits.estimates[0, 1], theirs["A1"].to_numpy()[WINDOW - 1 :], rtol=1e-8)
    compare("Daily rolling betas with errors, alphas and R²: the engine", seconds, "polars, betas alone", peer_seconds)

    for assets, step in ((3000, 21), (30_000, 21), (3000, 1)):
        body = universe(assets)[2]
        with serving() as server:
            seconds, content = best_time(partial(request, server, body, step), 1)
            work = f"Betas, {assets:,} assets, step {step} ({seconds:.2f} s)"
            compare_memory(work, server.added_memory, "input plus output", len(body) + len(content))
