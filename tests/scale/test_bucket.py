"""A bucket that is frozen, flaky or slow. SeaweedFS is behind a relay that misbehaves on request."""

import random
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from betaline.errors import UnavailableError
from betaline.store.bucket import Bucket
from tests.relay import Relay
from tests.support import LINE, assert_same_fit, eventually, mixed_data, problem_of, running_server

pytestmark = pytest.mark.servers
FIT = {"name": "m", "family": "ols", "formula": "y ~ x", "data": LINE}


@pytest.fixture
def relay(s3, monkeypatch):
    with Relay(s3.port) as relay:
        monkeypatch.setenv("AWS_ENDPOINT_URL", relay.url)
        yield relay


@pytest.fixture
def place(postgres, s3):
    return {"database_url": postgres.new_database(), "store": s3.new_location()}


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setenv("BETALINE_BUCKET_TIMEOUT_SECONDS", "2")


def write(bucket, key, content):
    with bucket.writing(key) as path:
        path.write_bytes(content)


def read(bucket, key):
    with bucket.open(key) as file:
        return file.read()


def test_a_frozen_bucket_is_down_until_it_thaws(s3, place):
    with running_server(place["store"], BETALINE_DATABASE_URL=place["database_url"]) as api:
        api.fit_line("cold")
        api.served_by(api.fit_line("m")["name"])
        with s3.frozen():
            with ThreadPoolExecutor(60) as pool:  # more callers than the server has threads
                refusals = [pool.submit(api.send, "/v1/models/cold/predict", data=LINE) for _ in range(50)]
                refusals += [pool.submit(api.send, "/v1/models", **FIT) for _ in range(9)]
                refusals.append(pool.submit(api.client.get, "/readyz"))
                assert api.served_by("m") == "m@1"
            assert {problem_of(each.result(), 503)["code"] for each in refusals} == {"store_unavailable"}
            assert "BETALINE_BUCKET_TIMEOUT_SECONDS" in api.refused("/v1/models", 503, **FIT)["detail"]
            assert len(api.ok("/v1/models/m/predict", data={"x": [1] * 20_000})["predictions"]) == 20_000
            assert len(api.get("/v1/models")["items"]) == 2
        eventually(lambda: api.client.get("/readyz").is_success)
        assert (api.served_by("cold"), api.fit_line("m")["version"]) == ("cold@1", 2)


def test_once_it_is_down_only_probes_are_sent(relay, s3, impatient):
    bucket = Bucket(s3.new_location())

    def hang_from_the_first_part(method, path):
        if "partNumber" in path:
            relay.fault = relay.hang
            relay.hang()

    relay.fault = hang_from_the_first_part
    with pytest.raises(UnavailableError, match="The bucket is down"):
        write(bucket, "large", bytes(6 * 2**20))
    for _ in range(20):
        with pytest.raises(UnavailableError, match="The bucket is down"):
            bucket.exists("other")
    assert not [path for _, path in relay.seen if "other" in path]
    relay.thawed.set()
    eventually(lambda: bucket.delete("other") or any("other" in path or "delete" in path for _, path in relay.seen))
    assert not bucket.exists("other")


@pytest.mark.parametrize("fault", [500, 503, "reset"])
def test_brief_failures_are_retried(relay, start, data, fault):
    api, attempts = start(), Counter()

    def fail_at_first(method, path):
        attempts[method] += not path.endswith("/probe")
        return fault if attempts[method] <= 5 and not path.endswith("/probe") else None

    relay.fault = fail_at_first
    assert api.fit("ols", "amount ~ a", api.upload(data))["converged"]
    assert min(attempts[method] for method in ("PUT", "HEAD", "GET")) > 5


def test_a_download_that_is_cut_or_stalls_is_tried_again(relay, s3, impatient):
    bucket, content = Bucket(s3.new_location()), random.randbytes(200_000)
    write(bucket, "file", content)
    faults = [relay.hang, lambda: "cut"]
    relay.fault = lambda method, _: faults.pop(0)() if method == "GET" and faults else None
    assert (read(bucket, "file") == content, faults) == (True, [])


def test_slow_transfers_outlast_every_deadline(relay, s3, impatient):
    bucket, content = Bucket(s3.new_location()), random.randbytes(2**20)
    write(bucket, "down", content)
    relay.bytes_per_second = len(content) / 7
    with ThreadPoolExecutor(1) as pool:
        upload = pool.submit(write, bucket, "up", content)
        assert read(bucket, "down") == content
        upload.result()
    relay.bytes_per_second = float("inf")
    assert read(bucket, "up") == content
    assert [method for method, path in relay.seen if path.endswith("/up")].count("PUT") == 1


def test_parts_grow_so_that_a_file_of_any_size_fits(relay, s3, monkeypatch):
    monkeypatch.setattr("betaline.store.bucket._MOST_PARTS", 2)
    bucket, content = Bucket(s3.new_location()), random.randbytes(11 * 2**20 + 1)
    write(bucket, "file", content)
    assert sum("partNumber" in path for _, path in relay.seen) == 2
    assert read(bucket, "file") == content


def test_the_endpoint_for_s3_outranks_the_general_one(relay, s3, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL_S3", relay.url)
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"https://127.0.0.1:{s3.port}")
    write(Bucket(s3.new_location()), "file", b"content")
    assert [method for method, path in relay.seen if path.endswith("/file")] == ["PUT"]


@pytest.mark.parametrize("endpoint", ["", "127.0.0.1"])
def test_an_endpoint_that_is_no_url_is_named(s3, monkeypatch, endpoint):
    monkeypatch.setenv("AWS_ENDPOINT_URL_S3", endpoint)
    with pytest.raises(UnavailableError, match="AWS_ENDPOINT_URL_S3 must start with http"):
        Bucket(s3.new_location())


@pytest.mark.parametrize("streams", [False, True])
def test_an_outage_in_the_middle_of_a_file_is_not_taken_for_damage(relay, start, streams):
    api = start(stream_from_bytes=0 if streams else 2**30)
    fit = {"name": "m", "family": "ols", "formula": "amount ~ a + b", "data": api.upload(mixed_data(20_000))}
    for spared in range(3):
        reads = iter(range(spared))
        relay.fault = lambda method, _, reads=reads: 400 if method == "GET" and next(reads, None) is None else None
        assert api.refused("/v1/models", 503, **fit)["code"] == "store_unavailable"


@pytest.mark.parametrize("streams", [False, True])
def test_a_fit_ends_on_the_dataset_that_it_began_with(relay, start, streams):
    api, reading = start(stream_from_bytes=0 if streams else 2**30), threading.Event()
    name = api.upload_in_parts(mixed_data(900), 300)
    fit = {"name": "m", "family": "logistic", "formula": "event ~ a + g", "data": name}
    expected = api.ok("/v1/models", keep_data=False, **fit)

    def hold_reads(method, path):
        if method == "GET" and "/datasets/" in path:
            reading.set()
            relay.hang()

    relay.fault = hold_reads
    accepted = api.start_job("/v1/models", **fit)
    assert reading.wait(60)
    api.upload(mixed_data(seed=1), name=name)
    api.store.remove_retired(3600)
    relay.thawed.set()
    assert api.finished(accepted)["error"] is None
    assert_same_fit(api.get("/v1/models/m@2"), expected)
    api.store.remove_retired(-60)
    assert len(api.get("/v1/models/m@2/residuals")["residuals"]) == 900
