from contextlib import ExitStack

import pytest
from fastapi.testclient import TestClient
from hypothesis import settings

from betaline.api.app import create_app
from betaline.settings import Settings
from tests.support import Api, mixed_data, running_server

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=100)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def api(tmp_path_factory):
    with TestClient(create_app(Settings(store=str(tmp_path_factory.mktemp("store")))), "http://localhost") as client:
        yield Api(client)


@pytest.fixture
def start(tmp_path):
    """Starts an application on this test's own store; a second call is a restart."""
    with ExitStack() as stack:

        def started(**overrides):
            app = create_app(Settings(store=str(tmp_path / "store"), **overrides))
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
