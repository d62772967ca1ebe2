"""Send a request to a running server, with progress shown on a terminal."""

import json
import os
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

import click
import httpx
from rich.console import Console
from rich.progress import BarColumn, DownloadColumn, Progress, TextColumn, TimeElapsedColumn

from betaline.terminal import printable


def send(
    url: str,
    method: str,
    path: str,
    *,
    fields: Mapping[str, Any] | None = None,
    tables: Mapping[str, Sequence[str]] | None = None,
    query: Mapping[str, Any] | None = None,
    document: bytes | None = None,
    as_job: bool = False,
) -> httpx.Response:
    """A table is a file's path, `-` for standard input, or `dataset:NAME`. A JSON `document` takes a form's place."""
    key = os.environ.get("BETALINE_API_KEY", "").strip()
    if not (key.isascii() and key.isprintable()):
        raise click.ClickException("BETALINE_API_KEY holds a character that no key has.")
    form = {name: value if isinstance(value, str) else json.dumps(value) for name, value in (fields or {}).items()}
    if method == "GET":
        query = {**form, **(query or {})}
        form = {}
    try:
        with ExitStack() as stack:
            headers = {"Authorization": f"Bearer {key}"} if key else {}
            client = httpx.Client(base_url=url, headers=headers, timeout=httpx.Timeout(None, connect=10))
            stack.enter_context(client)
            parts = [(name, _part(source, stack)) for name, sources in (tables or {}).items() for source in sources]
            if not parts:  # httpx makes a form multipart only if it has files
                parts = [(name, (None, form.pop(name))) for name in list(form)]
            headers = {"Prefer": "respond-async"} if as_job else {}
            headers |= {} if document is None else {"Content-Type": "application/json"}
            request = client.build_request(
                method, path, content=document, data=form or None, files=parts or None, params=query, headers=headers
            )
            with _progress(request):
                response = client.send(request)
            if response.status_code == 202:
                response = _follow(client, f"/v1/jobs/{response.json()['id']}")
    except (httpx.TransportError, httpx.InvalidURL) as error:
        raise click.ClickException(f"Cannot reach {url}: {error}. Is `betaline serve` running there?") from error
    if response.is_success:
        return response
    raise click.ClickException(_complaint(response))


def _part(source: str, stack: ExitStack) -> tuple[str | None, str | bytes | IO[bytes]]:
    if source.startswith("dataset:"):
        return None, source.removeprefix("dataset:")
    if source == "-":
        return "stdin", sys.stdin.buffer.read()
    try:
        return Path(source).name, stack.enter_context(Path(source).open("rb"))
    except OSError as error:
        raise click.ClickException(
            f"Cannot read {source}: {error.strerror}. For a stored one, write dataset:NAME."
        ) from error


@contextmanager
def _progress(request: httpx.Request) -> Iterator[None]:
    console = Console(stderr=True)
    columns = TextColumn("{task.description}"), BarColumn(), DownloadColumn(), TimeElapsedColumn()
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress:
        task = progress.add_task("Uploading", total=int(request.headers.get("content-length", 0)) or None)
        assert isinstance(request.stream, httpx.SyncByteStream)
        body: httpx.SyncByteStream = request.stream

        class Watched(httpx.SyncByteStream):
            def __iter__(self) -> Iterator[bytes]:
                for chunk in body:
                    yield chunk
                    progress.advance(task, len(chunk))
                progress.update(task, visible=False)
                progress.add_task("Computing", total=None)

        request.stream = Watched()
        yield


def _follow(client: httpx.Client, job: str) -> httpx.Response:
    """Wait for a job's result. Ctrl-C cancels it."""
    console = Console(stderr=True)
    pause = 0.02
    with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
        task = progress.add_task("Queued", total=1)
        try:
            while (response := client.get(job)).is_success and response.json()["state"] in ("queued", "running"):
                progress.update(
                    task, description=response.json()["state"].title(), completed=response.json()["progress"]
                )
                time.sleep(pause := min(1.5 * pause, 1))
        except KeyboardInterrupt:
            client.delete(job)
            raise
    return client.get(f"{job}/result")


def _complaint(response: httpx.Response) -> str:
    if response.headers.get("content-type") != "application/problem+json":
        return f"The server answered {response.status_code} {response.reason_phrase}."
    problem = response.json()
    if problem["code"] == "unauthorized":
        return "The server needs a valid API key. Put it in BETALINE_API_KEY. [unauthorized]"
    lines = [f"{problem['detail']} [{problem['code']}]"]
    for place in problem["errors"] if len(problem["errors"]) > 1 or problem["code"] == "strict_warnings" else ():
        where = (
            ", ".join(f"{key} {place[key]}" for key in ("row", "column") if place[key] is not None) or place["field"]
        )
        lines.append(f"  {where}: {place['message']}")
    return "\n".join(map(printable, lines))
