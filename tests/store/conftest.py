import pytest


@pytest.fixture(params=["sqlite", pytest.param("postgres-s3", marks=pytest.mark.servers)])
def place(request, place):
    """Every test here runs on both kinds of store."""
    if request.param == "sqlite":
        return place
    postgres, s3 = map(request.getfixturevalue, ("postgres", "s3"))
    return {"database_url": postgres.new_database(), "store": s3.new_location()}
