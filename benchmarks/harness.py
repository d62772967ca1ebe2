"""Timing, a real server, and the table's rows. Memory is read from /proc, so it needs Linux."""

import http.client
import json
import re
import socket
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlencode

import numpy as np
import pyarrow as pa

ARROW = "application/vnd.apache.arrow.stream"
MIB = 2**20


def best_time(work, repeats=3):
    """The shortest of several runs, and the last result."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - started)
    return min(times), result


def report(work, ours, against="", ratio=""):
    print(f"| {work} | {ours} | {against} | {ratio} |", flush=True)


def compare(work, seconds, peer, peer_seconds):
    report(work, f"{seconds:.3f} s", f"{peer}: {peer_seconds:.3f} s", f"{peer_seconds / seconds:.2f}× as fast")


def compare_memory(work, used, what, size):
    report(work, f"{used / MIB:.0f} MiB", f"{what}: {size / MIB:.0f} MiB", f"{used / size:.2f}× the size")


def arrow_bytes(columns):
    table, sink = pa.table(columns), pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return sink.getvalue()


def named(x):
    return {f"x{at}": np.ascontiguousarray(x[:, at]) for at in range(x.shape[1])}


def correlated_columns(rows, width, seed=0):
    """Columns that share a factor and span four orders of magnitude; and a signal of about unit size."""
    random = np.random.default_rng(seed)
    x = random.standard_normal((rows, width))
    x += random.standard_normal((rows, 1))
    signal = x @ (random.standard_normal(width) / np.sqrt(width))
    x += random.normal(0, 2, width)
    x *= np.geomspace(0.01, 100, width)
    return x, signal / signal.std(), random


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@dataclass
class Server:
    process: subprocess.Popen
    port: int
    start_seconds: float = 0.0
    idle_bytes: int = 0

    def exchange(self, method, path, content=None, /, content_type=ARROW, **query):
        """The response, whatever its status, and its body."""
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=3600)) as connection:
            target = f"{path}?{urlencode(query)}".rstrip("?")
            connection.request(method, target, content, {"content-type": content_type})
            response = connection.getresponse()
            return response, response.read()

    def request(self, /, *arguments, **query):
        """The body and headers of a response that succeeded."""
        response, content = self.exchange(*arguments, **query)
        assert response.status < 300, content
        return content, response.headers

    def fit(self, body, **fields):
        """The model, and the seconds that the server spent from the design matrix to the inference."""
        content, headers = self.request(
            "POST", "/v1/models", body, **{"name": "m", "target": "y", "keep_data": "false", **fields}
        )
        return json.loads(content), float(re.search(r"fit;dur=([0-9.]+)", headers["server-timing"])[1]) / 1000

    def memory(self, field="VmHWM"):
        return int(re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{self.process.pid}/status").read_text())[1]) * 1024

    @property
    def added_memory(self):
        return self.memory() - self.idle_bytes


@contextmanager
def listening(command, port, ready_path, **options):
    started = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **options)
    try:
        server = Server(process, port)
        while not server.start_seconds:
            assert process.poll() is None and time.perf_counter() < started + 120, f"{command} did not start"
            try:
                server.request("GET", ready_path)
                server.start_seconds, server.idle_bytes = time.perf_counter() - started, server.memory("VmRSS")
            except (OSError, AssertionError):
                time.sleep(0.02)
        yield server
    finally:
        process.terminate()
        process.wait()


@contextmanager
def serving(prefix=(), store=None, **options):
    with TemporaryDirectory() as scratch:
        port = free_port()
        command = [*prefix, sys.executable, "-m", "betaline", "serve", "--port", str(port), "--store", store or scratch]
        with listening(command, port, "/readyz", **options) as server:
            yield server


def estimates(model):
    return np.array([row["estimate"] for row in model["coefficients"]])
