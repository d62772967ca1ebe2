"""Work that goes on after its request has been answered."""

from typing import Literal

from pydantic import ConfigDict, Field, RootModel

from betaline.schemas.common import Label, Paging, Problem, Reply
from betaline.schemas.datasets import DatasetReply
from betaline.schemas.models import ModelReply
from betaline.schemas.portfolios import AttributionReply, BacktestReply, PortfolioReply
from betaline.schemas.risk import BetasReply, LoadingsReply, PremiaReply

JobKind = Literal["fit", "betas", "loadings", "portfolio", "backtest", "attribution", "premia", "score"]
JobState = Literal["queued", "running", "succeeded", "failed", "cancelled"]


class JobsQuery(Paging):
    cursor: str | None = Field(
        None, pattern=r"^([0-9TZ:.-]{24}_[0-9a-f]{32})?$", description="The `next_cursor` of the page before."
    )
    state: JobState | None = Field(None, description="Only the jobs in this state.")
    kind: JobKind | None = Field(None, description="Only the jobs of this kind.")


class JobReply(Reply):
    id: str
    kind: JobKind
    state: JobState
    progress: float = Field(description="From 0 to 1. It never falls; for a fit it is an estimate.")
    created_at: str
    finished_at: str | None
    expires_at: str | None = Field(description="When the job and its result are forgotten. What it stored stays.")
    model: str | None = Field(description="The version that a fit stored.")
    error: Problem | None


class ScoredDataset(DatasetReply):
    model: str
    positive_class: Label | None = Field(None, description="Two classes: the event.")


class JobResult(
    RootModel[
        ModelReply
        | BetasReply
        | LoadingsReply
        | PortfolioReply
        | BacktestReply
        | AttributionReply
        | PremiaReply
        | ScoredDataset
    ]
):
    model_config = ConfigDict(defer_build=True)
