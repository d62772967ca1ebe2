"""All that one call says to a server: its request, the retries, the wait for a job, and further pages.

Nothing here touches the network. A generator yields each request or pause, and a client carries it out, blocking or
not. It gets back the response, or has the exception thrown in.
"""

import random
import sys
import time
import uuid
from collections.abc import AsyncIterator, Generator, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from email.utils import parsedate_to_datetime
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import httpx

from betaline.client.calls import Call, field_text
from betaline.client.extras import has_arrow
from betaline.client.generated import operations
from betaline.client.outlined import EMPTY_TABLE, OutlinedDocument
from betaline.client.pieces import Pieces, PiecesReader
from betaline.client.problems import ServiceError, UnreachableError
from betaline.client.progress import Show, progress_bar
from betaline.client.results import Download
from betaline.client.uploads import File, JsonTable

Result = TypeVar("Result")
Steps: TypeAlias = Generator[httpx.Request | float, Any, Result]
Form: TypeAlias = list[tuple[str, str | File]]

_LONGEST_PAUSE = 30
_LONGEST_PAUSE_IN_A_JOB = 600
_PASSING = (429, 502, 503, 504)
_WATCHED_BYTES = 2**20
_QUICK_BYTES = 2**20
_LONGEST_QUERY = 1000
_MOST_ADDRESSES = 256
_UNFINISHED = ("queued", "running")
_BROKEN = (httpx.ReadError, httpx.WriteError, httpx.RemoteProtocolError)
_BRIEFLY_AWAY = (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError)
_NOT_CONNECTED = (httpx.ConnectError, httpx.ConnectTimeout, httpx.UnsupportedProtocol, httpx.ProxyError)


