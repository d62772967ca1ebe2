"""A method for each route. Each only describes its call, which `Client` and `AsyncClient` then make."""

import datetime
import os
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Literal, TypeAlias, Unpack

from betaline.client.calls import Call, Operation, Reply, ref_of
from betaline.client.frames import as_holdings, lined_up, pandas_index, with_index_aside
from betaline.client.generated import fields as of
from betaline.client.generated import operations, replies
from betaline.client.methods import route
from betaline.client.results import Download
from betaline.client.uploads import Table, Tables

# `name`, `name@3` or `name@alias`; or a model that the client gave, which stands for that version.
Ref: TypeAlias = str | replies.ModelReply | replies.ModelSummary
Day: TypeAlias = datetime.date | str | int
Job: TypeAlias = str | replies.JobReply
Portable: TypeAlias = replies.ModelDocument | of.GivenCoefficients | Mapping[str, Any] | str | os.PathLike[str] | bytes
JobResult: TypeAlias = (
    replies.ModelReply
    | replies.BetasReply
    | replies.LoadingsReply
    | replies.PortfolioReply
    | replies.BacktestReply
    | replies.AttributionReply
    | replies.PremiaReply
    | replies.ScoredDataset
)


class Routes:
    # Models

    @route
    def fit(self, name: str, family: of.Family, data: Table, **fields: Unpack[of.FitModel]) -> Call[replies.ModelReply]:
        """Fit a model, and store it as the next version of `name`."""
        arguments = {"name": name, "family": family, "data": with_index_aside(data, fields), **fields}
        return Call(operations.FIT_MODEL, arguments, index_name=None)

    @route
    def refit(self, ref: Ref, data: Table | None = None, **fields: Unpack[of.RefitModel]) -> Call[replies.ModelReply]:
        """Fit the same recipe to `data`, or else to the model's source dataset, as the next version."""
        return Call(operations.REFIT_MODEL, {"ref": ref, "data": data, **fields}, index_name=None)

    @route
    def predict(self, ref: Ref, data: Table, **fields: Unpack[of.PredictRows]) -> Call[replies.PredictReply]:
        """Values, expected counts or labels, for rows whose columns bind by name."""
        return prediction(ref, data, fields)

    @route
    def model(self, ref: Ref, **fields: Unpack[of.GetModel]) -> Call[replies.ModelReply]:
        """One version, with its coefficients."""
        return Call(operations.GET_MODEL, {"ref": ref}, fields)

    @route
    def models(self, **fields: Unpack[of.ListModels]) -> Call[replies.ModelSummaryPage]:
        """The latest version of each model."""
        return Call(operations.LIST_MODELS, fields)

    @route
    def versions(self, name: Ref, **fields: Unpack[of.ListVersions]) -> Call[replies.ModelSummaryPage]:
        """Every version of a model, oldest first."""
        return Call(operations.LIST_VERSIONS, {"name": name, **fields})

    @route
    def set_alias(self, name: Ref, alias: str, version: int, **fields: Unpack[of.SetAlias]) -> Call[replies.Alias]:
        """Point an alias at a version, to promote it or to roll back."""
        arguments = {"name": name, "alias": alias, "version": version, **fields}
        return Call(operations.SET_ALIAS, arguments, repeatable=fields.get("replaces") is None)

    @route
    def delete_alias(self, name: Ref, alias: str) -> Call[None]:
        """Remove an alias. Its version stays."""
        return Call(operations.DELETE_ALIAS, {"name": name, "alias": alias}, repeatable=False)

    @route
    def delete_model(self, ref: Ref, **fields: Unpack[of.DeleteModel]) -> Call[None]:
        """Delete one version or, with `all=True`, every version of a name."""
        return Call(operations.DELETE_MODEL, {"ref": ref, **fields}, repeatable=False)

    @route
    def export_model(self, ref: Ref) -> Call[replies.ModelDocument]:
        """The portable document, which `import_model` and `betaline.load` take."""
        return Call(operations.EXPORT_MODEL, {"ref": ref})

    @route
    def export_sql(self, ref: Ref, **fields: Unpack[of.ExportModel]) -> Call[Download]:
        """The model as one SELECT, for PostgreSQL, SQLite and DuckDB."""
        return Call(operations.EXPORT_MODEL.giving(Download), {"ref": ref, **fields}, format="sql")

    @route
    def import_model(self, document: Portable, **fields: Unpack[of.ImportAModel]) -> Call[replies.ModelReply]:
        """Store an exported document or bare coefficients, or a file of either, as the next version of its name."""
        return Call(operations.IMPORT_A_MODEL, fields, document=portable(document))

    @route
    def combine(self, name: str, multiply: Sequence[Ref], **fields: Unpack[of.Combine]) -> Call[replies.ModelReply]:
        """Store the product of several models, such as a frequency and a severity, as the next version of `name`."""
        refs = multiply if isinstance(multiply, str) else list(map(ref_of, multiply))
        return Call(operations.COMBINE, {"name": name, "multiply": refs, **fields})

    # Judging a model. Without `data`, these use the rows that were kept with it.

    @route
    def diagnostics(
        self, ref: Ref, data: Table | None = None, **fields: Unpack[of.DiagnosticsOfRows]
    ) -> Call[replies.DiagnosticsReply]:
        """Findings in plain words, with the tests behind them."""
        operation = operations.DIAGNOSTICS if data is None else operations.DIAGNOSTICS_OF_ROWS
        return _with_chosen_table(operation, {"ref": ref, "data": data, **fields})

    @route
    def residuals(
        self, ref: Ref, data: Table | None = None, **fields: Unpack[of.ResidualsOfRows]
    ) -> Call[replies.ResidualsReply]:
        """Each row's fitted value, residuals, leverage and Cook's distance."""
        operation = operations.RESIDUALS if data is None else operations.RESIDUALS_OF_ROWS
        return _row_by_row(operation, ref, data, fields)

    @route
    def evaluate(
        self, ref: Ref, data: Table | None = None, **fields: Unpack[of.EvaluationOfRows]
    ) -> Call[replies.EvaluationReply]:
        """How well the model predicts."""
        operation = operations.EVALUATION if data is None else operations.EVALUATION_OF_ROWS
        return _with_chosen_table(operation, {"ref": ref, "data": data, **fields})

    @route
    def effects(
        self, ref: Ref, data: Table | None = None, **fields: Unpack[of.EffectsOverRows]
    ) -> Call[replies.EffectsReply]:
        """Each input's average marginal effect."""
        operation = operations.EFFECTS if data is None else operations.EFFECTS_OVER_ROWS
        return Call(operation, {"ref": ref, "data": data, **fields})

    @route
    def rating_table(
        self, ref: Ref, data: Table | None = None, **fields: Unpack[of.RatingTableOfRows]
    ) -> Call[replies.RatingTableReply]:
        """A base, and each level's relativity or `points`, with its share and its actual against expected."""
        operation = operations.RATING_TABLE if data is None else operations.RATING_TABLE_OF_ROWS
        return Call(operation, {"ref": ref, "data": data, **fields})

    @route
    def hypotheses(
        self, ref: Ref, hypotheses: Sequence[str] | str, **fields: Unpack[of.Hypotheses]
    ) -> Call[replies.HypothesesReply]:
        """Wald's test of each linear equation in the model's terms, such as `a = b`, and of all at once."""
        equations = [hypotheses] if isinstance(hypotheses, str) else list(hypotheses)
        return Call(operations.HYPOTHESES, {"ref": ref, "hypotheses": equations, **fields})

    @route
    def report(self, ref: Ref, data: Table | None = None, **fields: Unpack[of.ReportOnRows]) -> Call[Download]:
        """The model's report, as one page of HTML."""
        operation = operations.REPORT if data is None else operations.REPORT_ON_ROWS
        return Call(operation, {"ref": ref, "data": data, **fields})

    @route
    def plot(
        self, ref: Ref, plot: of.Plot, format: Literal["svg", "png"] = "svg", **fields: Unpack[of.PlotAsSvg]
    ) -> Call[Download]:
        """One of the report's plots."""
        drawings = {"svg": operations.PLOT_AS_SVG, "png": operations.PLOT_AS_PNG}
        if format not in drawings:
            raise ValueError(f"A plot comes as svg or png, not as {format!r}.")
        return Call(drawings[format], {"ref": ref, "plot": plot, **fields})

    @route
    def compare(
        self, models: Sequence[Ref], data: Table, **fields: Unpack[of.Compare]
    ) -> Call[replies.ComparisonReply]:
        """Compare two `models`, the champion and then the challenger, on the rows that both can score."""
        refs = models if isinstance(models, str) else list(map(ref_of, models))
        return _with_chosen_table(operations.COMPARE, {"models": refs, "data": data, **fields})

    @route
    def drift(self, ref: Ref, data: Table, **fields: Unpack[of.Drift]) -> Call[replies.DriftReply]:
        """How far `data` has drifted from the training rows, or from `baseline`."""
        return _with_chosen_table(operations.DRIFT, {"ref": ref, "data": data, **fields})

    @route
    def screen(self, data: Table, target: str, **fields: Unpack[of.ScreenColumns]) -> Call[replies.ScreeningReply]:
        """Rank the columns of a table by what each tells of a `target`."""
        asked = {"target": target, **fields}
        return Call(operations.SCREEN_COLUMNS, {"data": with_index_aside(data, asked), **asked}, index_name=None)

    @route
    def correlations(self, data: Table, **fields: Unpack[of.CorrelateColumns]) -> Call[replies.CorrelationsReply]:
        """Correlate the columns of a table."""
        return Call(operations.CORRELATE_COLUMNS, {"data": with_index_aside(data, fields), **fields}, index_name=None)

    @route
    def autocorrelations(
        self, data: Table, column: str, **fields: Unpack[of.AutocorrelateColumn]
    ) -> Call[replies.AutocorrelationsReply]:
        """Correlate a series with its own past."""
        return Call(operations.AUTOCORRELATE_COLUMN, {"data": data, "column": column, **fields})

    # What was served. `"served:NAME"` stands for those rows wherever a table goes.

    @route
    def set_recording(
        self, name: Ref, enabled: bool = True, **fields: Unpack[of.SetRecording]
    ) -> Call[replies.RecordingReply]:
        """From now on, keep every row that any version of `name` scores, or stop doing so."""
        return Call(operations.SET_RECORDING, {"name": name, "enabled": enabled, **fields})

    @route
    def recording(self, name: Ref) -> Call[replies.RecordingReply]:
        """The setting, and how many rows and outcomes the record holds."""
        return Call(operations.GET_RECORDING, {"name": name})

    @route
    def served(self, name: Ref, **fields: Unpack[of.GetServedRows]) -> Call[replies.ServedRowsReply]:
        """The rows that were served, each with its time, version, prediction and any outcome."""
        return Call(operations.GET_SERVED_ROWS, {"name": name, **fields}, format="arrow")

    @route
    def send_outcomes(self, name: Ref, data: Table, **fields: Unpack[of.SendOutcomes]) -> Call[replies.OutcomesReply]:
        """Send the target of each id. An outcome may correct an earlier one, or come before its row."""
        return Call(operations.SEND_OUTCOMES, {"name": name, "data": data, **fields})

    @route
    def performance(self, name: Ref, **fields: Unpack[of.Performance]) -> Call[replies.PerformanceReply]:
        """Volume, drift, and actual against expected for each period and version."""
        return Call(operations.PERFORMANCE, {"name": name, **fields})

    @route
    def erase_served(self, name: Ref, **fields: Unpack[of.EraseServed]) -> Call[replies.ErasureReply]:
        """Erase the served rows and the outcomes of one `id` or several or, with `all=True`, of every one."""
        ids = fields.get("id")
        listed = [ids] if isinstance(ids, str) else ids  # or a comma in it would part two ids
        return Call(operations.ERASE_SERVED, {"name": name, **fields, "id": listed})

    # Risk

    @route
    def betas(self, prices: Tables | None = None, **fields: Unpack[of.CapmBetas]) -> Call[replies.BetasReply]:
        """Each asset's CAPM beta in each window, from `prices` or `returns`."""
        return Call(operations.CAPM_BETAS, {"prices": prices, **fields}, format="arrow")

    @route
    def loadings(
        self,
        prices: Tables | None = None,
        *,
        factors: Tables,
        factors_unit: Literal["decimal", "percent"],
        **fields: Unpack[of.FactorLoadings],
    ) -> Call[replies.LoadingsReply]:
        """Each asset's loadings on factors that are fitted jointly."""
        arguments = {"prices": prices, "factors": factors, "factors_unit": factors_unit, **fields}
        return Call(operations.FACTOR_LOADINGS, arguments, format="arrow")

    @route
    def portfolio(
        self, prices: Tables | None = None, *, holdings: Table, **fields: Unpack[of.PortfolioRisk]
    ) -> Call[replies.PortfolioReply]:
        """The exposures, volatility and value at risk of `holdings`, and what each holding adds."""
        return _of_a_book(operations.PORTFOLIO_RISK, prices, holdings, fields)

    @route
    def backtest(
        self, prices: Tables | None = None, *, holdings: Table, **fields: Unpack[of.PortfolioBacktest]
    ) -> Call[replies.BacktestReply]:
        """Each day's profit of `holdings` against its value at risk, with the traffic light and two tests."""
        return _of_a_book(operations.PORTFOLIO_BACKTEST, prices, holdings, fields)

    @route
    def attribution(
        self, prices: Tables | None = None, *, holdings: Table, start: Day, **fields: Unpack[of.PortfolioAttribution]
    ) -> Call[replies.AttributionReply]:
        """The profit of `holdings` from `start` to `end`, by factor and by holding."""
        return _of_a_book(operations.PORTFOLIO_ATTRIBUTION, prices, holdings, {"start": start, **fields})

    @route
    def premia(self, prices: Tables | None = None, **fields: Unpack[of.FactorPremia]) -> Call[replies.PremiaReply]:
        """Fama and MacBeth's factor premia, and the test that every asset's alpha is 0."""
        return Call(operations.FACTOR_PREMIA, {"prices": prices, **fields})

    # Datasets

    @route
    def put_dataset(
        self, name: str, data: Table, *, part: int | None = None, **fields: Unpack[of.PutDataset]
    ) -> Call[replies.DatasetReply]:
        """Store a table under `name`, or one numbered `part` of a large one. It replaces what was there."""
        operation = operations.PUT_DATASET if part is None else operations.PUT_DATASET_PART
        return Call(operation, {"name": name, "number": part, "data": data, **fields})

    @route
    def add_rows(
        self, name: str, data: Table, key: Sequence[str], **fields: Unpack[of.AddDatasetRows]
    ) -> Call[replies.RowsReply]:
        """Append rows to a dataset, and replace those whose `key` columns they repeat."""
        return Call(operations.ADD_DATASET_ROWS, {"name": name, "data": data, "key": key, **fields})

    @route
    def dataset(self, name: str) -> Call[replies.DatasetReply]:
        """A dataset's size, and each column's type, missing count and range."""
        return Call(operations.GET_DATASET, {"name": name})

    @route
    def dataset_rows(self, name: str, **fields: Unpack[of.GetDatasetRows]) -> Call[replies.DatasetRows]:
        """The stored rows, or a stretch of them."""
        return Call(operations.GET_DATASET_ROWS, {"name": name, **fields}, format="arrow")

    @route
    def datasets(self, **fields: Unpack[of.ListDatasets]) -> Call[replies.DatasetItemPage]:
        """The stored datasets, by name."""
        return Call(operations.LIST_DATASETS, fields)

    @route
    def delete_dataset(self, name: str, *, part: int | None = None) -> Call[None]:
        """Delete a dataset, or one `part` of it. Models that were fitted from it stay whole."""
        operation = operations.DELETE_DATASET if part is None else operations.DELETE_DATASET_PART
        return Call(operation, {"name": name, "number": part}, repeatable=False)

    @route
    def score(
        self, ref: Ref, data: str, output: str, **fields: Unpack[of.ScoreADataset]
    ) -> Call[replies.ScoredDataset]:
        """Score the stored dataset `data`, of any length, into the dataset `output`."""
        arguments = {"ref": ref, "data": data.removeprefix("dataset:"), "output": output, **fields}
        return Call(operations.SCORE_A_DATASET.giving(replies.ScoredDataset), arguments, repeatable=False)

    # Jobs

    @route
    def jobs(self, **fields: Unpack[of.GetJobs]) -> Call[replies.JobReplyPage]:
        """The jobs under way, and those whose results are still kept. The newest come first."""
        return Call(operations.GET_JOBS, fields)

    @route
    def job(self, job: Job) -> Call[replies.JobReply]:
        """A job's state and progress."""
        return Call(operations.GET_JOB, {"id": job})

    @route
    def wait(self, job: Job) -> Call[JobResult]:
        """Wait for a job, and give what its request would have given. An interruption leaves the job running."""
        return Call(operations.GET_JOB_RESULT.giving(_job_result), {"id": job})

    @route
    def cancel(self, job: Job) -> Call[replies.JobReply]:
        """Cancel a job. One that has ended stays as it is."""
        return Call(operations.CANCEL_JOB, {"id": job})

    # The server. A check of its health reports a 503 at once.

    @route
    def alive(self) -> Call[replies.Health]:
        """Check that the server is alive."""
        return Call(operations.ALIVE, {}, patient=False)

    @route
    def ready(self) -> Call[replies.Health]:
        """Check that the server can use its store."""
        return Call(operations.READY, {}, patient=False)

    @route
    def metrics(self) -> Call[Download]:
        """The server's metrics, as Prometheus reads them."""
        return Call(operations.METRICS, {})

    @route
    def audit(self, **fields: Unpack[of.AuditTrail]) -> Call[replies.ChangePage]:
        """The changes to the store. The newest come first."""
        return Call(operations.AUDIT_TRAIL, fields)

    # The Open Inference Protocol

    @route
    def infer(
        self,
        ref: Ref,
        inputs: Sequence[of.InputTensor],
        *,
        version: int | None = None,
        **fields: Unpack[of.InferWithModel],
    ) -> Call[replies.InferenceReply]:
        """Predict from tensors."""
        operation = operations.INFER_WITH_MODEL if version is None else operations.INFER_WITH_VERSION
        return Call(operation, {"ref": ref, "version": version, "inputs": inputs, **fields})

    @route
    def model_metadata(self, ref: Ref, *, version: int | None = None) -> Call[replies.ModelMetadata]:
        """The tensors that a model takes and gives."""
        operation = operations.METADATA_OF_MODEL if version is None else operations.METADATA_OF_VERSION
        return Call(operation, {"ref": ref, "version": version})

    @route
    def model_ready(self, ref: Ref, *, version: int | None = None) -> Call[replies.ModelReady]:
        """Check that a model is ready."""
        operation = operations.MODEL_READY if version is None else operations.VERSION_READY
        return Call(operation, {"ref": ref, "version": version}, patient=False)

    @route
    def server_metadata(self) -> Call[replies.ServerMetadata]:
        """The server's name, version and extensions of the protocol."""
        return Call(operations.SERVER_METADATA, {})

    @route
    def server_live(self) -> Call[replies.Live]:
        """The protocol's form of `alive`."""
        return Call(operations.SERVER_LIVE, {}, patient=False)

    @route
    def server_ready(self) -> Call[replies.Ready]:
        """The protocol's form of `ready`."""
        return Call(operations.SERVER_READY, {}, patient=False)


