"""The `betaline` command."""

import click

from betaline import __version__
from betaline.cli.client import fit, models, predict
from betaline.cli.datasets import datasets
from betaline.cli.hypotheses import hypotheses
from betaline.cli.lifecycle import export, import_model, promote, refit
from betaline.cli.monitoring import compare, drift, evaluate
from betaline.cli.risk import attribution, backtest, betas, loadings, portfolio
from betaline.cli.screening import screen
from betaline.cli.serve import serve
from betaline.cli.served import erase, outcomes, performance, recording, served
from betaline.cli.tariffs import combine, table
from betaline.cli.upkeep import backup, restore, verify


@click.group(
    commands=[
        serve,
        screen,
        fit,
        predict,
        evaluate,
        hypotheses,
        table,
        combine,
        compare,
        drift,
        recording,
        served,
        outcomes,
        performance,
        erase,
        betas,
        loadings,
        portfolio,
        backtest,
        attribution,
        models,
        datasets,
        refit,
        promote,
        export,
        import_model,
        backup,
        restore,
        verify,
    ],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__)
def main() -> None:
    """Regression models, CAPM betas and factor loadings as a service.

    `serve` runs the service, and `backup`, `restore` and `verify` look after its store. The other commands are
    clients of a running server.
    """