@dataclass(frozen=True)
class Exchange:
    http: httpx.Client | httpx.AsyncClient
    url: str  # as messages show it
    retries: int
    jobs: bool
    progress: bool
    _addresses: dict[tuple[object, ...], httpx.URL] = field(default_factory=dict)

    def answer(self, call: Call[Any], form: Form) -> Steps[httpx.Response]:
        """The call's answer, or that of the job that it starts or names."""
        if call.operation.path == operations.GET_JOB_RESULT.path:
            job = yield from self._finished(call.arguments["id"])
            usual_format = "arrow" if job["kind"] in ("betas", "loadings") and has_arrow() else "json"
            return (yield from self._result(job, call.format or usual_format))
        key = _idempotency_key(call)
        is_direct_first = self.jobs and call.operation.job and self.retries > 0 and _is_likely_quick(call, form)
        for attempt in range(self.retries + 1):
            response = yield from self._request(call, form, key, as_job=self.jobs, is_direct_first=is_direct_first)
            if response.status_code != httpx.codes.ACCEPTED:
                return response
            job = yield from self._finished_or_cancelled(document_of(response)["id"])
            # A job that its server's end cut short has stored nothing, so it can be sent again.
            if not job["error"] or job["error"]["status"] != 503 or attempt == self.retries:
                break
            yield _pause(attempt)
        return (yield from self._result(job, None))

    def submit(self, call: Call[Any], form: Form) -> Steps[httpx.Response]:
        if not call.operation.job:
            raise TypeError("Only a fit, a refit, a risk request or the scoring of a dataset can run as a job.")
        return (yield from self._request(call, form, _idempotency_key(call), as_job=True))

    def document(self, call: Call[Any], form: Form) -> Steps[Mapping[str, Any]]:
        """Without a `limit`, a list is followed to its last page."""
        if call.format == "arrow" and not has_arrow():
            call = replace(call, format=None)
        elif call.is_prediction:
            call = replace(call, prefer="outlined-json")
        document = document_of((yield from self.answer(call, form)))
        while "items" in document and document.get("next_cursor") and "limit" not in call.fields():
            further = replace(call, arguments={**call.arguments, "cursor": document["next_cursor"], "limit": 1000})
            page = document_of((yield from self._follow_up(further)))
            document = {**page, "items": document["items"] + page["items"]}
        return document

    def _finished(self, job_id: str) -> Steps[Mapping[str, Any]]:
        """The server that runs the job holds each answer back for a second, or until the job ends."""
        pause = 0.01
        may_wait = self.http.timeout.read is None or self.http.timeout.read > 2
        question = Call(operations.GET_JOB, {"id": job_id}, prefer="wait=1" if may_wait else None)
        with progress_bar(is_wanted=self.progress) as show:
            while True:
                asked = time.monotonic()
                job = document_of((yield from self._follow_up(question)))
                if job["state"] not in _UNFINISHED:
                    return job
                show(job["state"].title(), job["progress"])
                yield max(asked + pause - time.monotonic(), 0)
                pause = min(1.3 * pause, 1)

    def _finished_or_cancelled(self, job_id: str) -> Steps[Mapping[str, Any]]:
        try:
            with _offering_to_wait(job_id):
                return (yield from self._finished(job_id))
        except (KeyboardInterrupt, getattr(sys.modules.get("asyncio"), "CancelledError", KeyboardInterrupt)):
            with suppress(ServiceError):
                yield from self._follow_up(Call(operations.CANCEL_JOB, {"id": job_id}, patient=False))
            raise

    def _result(self, job: Mapping[str, Any], chosen: str | None) -> Steps[httpx.Response]:
        if job["error"]:
            raise ServiceError.of_problem(job["error"])
        with _offering_to_wait(job["id"]):
            return (yield from self._follow_up(Call(operations.GET_JOB_RESULT, {"id": job["id"]}, format=chosen)))

    def _follow_up(self, call: Call[Any]) -> Steps[httpx.Response]:
        return self._request(call, [], None, is_expected=True)

    def _request(
        self,
        call: Call[Any],
        form: Form,
        key: str | None,
        *,
        as_job: bool = False,
        is_direct_first: bool = False,
        is_expected: bool = False,
    ) -> Steps[httpx.Response]:
        """A server that `is_expected` has answered before, so a refused connection may only be a restart.

        Work that `is_direct_first` becomes a job only if it has to be sent again, as when it outlasts a time limit.
        """
        as_job = as_job and call.operation.job
        longest_pause = _LONGEST_PAUSE_IN_A_JOB if is_expected else _LONGEST_PAUSE
        attempt = 0
        while True:
            may_retry = call.patient and attempt < self.retries
            pause = _pause(attempt)
            is_trial = is_direct_first and attempt == 0
            attempt += 1
            headers = _headers(call, key, as_job=as_job, is_trial=is_trial)
            try:
                response = yield from self._send(call, form, headers, is_watched=is_trial)
            except httpx.RequestError as cause:
                is_passing = isinstance(cause, _BROKEN) or (is_expected and isinstance(cause, _BRIEFLY_AWAY))
                is_passing = is_passing or (is_trial and isinstance(cause, httpx.ReadTimeout))
                if not (may_retry and call.repeatable and is_passing):
                    raise self._unreachable(cause) from cause
                yield pause
                continue
            if response.is_success:
                return response
            error = ServiceError.of_response(response)
            was_not_begun = error.code == "overloaded" or error.status == httpx.codes.TOO_MANY_REQUESTS
            is_safe = call.repeatable or was_not_begun
            pause = max(pause, _retry_after(response))
            if not (may_retry and is_safe and error.status in _PASSING and pause <= longest_pause):
                raise error
            yield pause

    def _send(self, call: Call[Any], form: Form, headers: dict[str, str], *, is_watched: bool) -> Steps[httpx.Response]:
        operation = call.operation
        query = {"format": call.format} if call.format else {}
        body: dict[str, Any] = {}
        with ExitStack() as stack:
            if call.is_prediction and (rows := _only_rows(form)):
                query |= {name: value for name, value in form if value is not rows and isinstance(value, str)}
                body["content"] = f'{{"data": {rows}}}'.encode()
                headers = headers | {"Content-Type": "application/json"}
            elif form:
                body["files"] = [(name, _opened(value, stack)) for name, value in form]
            elif operation.body:
                body["content"] = call.json_body()
                headers = headers | {"Content-Type": "application/json"}
            if not operation.body or call.document is not None:
                query |= {name: field_text(name, value) for name, value in call.fields().items()}
            url = self._address(call.path(), query)
            params = url.params if self.http.params else None  # the client's own would replace the query
            request = self.http.build_request(operation.method, url, params=params, headers=headers, **body)
            if (size := int(request.headers.get("content-length", 0))) >= _WATCHED_BYTES:
                show = stack.enter_context(progress_bar(is_wanted=self.progress))
                request.stream = _WatchedUpload(request.stream, size, show)
            elif is_watched:
                stack.enter_context(progress_bar(is_wanted=self.progress))("Computing", None)
            return (yield from self._redirected(request))

    def _address(self, path: str, query: Mapping[str, str]) -> httpx.URL:
        """Remembered, since parsing it takes longer than the server takes to score a row."""
        key = (path, *query.items())
        if (url := self._addresses.get(key)) is None:
            if len(self._addresses) >= _MOST_ADDRESSES:
                self._addresses.clear()
            url = self._addresses[key] = self.http.build_request("GET", path, params=query).url
        return url

    def _redirected(self, request: httpx.Request) -> Steps[httpx.Response]:
        """httpx would turn a POST into a GET, whose answer could pass for success."""
        for _ in range(self.http.max_redirects + 1):
            response: httpx.Response = yield request
            if (following := response.next_request) is None:
                return response
            if following.method != request.method or not self.http.follow_redirects:
                break
            request = following
        place = request.url.join(response.headers["location"]).copy_with(userinfo=b"", query=None)
        detail = f"{self.url} redirects to {place}, and the request was not sent on. Use the server's own address."
        raise ServiceError("http_error", detail, response.status_code)

    def _unreachable(self, cause: httpx.RequestError) -> UnreachableError:
        reason = str(cause).rstrip(".") or type(cause).__name__
        if isinstance(cause, _NOT_CONNECTED):
            return unreachable(self.url, reason)
        code = "timeout" if isinstance(cause, httpx.TimeoutException) else "connection_lost"
        return UnreachableError(code, f"No answer came from {self.url}: {reason}. The request may have taken effect.")