def prediction(ref: Ref, data: Table, fields: Mapping[str, Any]) -> Call[replies.PredictReply]:
    return _row_by_row(operations.PREDICT_ROWS, ref, data, fields)


def _row_by_row(operation: Operation[Reply], ref: Ref, data: Table | None, fields: Mapping[str, Any]) -> Call[Reply]:
    """The answer's rows take the labels of those that were sent."""
    data = lined_up(data)
    labelled = operation.giving(partial(operation.reply, index=pandas_index(data)))
    return Call(labelled, {"ref": ref, "data": data, **fields}, format="arrow")


def portable(document: Portable) -> object:
    return Path(document).expanduser().read_bytes() if isinstance(document, str | os.PathLike) else document


def _with_chosen_table(operation: Operation[Reply], arguments: Mapping[str, Any]) -> Call[Reply]:
    """The field `table` picks the main table."""
    return Call(operation.giving(partial(operation.reply, main=arguments.get("table"))), arguments)


def _of_a_book(
    operation: Operation[Reply], prices: Tables | None, holdings: Table, fields: Mapping[str, Any]
) -> Call[Reply]:
    books = {"holdings": as_holdings(holdings), "benchmark": as_holdings(fields.get("benchmark"))}
    return Call(operation, {"prices": prices, **fields, **books})


def _job_result(document: Mapping[str, Any]) -> JobResult:
    kinds: dict[str, type[JobResult]] = {
        "coefficients": replies.ModelReply,
        "betas": replies.BetasReply,
        "loadings": replies.LoadingsReply,
        "risk": replies.PortfolioReply,
        "days": replies.BacktestReply,
        "profit": replies.AttributionReply,
        "premia": replies.PremiaReply,
    }
    return next((kind for field, kind in kinds.items() if field in document), replies.ScoredDataset)(document)
