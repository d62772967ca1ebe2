import pytest

import betaline


@pytest.fixture
def client(server):
    with betaline.Client(str(server.client.base_url)) as client:
        yield client
