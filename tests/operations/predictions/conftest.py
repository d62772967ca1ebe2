import pytest


@pytest.fixture
def quiet_registry(api, monkeypatch):
    """Upkeep in the background can change the registry or hold it for a moment, which sends a request to its route."""
    monkeypatch.setattr(api.store.database, "change_count", lambda: -1)
