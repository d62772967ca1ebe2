"""Score rows."""

from fastapi import APIRouter, Request, Response
from starlette.types import Scope

from betaline.api.middleware.access import require_scope
from betaline.api.openapi import examples
from betaline.api.openapi.document import declared
from betaline.api.openapi.examples import Ref
from betaline.api.responses.replies import TABLES, choose_format, reply
from betaline.api.scheduling.runtime import runtime_of
from betaline.datasets.sources import names_a_dataset
from betaline.operations.predictions.plans import RequestPlan
from betaline.operations.predictions.predict import listed_rows, plan_for, predict, quick_plan
from betaline.schemas.predictions import PredictReply, PredictRequest

router = APIRouter(tags=["Predictions"])

_INLINE_BYTES = 16_384


@router.post(
    "/v1/models/{ref}/predict",
    summary="Predict for new rows",
    **declared(PredictReply, 404, 409, formats=TABLES, body=[PredictRequest], examples=examples.PREDICT),
)
async def predict_rows(request: Request, ref: Ref) -> Response:
    """Values, expected counts or labels, for rows whose columns bind by name."""
    runtime = runtime_of(request)
    chosen = choose_format(request)
    async with runtime.receive(request) as payload:
        stored = await runtime.model(ref)
        request.scope["model"] = stored.version.ref  # for the log

        def answer(fields: PredictRequest) -> Response:
            if names_a_dataset(fields.data):
                require_scope(request.scope, "read", "Naming a stored dataset")
            plan = plan_for(runtime.services, stored, fields)
            check_access(request.scope, plan)
            scored = predict(runtime.services, stored, plan, fields.data, as_json=chosen == "json")
            return reply(scored.answer(stored.version.ref), chosen)

        if payload.size > _INLINE_BYTES:
            return await runtime.compute(request, lambda: answer(payload.parse(PredictRequest)))
        fields = payload.parse(PredictRequest)
        rows = listed_rows(fields.data)
        if rows and (plan := quick_plan(runtime.services, stored, fields)) and rows <= plan.quick_rows:
            return answer(fields)  # a hop to a thread would cost more
        return await runtime.compute(request, lambda: answer(fields))


def check_access(scope: Scope, plan: RequestPlan) -> None:
    if plan.names_levels:
        require_scope(scope, "read", "Unlike `reasons`, `contributions` names training levels, so it")
