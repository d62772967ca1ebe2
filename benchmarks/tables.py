"""Whole jobs whose time goes on reading and writing tables: by curl with CSV, and through the client with a frame."""

import subprocess
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numbagg
import numpy as np
import orjson
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import scipy.stats
from sklearn.linear_model import LogisticRegression

from benchmarks.fitting import NEWTON, flattened
from benchmarks.harness import best_time, compare, correlated_columns, estimates, named, report, serving
from betaline.client import Client

ASSETS, DAYS, BLOCK, WINDOW = 3000, 2520, 22, 252
DAILY_RATE = 0.03 / 252
RUNS = 3


def daily_prices():
    """A column for the market, M, and one for each asset."""
    random = np.random.default_rng(0)
    market = random.normal(0, 0.01, (DAYS, 1))
    returns = market * random.uniform(0.3, 1.8, ASSETS) + random.normal(0, 0.015, (DAYS, ASSETS))
    prices = 100 * np.exp(np.cumsum(np.hstack([market, returns]), axis=0))
    dates = pd.bdate_range("2015-01-02", periods=DAYS, name="date")
    return pd.DataFrame(prices.round(4), dates, ["M", *(f"A{at}" for at in range(ASSETS))])


def block_betas(prices):
    """The table that the service gives by default. A block with a gap has no figures."""
    count = (len(prices) - 1) // BLOCK
    excess = np.diff(np.log(prices.to_numpy().T[:, : count * BLOCK + 1])) - DAILY_RATE
    x, y = excess[0].reshape(count, BLOCK), excess[1:].reshape(-1, count, BLOCK)
    xx, xy, yy = (x * x).sum(axis=1), np.einsum("wt,awt->aw", x, y), np.einsum("awt,awt->aw", y, y)
    beta = xy / xx
    volatility = np.sqrt((yy - beta * xy) / (BLOCK - 1))
    error = volatility / np.sqrt(xx)
    margin = scipy.stats.t.ppf(0.975, BLOCK - 1) * error
    dates = prices.index[1 : count * BLOCK + 1]
    figures = {"beta": beta, "std_error": error, "ci_low": beta - margin, "ci_high": beta + margin}
    figures |= {"alpha": np.full_like(beta, np.nan), "r_squared": beta * xy / yy, "residual_volatility": volatility}
    labels = {"asset": prices.columns[1:].repeat(count), "n": BLOCK, "status": "ok"}
    labels |= {"start": np.tile(dates[::BLOCK], len(y)), "end": np.tile(dates[BLOCK - 1 :: BLOCK], len(y))}
    return pd.DataFrame(labels | {name: values.ravel() for name, values in figures.items()})


def in_turns(ours, theirs, runs=RUNS):
    """The best time and the last result of each. They take turns, so that both meet the same load."""
    rounds = [(best_time(ours, 1), best_time(theirs, 1)) for _ in range(runs)]
    return [(min(seconds for seconds, _ in each), each[-1][1]) for each in zip(*rounds, strict=True)]


def curl(server, target, answer, *arguments):
    url = f"http://127.0.0.1:{server.port}{target}"
    subprocess.run(["curl", "-sS", "--fail-with-body", "--noproxy", "*", "-o", answer, *arguments, url], check=True)


def write_csv(frame, path):
    table = pa.Table.from_pandas(frame, preserve_index=False)
    table = table.set_column(0, "date", table["date"].cast(pa.date32()))
    pyarrow.csv.write_csv(table, path, pyarrow.csv.WriteOptions(quoting_style="none"))


def betas_by_curl(server, folder, work, read, chosen="json", query="", runs=RUNS):
    """The prices are in the folder's prices.csv, and `read` makes a wide frame of them."""
    path, answer = folder / "prices.csv", folder / "answer"

    def peer():
        table = block_betas(read(path))
        if chosen == "json":
            table.to_json(folder / "theirs", orient="records", double_precision=15)
        else:
            table.to_csv(folder / "theirs", index=False)
        return table.set_index(["asset", "end"]).beta

    ours = partial(curl, server, f"/v1/capm/betas?market=M&format={chosen}{query}", answer, "-F", f"prices=@{path}")
    (seconds, _), (peer_seconds, theirs) = in_turns(ours, peer, runs)
    found = pd.DataFrame(orjson.loads(answer.read_bytes())["betas"]) if chosen == "json" else pd.read_csv(answer)
    theirs = theirs.dropna()
    np.testing.assert_allclose(found.set_index(["asset", "end"]).beta[theirs.index], theirs, rtol=1e-8, atol=1e-10)
    compare(work, seconds, "pandas and numpy", peer_seconds)


