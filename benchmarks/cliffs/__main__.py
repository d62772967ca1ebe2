"""Find requests that cost far more than their plain neighbours: `python -m benchmarks.cliffs --help`."""

import re
import secrets
import subprocess
import time
import warnings
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from resource import RUSAGE_CHILDREN, getrusage
from tempfile import TemporaryDirectory

import click
import httpx

import betaline
from benchmarks.cliffs.doors import NAMES, Doors, RefusedError
from benchmarks.cliffs.inputs import COMPANIONS, SHAPES, Inputs, Table
from benchmarks.cliffs.routes import MODELS, RECORDED, SCRATCH, routes_of
from benchmarks.harness import serving

_ENOUGH_SECONDS = 0.2
_MOST_RUNS = 8
_FAILURES = (RefusedError, betaline.ServiceError, TypeError)


@dataclass(frozen=True)
class Cost:
    request: str
    seconds: float
    against: str
    plain_seconds: float

    @property
    def ratio(self):
        return self.seconds / self.plain_seconds


def processor_clock(server):
    """The CPU seconds of the server, this process and its commands together, which other load hardly changes."""
    server_clock = (~server.process.pid << 3) | 2  # what Linux's clock_getcpuclockid gives
    return lambda: time.clock_gettime(server_clock) + time.process_time() + sum(getrusage(RUSAGE_CHILDREN)[:2])


class Search:
    """On inputs of one shape. It adds to `costs`, and gives in `untimed` the reason for all that it leaves out."""

    def __init__(self, doors, clock, inputs, costs, untimed):
        self._doors, self._clock, self._inputs = doors, clock, inputs
        self._costs, self._untimed = costs, untimed
        for family in MODELS:
            self._job = doors.client.submit.fit(
                family, family, inputs.tables["training"].arrow, formula=inputs.formula(family)
            ).id
            doors.client.wait(self._job)
        doors.stored(inputs.tables["training"])
        doors.stored(inputs.tables["data"])
        doors.client.import_model(doors.client.export_model(MODELS[0]), name=RECORDED)
        doors.client.set_recording(RECORDED)
        doors.client.predict(RECORDED, inputs.tables["data"].arrow, id="id")

    def _restore(self):
        """Put back what a request may have changed or deleted."""
        client, rows = self._doors.client, self._inputs.tables["training"]
        for delete in (lambda: client.delete_model(SCRATCH, all=True), lambda: client.delete_dataset(SCRATCH)):
            with suppress(betaline.ServiceError):
                delete()
        client.put_dataset(SCRATCH, rows.arrow, part=1)
        client.fit(SCRATCH, MODELS[0], rows.name, formula=self._inputs.formula(MODELS[0]))

    def _seconds(self, door, route, fields):
        """The least of two runs or more, as the first may load code. None if the door cannot carry the request."""
        if (work := self._doors.work(door, route, fields)) is None:
            return None
        times = []
        while len(times) < 2 or (sum(times) < _ENOUGH_SECONDS and len(times) < _MOST_RUNS and route.method != "DELETE"):
            if route.method == "DELETE":
                self._restore()
                if "alias" in fields:
                    self._doors.client.set_alias(SCRATCH, fields["alias"], self._doors.client.model(SCRATCH).version)
            started = self._clock()
            with suppress(httpx.ReadTimeout, subprocess.TimeoutExpired):  # what it has cost by then is a lower bound
                work()
            times.append(self._clock() - started)
            if times[0] > 3:
                break
        return min(times)

    def time(self, route, door_names, option_pattern):
        if route.method != "GET":
            self._restore()
        plains = route.plain_requests(self._inputs, self._job)
        if "version" in route.fields:
            plains[0]["version"] = self._doors.client.model(SCRATCH).version
        usual = {}
        for door in door_names:
            try:
                if (seconds := self._seconds(door, route, plains[0])) is None:
                    continue
            except _FAILURES as error:
                self._untimed[f"{route.name}, by {door}"] = str(error)
                continue
            usual[door] = seconds
            known = {0: seconds}
            for name, values in route.options(self._inputs).items():
                if re.search(option_pattern, name):
                    for value in values:
                        self._time_option(route, door, plains, known, name, value)
                    if not values:
                        self._untimed[f"{route.name}, {name}"] = "It needs a sample in benchmarks/cliffs/inputs.py."
        for door, seconds in usual.items():
            best = min(usual, key=usual.get)
            self._add(Cost(f"{route.name} | plain | {door} | {self._inputs.shape}", seconds, best, usual[best]))

    def _time_option(self, route, door, plains, known, name, value):
        """On the first of the plain requests that accepts it. `known` holds their times."""
        option = f"{name}={value.name if isinstance(value, Table) else value}"
        refusals = []
        if plains[0].get("ref") == SCRATCH:  # a refit would keep the last option
            self._restore()
        for at, plain in enumerate(plains[:1] if name == "family" else plains):
            change = {name: value} | COMPANIONS.get(option, COMPANIONS.get(name, {}))
            if name == "family":
                change["formula"] = self._inputs.formula(value)
            elif name == "term":
                change = {"formula": self._inputs.formula(plain["family"], value).replace(" + 0 |", " |")}
            try:
                if (seconds := self._seconds(door, route, plain | change)) is None:
                    return
                known[at] = known.get(at) or self._seconds(door, route, plain)
            except _FAILURES as error:
                refusals.append(str(error))
                continue
            against = f"plain {plain.get('family') or plain.get('ref') or 'rolling' * ('step' in plain)}".strip()
            self._add(Cost(f"{route.name} | {option} | {door} | {self._inputs.shape}", seconds, against, known[at]))
            return
        self._untimed[f"{route.name}, {option}"] = refusals[0]

    def _add(self, cost):
        self._costs.append(cost)
        click.echo(f"{cost.ratio:6.1f}× {1000 * cost.seconds:9.2f} ms  {cost.request}", err=True)


