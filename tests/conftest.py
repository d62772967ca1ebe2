import compileall
import gc
import os
from contextlib import ExitStack
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pytest
from fastapi.testclient import TestClient
from hypothesis import settings

from betaline.api.app import create_app
from betaline.settings import Settings
from tests import servers
from tests.databases import database  # noqa: F401 (a fixture)
from tests.scheduling import Scheduling
from tests.support import ROOT, Api, mixed_data, running_server

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=100)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--servers", action="store_true", help="also run the tests that need other programs; skip none")


def pytest_configure():
    """Workers and servers inherit this. The threads of BLAS would only spin, on cores that other workers need."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def pytest_xdist_make_scheduler(config, log):
    return Scheduling(config, log)


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """What is imported and collected lives to the end, so the garbage collector need never look at it."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


def pytest_sessionstart():
    """Where Python is told to write no bytecode, every server and command that a test starts would compile anew."""
    compileall.compile_dir(ROOT / "service", quiet=2)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("servers"):
        report.outcome = "failed"
    return report


def pytest_collection_modifyitems(config, items):
    if not config.getoption("servers"):
        for item in items:
            if item.get_closest_marker("servers"):
                item.add_marker(pytest.mark.skip(reason="needs other programs: `make test SERVERS=1`, see .ci/run"))


@pytest.fixture(scope="session")
def postgres():
    with TemporaryDirectory() as folder, servers.Postgres(folder) as server:
        yield server


@pytest.fixture(scope="session")
def s3():
    with TemporaryDirectory() as folder, servers.S3(folder) as server, pytest.MonkeyPatch.context() as patch:
        for name, value in server.environment.items():
            patch.setenv(name, value)
        yield server


@pytest.fixture(scope="session")
def api(tmp_path_factory):
    with TestClient(create_app(Settings(store=str(tmp_path_factory.mktemp("store")))), "http://localhost") as client:
        yield Api(client)


@pytest.fixture
def place(tmp_path):
    """The settings that locate this test's own store."""
    return {"store": str(tmp_path / "store")}


@pytest.fixture
def start(place):
    """Starts an application on this test's own store; a second call is a restart, or a replica."""
    with ExitStack() as stack:

        def started(**overrides):
            app = create_app(Settings(**place | overrides))
            return Api(stack.enter_context(TestClient(app, "http://localhost")))

        yield started


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """A real server with two workers."""
    with running_server(tmp_path_factory.mktemp("served"), "--workers", "2") as served:
        yield served


@pytest.fixture
def data():
    return mixed_data()


@pytest.fixture
def series():
    """An autoregression of order 2, driven by `x`."""
    x, y = np.random.default_rng(0).normal(size=(2, 200))
    for at in range(2, 200):
        y[at] += 0.6 * y[at - 1] - 0.2 * y[at - 2] + 0.3 * x[at]
    return pd.DataFrame({"x": x, "y": y})