def csv_files(server, folder, prices):
    path, race = folder / "prices.csv", partial(betas_by_curl, server, folder)
    read = partial(pd.read_csv, index_col="date")
    write_csv(prices.reset_index(), path)
    race("Default betas of 3,000 × 2,520 by curl, CSV to JSON", read)
    race("The same, CSV to CSV", read, "csv", runs=1)

    listed = np.arange(DAYS)[:, None] >= np.arange(ASSETS + 1) % 4 * 500
    write_csv(prices.where(listed).reset_index(), path)
    text = path.read_bytes().translate(bytes.maketrans(b",.", b";,")).replace(b";;", b";#N/A;")
    path.write_bytes(text + b"\nSource: synthetic\n")
    read = partial(pd.read_csv, index_col="date", sep=";", decimal=",", nrows=DAYS)
    race("The same with late listings, #N/A, decimal commas and a footer", read, runs=2)

    write_csv(long_form(prices.iloc[:, :1001]), path)

    def pivoted(path):
        return pd.read_csv(path).pivot(index="date", columns="ticker", values="close")[prices.columns[:1001]]

    race("The same from a long CSV of 1,000 assets", pivoted, query="&asset_column=ticker", runs=2)


def long_form(prices):
    return prices.rename_axis(columns="ticker").stack().rename("close").reset_index()


def report_multiple(work, seconds, peer, peer_seconds):
    report(work, f"{seconds:.3f} s", f"{peer}: {peer_seconds:.3f} s", f"{seconds / peer_seconds:.2f}× the time")


def frames(client, prices):
    long = long_form(prices)
    (seconds, found), (peer_seconds, wide) = in_turns(
        lambda: client.betas(long, market="M", asset_column="ticker", risk_free_rate=0.03).to_pandas(),
        lambda: long.pivot(index="date", columns="ticker", values="close"),
    )
    np.testing.assert_allclose(found.beta, block_betas(wide[prices.columns]).beta, rtol=1e-8, atol=1e-10)
    report_multiple("Betas of a long frame through the client", seconds, "pandas' `pivot` alone", peer_seconds)

    returns = prices.pct_change().iloc[1:]
    options = {"market": "M", "window": WINDOW, "step": 1, "intercept": True, "risk_free_rate": 0, "layout": "wide"}

    def rolling():
        values = returns.to_numpy().T
        covariances = numbagg.move_cov(values[1:], values[0], window=WINDOW)
        return (covariances / numbagg.move_var(values[0], window=WINDOW))[:, WINDOW - 1 :].T

    (seconds, found), (peer_seconds, theirs) = in_turns(
        lambda: client.betas(returns=returns, **options).to_pandas(), rolling, 5
    )
    np.testing.assert_allclose(found.drop(columns="end"), theirs, rtol=1e-8, atol=1e-10)
    report_multiple("Daily rolling betas of a wide frame through the client", seconds, "numbagg", peer_seconds)


def logistic_csv(server, folder):
    x, signal, random = correlated_columns(500_000, 50)
    events = (signal + random.logistic(size=len(x)) > 0).astype(int)
    pyarrow.csv.write_csv(pa.table(named(x) | {"y": events}), path := folder / "rows.csv")

    def peer():
        rows = pd.read_csv(path)
        return LogisticRegression(C=np.inf, **NEWTON).fit(rows.drop(columns="y"), rows.y)

    target, answer = "/v1/models?name=m&family=logistic&target=y", folder / "answer"
    (seconds, _), (peer_seconds, theirs) = in_turns(
        partial(curl, server, target, answer, "-F", f"data=@{path}"), peer, 2
    )
    np.testing.assert_allclose(estimates(orjson.loads(answer.read_bytes())), flattened(theirs), rtol=1e-5, atol=1e-7)
    compare("A logistic fit of 500,000 × 50 by curl, as CSV", seconds, "`read_csv` and scikit-learn", peer_seconds)


def run():
    prices = daily_prices()
    with TemporaryDirectory() as scratch, serving() as server:
        csv_files(server, Path(scratch), prices)
        with Client(f"http://127.0.0.1:{server.port}", progress=False) as client:
            frames(client, prices)
        logistic_csv(server, Path(scratch))