@click.command()
@click.option("--route", "route_pattern", default="", help="A regular expression for routes' ids and paths.")
@click.option("--option", "option_pattern", default="", help="The same for options. '^$' leaves only plain requests.")
@click.option("--door", "door_names", multiple=True, default=NAMES, type=click.Choice(NAMES), help="Default: all.")
@click.option("--shape", "shapes", multiple=True, default=list(SHAPES), type=click.Choice(SHAPES), help="Default: all.")
@click.option("--seed", type=int, help="Default: a fresh one.")
@click.option("--wall", is_flag=True, help="Measure elapsed time, in place of CPU time.")
@click.option("--patience", default=60, show_default=True, help="The seconds to wait for one answer.")
@click.option("--top", default=100, show_default=True, help="How many costs to print.")
def main(route_pattern, option_pattern, door_names, shapes, seed, wall, patience, top):
    """Time every route with each of its options, through each door, and print the worst first.

    An option is set against the plain request through the same door, and a plain request against the quickest door.
    """
    seed = secrets.randbelow(2**32) if seed is None else seed
    costs, untimed = [], {}
    warnings.simplefilter("ignore", betaline.ServiceWarning)
    with suppress(KeyboardInterrupt):
        for shape in shapes:
            with serving() as server, TemporaryDirectory() as folder:
                doors = Doors(f"http://127.0.0.1:{server.port}", patience)
                clock = time.perf_counter if wall else processor_clock(server)
                search = Search(doors, clock, Inputs(shape, seed, Path(folder)), costs, untimed)
                for route in routes_of(doors.http.get("/openapi.json").json()):
                    suits = shape != "row" or route.path.endswith(("/predict", "/infer"))
                    if suits and any(re.search(route_pattern, name) for name in (route.name, route.path)):
                        search.time(route, door_names, option_pattern)
    click.echo(f"Seed {seed}; {len(costs)} requests, in {'elapsed' if wall else 'CPU'} time.\n")
    click.echo("| Ratio | Route | Option | Door | Shape | Time | Against |\n|---|---|---|---|---|---|---|")
    for cost in sorted(costs, key=lambda cost: -cost.ratio)[:top]:
        against = f"{cost.against}: {1000 * cost.plain_seconds:.2f} ms"
        click.echo(f"| {cost.ratio:.1f}× | {cost.request} | {1000 * cost.seconds:.2f} ms | {against} |")
    click.echo("\nNot timed:" if untimed else "")
    for request, reason in untimed.items():
        click.echo(f"- {request}: {' '.join(reason.split())}")


main()
