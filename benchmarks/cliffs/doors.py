"""The ways in. Each makes a request ready and gives the work to time, or None if it cannot carry that request."""

import inspect
import json
import re
import subprocess
import sys
from functools import partial

import click
import httpx

import betaline
from benchmarks.cliffs.inputs import Table
from betaline.cli import main
from betaline.client.calls import field_text
from betaline.client.routes import Routes

NAMES = ("json", "csv", "arrow", "dataset", "client", "command", "load")


class RefusedError(Exception):
    pass


class Doors:
    def __init__(self, url, seconds):
        self.client = betaline.Client(url, timeout=seconds, retries=1, progress=False)
        self.http = httpx.Client(base_url=url, timeout=seconds, trust_env=False)
        self._seconds = seconds
        self._stored = set()

    def stored(self, table):
        if table.name not in self._stored:
            self.client.put_dataset(table.name, table.arrow)
            self._stored.add(table.name)
        return table.name

    def json(self, route, fields):
        return self._as_json(route, _with_tables(fields, lambda table: table.records))

    def dataset(self, route, fields):
        return self._as_json(route, _with_tables(fields, self.stored)) if route.takes_tables else None

    def csv(self, route, fields):
        return self._as_form(route, _with_tables(fields, lambda table: table.csv), fields)

    def arrow(self, route, fields):
        return self._as_form(route, _with_tables(fields, lambda table: table.arrow), fields)

    def _as_json(self, route, fields):
        path, query, rest = _addressed(route, fields)
        if route.method in ("GET", "DELETE"):
            return partial(self._send, route.method, path, query | _texts(rest))
        headers = {"Content-Type": "application/json"}
        return partial(self._send, route.method, path, query, content=json.dumps(rest).encode(), headers=headers)

    def _as_form(self, route, paths, fields):
        if not route.takes_tables:
            return None
        path, query, rest = _addressed(route, paths)
        tables = [name for name, value in fields.items() if isinstance(value, Table)]
        files = {name: (file.name, file.read_bytes()) for name in tables if (file := rest.pop(name))}
        return partial(self._send, route.method, path, query, data=_texts(rest), files=files)

    def _send(self, method, path, query, **body):
        response = self.http.request(method, path, params=query, **body)
        if not response.is_success:
            problem = response.json()
            raise RefusedError(problem.get("detail") or problem.get("error"))
        if response.status_code == httpx.codes.ACCEPTED:
            self.client.wait(response.json()["id"])

    def through_client(self, route, fields):
        """The method is the one whose source names the route."""
        sign = "return prediction" if route.name == "predict_rows" else rf"operations\.{route.name.upper()}\b"
        methods = [
            name for name, each in vars(Routes).items() if callable(each) and re.search(sign, inspect.getsource(each))
        ]
        if not methods or "format" in fields:
            return None
        renamed = {"number": "part"} | ({"id": "job"} if "id" in route.in_path else {})
        arguments = {renamed.get(name, name): value for name, value in fields.items()}
        if route.schema is None and route.method == "POST":
            arguments = {"document": arguments}
        return partial(getattr(self.client, methods[0]), **_with_tables(arguments, lambda table: table.frame))

    def load(self, route, fields):
        if route.name != "predict_rows" or "format" in fields:
            return None
        arguments = _with_tables(fields, lambda table: table.records if len(table.frame) == 1 else table.frame)
        return partial(betaline.load(self.client.export_model(arguments.pop("ref"))).predict, **arguments)

    def command(self, route, fields):
        """The command is the one that takes its options from the route's schema."""
        words, command = next(_commands(main, route.schema), (None, None))
        if command is None or {"format", "output", "number"} & fields.keys():
            return None
        rest = _with_tables(fields, lambda table: str(table.csv))
        rest |= dict(zip(("champion", "challenger"), rest.pop("models", ()), strict=False))
        words += [
            rest.pop(each.name) for each in command.params if isinstance(each, click.Argument) and each.name in rest
        ]
        for name, value in rest.items():
            flag = name.replace("_", "-")
            words.append(
                f"--{'no-' * (not value)}{flag}" if isinstance(value, bool) else f"--{flag}={field_text(name, value)}"
            )

        def run():
            line = [sys.executable, "-m", "betaline", *words, "--url", self.client.url]
            if (ended := subprocess.run(line, capture_output=True, text=True, timeout=self._seconds)).returncode:
                raise RefusedError(ended.stderr[-200:])

        return run

    def work(self, door, route, fields):
        return getattr(self, "through_client" if door == "client" else door)(route, fields)


def _commands(group, schema):
    for name, command in group.commands.items():
        if isinstance(command, click.Group):
            yield from (([name, *words], found) for words, found in _commands(command, schema))
        elif getattr(command, "schema", "").endswith(f":{schema}"):
            yield [name], command


def _with_tables(fields, form_of):
    return {name: form_of(value) if isinstance(value, Table) else value for name, value in fields.items()}


def _texts(fields):
    return {name: field_text(name, value) for name, value in fields.items()}


def _addressed(route, fields):
    """The path, the query that chooses a format, and the other fields."""
    rest = {name: value for name, value in fields.items() if name not in route.in_path}
    query = {"format": rest.pop("format")} if "format" in rest else {}
    return route.path.format(**fields), query, rest
