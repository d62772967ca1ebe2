"""Follow, fetch and cancel jobs. Any worker or replica answers for any job."""

import re
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request, Response

from betaline.api.middleware.access import require_scope
from betaline.api.openapi.document import declared
from betaline.api.openapi.examples import JobId
from betaline.api.requests.forms import no_query, only_format
from betaline.api.responses.problems import problem_reply
from betaline.api.responses.replies import TABLES, choose_format, json_reply, reply
from betaline.api.scheduling.runtime import runtime_of
from betaline.errors import ConflictError, invalid
from betaline.operations.jobs import describe_job, job_result, list_jobs, result_formats
from betaline.schemas.common import Page
from betaline.schemas.jobs import JobReply, JobResult, JobsQuery
from betaline.store.jobs import UNFINISHED, cancelled

router = APIRouter(tags=["Jobs"])

_STORING = ("fit", "score")
_LONGEST_WAIT = 30


def _preferred_wait(request: Request) -> int:
    found = re.search(r"\bwait=([0-9]{1,9})\b", ",".join(request.headers.getlist("prefer")).lower())
    return min(int(found[1]), _LONGEST_WAIT) if found else 0


@router.get("/v1/jobs", summary="List the jobs", **declared(Page[JobReply]))
async def get_jobs(request: Request, query: Annotated[JobsQuery, Query()]) -> Response:
    """Those that are under way, and those whose results are still kept. The newest come first."""
    runtime = runtime_of(request)
    return json_reply(await runtime.short(lambda: list_jobs(runtime.services, query)))


@router.get(
    "/v1/jobs/{id}", summary="See how a job is going", dependencies=[Depends(no_query)], **declared(JobReply, 404)
)
async def get_job(request: Request, id: JobId) -> Response:
    """Its state and progress. Start one by sending `Prefer: respond-async` with a fit or a risk request.

    With `Prefer: wait=N`, the answer may be held back for N seconds, or until the job ends.
    """
    runtime = runtime_of(request)
    await runtime.jobs.wait_for(id, _preferred_wait(request))
    return json_reply(describe_job(await runtime.short(lambda: runtime.services.store.jobs.get(id))))


@router.get(
    "/v1/jobs/{id}/result",
    summary="Fetch a job's result",
    dependencies=[Depends(only_format)],
    **declared(JobResult, 404, 409, 413, formats=(*TABLES, "text", "html")),
)
async def get_job_result(request: Request, id: JobId) -> Response:
    """What the request would have answered, its error too. By default it comes in the format that it asked for."""
    runtime = runtime_of(request)

    def answer() -> Response:
        job = runtime.services.store.jobs.get(id)
        if job.state in UNFINISHED:
            raise ConflictError("job_unfinished", f"The job is still {job.state}.")
        if job.state == "cancelled":
            raise cancelled()
        if job.state == "failed":
            return problem_reply(request.scope, job.outcome)
        if request.query_params.get("format") == "html" and job.page_key is None:
            raise invalid("invalid_request", "A job has a page only if its request asked for HTML.", field="format")
        chosen = choose_format(request, result_formats(job), job.outcome["format"])
        return reply(job_result(runtime.services, job, chosen), chosen)

    return await runtime.compute(request, answer)


@router.delete("/v1/jobs/{id}", summary="Cancel a job", dependencies=[Depends(no_query)], **declared(JobReply, 404))
async def cancel_job(request: Request, id: JobId) -> Response:
    """Cancel it. A job that has already ended stays as it is, which the answer's `state` shows."""
    runtime = runtime_of(request)
    jobs = runtime.services.store.jobs

    def cancel() -> Response:
        job = jobs.get(id)
        if job.kind in _STORING or job.outcome.get("stores"):
            require_scope(request.scope, "write", "Cancelling this job")
        runtime.jobs.cancel(id)
        return json_reply(describe_job(jobs.get(id)))

    return await runtime.short(cancel)
