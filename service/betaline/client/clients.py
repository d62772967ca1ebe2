"""The two clients. They differ only in how they carry out the steps of an exchange."""

import os
import ssl
import time
from collections.abc import Callable, Coroutine, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, Generic, Literal, Self, TypeAlias, TypeVar

import httpx

from betaline import __version__
from betaline.client.calls import Call
from betaline.client.exchange import Exchange, Form, Steps, document_of, download_of, unreachable
from betaline.client.generated.replies import JobReply
from betaline.client.problems import CallSite
from betaline.client.proxies import direct_mounts
from betaline.client.results import Download
from betaline.client.routes import Routes

Http = TypeVar("Http", httpx.Client, httpx.AsyncClient)
Outcome = TypeVar("Outcome")
Format: TypeAlias = Literal["json", "csv", "arrow", "parquet", "xlsx", "text", "html"]
Plan: TypeAlias = Callable[[Call[Any], Form, CallSite], Steps[Any]]

USUAL_URL = "http://127.0.0.1:8000"
_CONNECT_SECONDS = 10


class View(Routes, Generic[Outcome]):
    """A client's routes, each of which gives an `Outcome` in place of its usual result."""

    def __init__(self, call: Callable[[Call[Any], CallSite], Outcome]) -> None:
        self._call = call


class _BaseClient(Routes, Generic[Http]):
    _http_class: type[Http]

    def __init__(
        self,
        url: str | None = None,
        key: str | None = None,
        *,
        timeout: float | None = 600,
        retries: int = 5,
        jobs: bool = True,
        progress: bool = True,
        **http_options: Any,
    ) -> None:
        """`url` and `key` default to BETALINE_URL and BETALINE_API_KEY.

        `timeout` is the seconds for which the server may be silent, and `retries` how often a request may be sent
        again. Long work runs as a job unless `jobs` is false. `http_options`, such as `verify`, go to httpx.
        """
        url = (os.environ.get("BETALINE_URL") or USUAL_URL) if url is None else url
        headers = httpx.Headers({"User-Agent": f"betaline/{__version__}", **_authorization(key)})
        headers.update(http_options.pop("headers", None))
        try:
            self.url = str(httpx.URL(url).copy_with(userinfo=b"")).rstrip("/")
        except httpx.InvalidURL as error:
            raise unreachable(url, error) from error
        if http_options.get("proxy") is None:
            http_options["mounts"] = {**direct_mounts(httpx.URL(url).host), **(http_options.get("mounts") or {})}
        if httpx.URL(url).scheme == "http" and not ({"verify", "cert", "follow_redirects"} & http_options.keys()):
            # httpx would read every trusted certificate at once. This context trusts none, and is never used.
            http_options["verify"] = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        limits = httpx.Timeout(timeout, connect=_CONNECT_SECONDS)
        self._http: Http = self._http_class(base_url=url, headers=headers, timeout=limits, **http_options)
        self._exchange = Exchange(self._http, self.url, max(retries, 0), jobs, progress)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.url!r})"

    def _carry_out(self, plan: Plan, call: Call[Any], site: CallSite) -> Any:
        raise NotImplementedError

    def _call(self, call: Call[Any], site: CallSite) -> Any:
        return self._carry_out(self._result, call, site)

    def _result(self, call: Call[Any], form: Form, site: CallSite) -> Steps[Any]:
        if call.operation.reply is Download:
            return (yield from self._download(None, call, form, site))
        document = yield from self._exchange.document(call, form)
        site.warn(document.get("warnings", ()))
        return call.operation.reply(document)

    def _download(self, chosen: Format | None, call: Call[Any], form: Form, site: CallSite) -> Steps[Download]:
        own = call.format if call.operation.reply is Download else chosen
        download = download_of((yield from self._exchange.answer(replace(call, format=own), form)))
        codes = filter(None, download.headers.get("betaline-warnings", "").split(","))
        site.warn({"code": code, "message": "The answer as JSON, or as a page, explains it."} for code in codes)
        return download

    def _job(self, call: Call[Any], form: Form, _: CallSite) -> Steps[JobReply]:
        return JobReply(document_of((yield from self._exchange.submit(call, form))))


def _authorization(key: str | None) -> Mapping[str, str]:
    source = "BETALINE_API_KEY" if key is None else "`key`"
    key = (os.environ.get("BETALINE_API_KEY", "") if key is None else key).strip()
    if not (key.isascii() and key.isprintable()):  # httpx's own complaint would quote it
        raise ValueError(f"{source} holds a character that no key has.")
    return {"Authorization": f"Bearer {key}"} if key else {}


class Client(_BaseClient[httpx.Client]):
    """A Betaline server, with a method for each route. Threads may share one."""

    _http_class = httpx.Client

    @property
    def submit(self) -> View[JobReply]:
        """Start a job without waiting for it, as in `client.submit.fit(...)`."""
        return View(partial(self._carry_out, self._job))

    def download(self, format: Format | None = None) -> View[Download]:
        """Have an answer as the server writes it, as in `client.download("html").betas(...)`."""
        return View(partial(self._carry_out, partial(self._download, format)))

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _carry_out(self, plan: Plan, call: Call[Any], site: CallSite) -> Any:
        steps = plan(call, call.form(copy=False), site)
        resume = partial(steps.send, None)
        while True:
            try:
                step = resume()
            except StopIteration as end:
                return end.value
            try:
                resume = partial(steps.send, self._take(step))
            except BaseException as error:
                resume = partial(steps.throw, error)

    def _take(self, step: httpx.Request | float) -> httpx.Response | None:
        if isinstance(step, httpx.Request):
            return self._http.send(step, follow_redirects=False)
        time.sleep(step)
        return None


class AsyncClient(_BaseClient[httpx.AsyncClient]):
    """`Client` for asyncio: the same methods, each of which is awaited."""

    _http_class = httpx.AsyncClient

    @property
    def submit(self) -> View[Coroutine[Any, Any, JobReply]]:
        """Start a job without waiting for it to end, as in `await client.submit.fit(...)`."""
        return View(partial(self._carry_out, self._job))

    def download(self, format: Format | None = None) -> View[Coroutine[Any, Any, Download]]:
        """Have an answer as the server writes it, as in `await client.download("html").betas(...)`."""
        return View(partial(self._carry_out, partial(self._download, format)))

    async def close(self) -> None:
        await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    def _carry_out(self, plan: Plan, call: Call[Any], site: CallSite) -> Coroutine[Any, Any, Any]:
        """Tables are encoded now, since the caller may change them before it awaits the answer."""
        return self._take_all(plan(call, call.form(), site))

    async def _take_all(self, steps: Steps[Any]) -> Any:
        resume = partial(steps.send, None)
        while True:
            try:
                step = resume()
            except StopIteration as end:
                return end.value
            try:
                resume = partial(steps.send, await self._take(step))
            except BaseException as error:
                resume = partial(steps.throw, error)

    async def _take(self, step: httpx.Request | float) -> httpx.Response | None:
        if isinstance(step, httpx.Request):
            return await self._http.send(step, follow_redirects=False)
        import asyncio  # which a command need not wait for

        await asyncio.sleep(step)
        return None