@contextmanager
def _offering_to_wait(job_id: str) -> Iterator[None]:
    try:
        yield
    except ServiceError as error:
        if error.status is None or error.status in _PASSING:
            error.add_note(f"The job may still be running. To go on waiting, call wait({job_id!r}).")
        raise


def unreachable(url: str, reason: object) -> UnreachableError:
    return UnreachableError("unreachable", f"Cannot reach {url}: {reason}. Is `betaline serve` running there?")


def document_of(response: httpx.Response) -> Mapping[str, Any]:
    try:
        if media_type(response) == "application/vnd.apache.arrow.stream":
            from betaline.client.arrow_answers import ArrowDocument

            return ArrowDocument.read(response.content)
        document = {} if response.status_code == httpx.codes.NO_CONTENT else response.json()
        if not isinstance(document, dict):
            raise ValueError("it is not an object")
    except ValueError as error:
        detail = f"The answer, of type {media_type(response)}, cannot be read: {error}. Is this Betaline's address?"
        raise ServiceError("unreadable_answer", detail, response.status_code) from error
    return OutlinedDocument(document) if EMPTY_TABLE in document else document


def download_of(response: httpx.Response) -> Download:
    return Download(response.content, media_type(response), response.headers)


def media_type(response: httpx.Response) -> str:
    return str(response.headers.get("content-type", "")).partition(";")[0].strip()


def _idempotency_key(call: Call[Any]) -> str | None:
    if not call.operation.keyed:
        return None
    return call.arguments.get("idempotency_key") or (None if _stores_nothing(call) else uuid.uuid4().hex)


def _stores_nothing(call: Call[Any]) -> bool:
    """Whether it is a risk request with no `output`."""
    return "prices" in call.operation.tables and call.arguments.get("output") is None


def _is_likely_quick(call: Call[Any], form: Form) -> bool:
    """Whether a job would cost more than it is worth. A dataset's name says nothing of its size."""
    tables = [value for name, value in form if name in call.operation.tables]
    is_sent = bool(tables) and all(isinstance(table, File | JsonTable) for table in tables)
    return _stores_nothing(call) or (is_sent and sum(map(_size, tables)) < _QUICK_BYTES)


def _size(table: str | File) -> int:
    content = table if isinstance(table, str) else table.content
    return content.stat().st_size if isinstance(content, Path) else len(content)


def _headers(call: Call[Any], key: str | None, *, as_job: bool, is_trial: bool) -> dict[str, str]:
    prefer = call.prefer
    if as_job and not is_trial:
        prefer = "respond-async"
    elif key and (is_trial or not call.arguments.get("idempotency_key")):  # nobody will come back for the answer
        prefer = "stop-on-disconnect"
    return {name: value for name, value in (("Idempotency-Key", key), ("Prefer", prefer)) if value}


def _only_rows(form: Form) -> JsonTable | None:
    """`data`, if it is JSON and the other fields are short enough for a query, which is read just as a form is."""
    tables = [value for name, value in form if name == "data"]
    length = sum(len(value) if isinstance(value, str) else _LONGEST_QUERY for name, value in form if name != "data")
    return tables[0] if len(tables) == 1 and isinstance(tables[0], JsonTable) and length < _LONGEST_QUERY else None


def _pause(attempt: int) -> float:
    """It doubles, with some chance in it, so that clients that were refused together do not return together."""
    return min(0.25 * 2.0**attempt, 8) * random.uniform(1, 1.25)


def _retry_after(response: httpx.Response) -> float:
    text: str = response.headers.get("retry-after", "")
    try:
        return int(text) if text.isdecimal() else parsedate_to_datetime(text).timestamp() - time.time()
    except ValueError:
        return 0


def _opened(value: str | File, stack: ExitStack) -> tuple[str | None, Any]:
    if isinstance(value, str):
        return None, value
    content = value.content
    if isinstance(content, Pieces):
        return value.name, PiecesReader(content)
    return value.name, stack.enter_context(content.open("rb")) if isinstance(content, Path) else content


class _WatchedUpload(httpx.SyncByteStream, httpx.AsyncByteStream):
    def __init__(self, body: Any, size: int, show: Show) -> None:
        self._body = body
        self._size = size
        self._show = show

    def __iter__(self) -> Iterator[bytes]:
        sent = 0
        for piece in self._body:
            for start in range(0, len(piece), _WATCHED_BYTES):
                yield (chunk := piece[start : start + _WATCHED_BYTES])
                sent += len(chunk)
                self._show("Uploading", sent / self._size)
        self._show("Computing", None)

    async def __aiter__(self) -> AsyncIterator[bytes]:
        for chunk in self:
            yield chunk
