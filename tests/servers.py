"""PostgreSQL, an S3 server and a Dask cluster, on loopback and with dummy credentials. Tests may stop them."""

import os
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

import httpx
import psutil
import psycopg
from distributed import Client
from obstore.exceptions import BaseError
from obstore.store import S3Store

from tests.support import eventually, free_port


def program(name, *folders):
    found = shutil.which(name, path=os.pathsep.join([os.environ["PATH"], *map(str, folders)]))
    assert found, f"{name} is not on PATH. See how .ci/run installs it."
    return found


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Server:
    """A subclass gives its `command`, and says when it `answers`."""

    stop_signal, user = signal.SIGKILL, None

    def __init__(self, folder):
        self.folder, self.port, self.process, self.environment = Path(folder), free_port(), None, {}

    def start(self):
        with (self.folder / f"{self.port}.log").open("ab") as log:
            self.process = subprocess.Popen(
                self.command(),
                cwd=self.folder,
                env=os.environ | self.environment,
                user=self.user,
                stdout=log,
                stderr=log,
            )
        eventually(lambda: self.process.poll() is not None or self.answers())
        assert self.process.poll() is None, Path(log.name).read_text()[-2000:]
        return self

    def answers(self):
        return is_listening(self.port)

    def stop(self):
        self.process.send_signal(self.stop_signal)
        self.process.wait(60)

    @contextmanager
    def frozen(self):
        """It keeps its connections, and answers on none."""
        parent = psutil.Process(self.process.pid)
        parent.suspend()
        family = [*parent.children(recursive=True), parent]
        try:
            for member in family:
                with suppress(psutil.NoSuchProcess):
                    member.suspend()
            yield
        finally:
            for member in family:
                with suppress(psutil.NoSuchProcess):
                    member.resume()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()


class Postgres(Server):
    stop_signal = signal.SIGINT

    def __init__(self, folder):
        super().__init__(folder)
        self.binaries = Path(program("initdb", *Path("/usr/lib/postgresql").glob("*/bin"))).parent
        if os.geteuid() == 0:  # which PostgreSQL refuses
            self.user = "postgres"
            shutil.chown(folder, self.user)
        command = [
            self.binaries / "initdb",
            "--no-sync",
            "--auth=trust",
            "--username=tester",
            "--encoding=UTF8",
            "data",
        ]
        subprocess.run(command, cwd=folder, user=self.user, check=True, capture_output=True)

    def command(self):
        return [self.binaries / "postgres", "-D", "data", "-h", "127.0.0.1", "-p", str(self.port), "-k", "", "-F"]

    def url(self, database):
        return f"postgresql://tester@127.0.0.1:{self.port}/{database}"

    def answers(self):
        with suppress(psycopg.OperationalError), psycopg.connect(self.url("postgres")):
            return True
        return False

    def new_database(self, options=""):
        name = f"d{uuid4().hex}"
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} {options}")
        return self.url(name)


class PgBouncer(Server):
    def __init__(self, postgres):
        super().__init__(postgres.folder)
        self.user = postgres.user
        (self.folder / f"{self.port}.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={postgres.port} user=tester\n[pgbouncer]\nlisten_addr = 127.0.0.1\n"
            f"listen_port = {self.port}\nunix_socket_dir =\nauth_type = any\npool_mode = transaction\n"
        )

    def command(self):
        return [program("pgbouncer", "/usr/sbin"), f"{self.port}.ini"]


class S3(Server):
    """SeaweedFS."""

    def __init__(self, folder):
        super().__init__(folder)
        parts = [f"{part}.port{kind}" for part in ("master", "volume", "filer") for kind in ("", ".grpc")]
        self.ports = {name: free_port() for name in [*parts, "s3.port.grpc"]} | {"s3.port": self.port}
        self.environment = {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self.port}",
            "AWS_ACCESS_KEY_ID": "betaline",
            "AWS_SECRET_ACCESS_KEY": "dummy",
            "AWS_REGION": "us-east-1",
        }

    def command(self):
        options = "-dir=. -ip=127.0.0.1 -ip.bind=127.0.0.1 -s3 -s3.ip.bind=127.0.0.1"
        quiet = "-s3.port.iceberg=0 -master.telemetry=false -master.volumeSizeLimitMB=1024 -volume.max=30"
        quiet += " -master.electionTimeout=1s"
        ports = [f"-{name}={port}" for name, port in self.ports.items()]
        return [program("weed"), "server", *options.split(), *quiet.split(), *ports]

    def answers(self):
        """A write through the filer makes the bucket. The first one through S3 waits some 20 s for its volumes."""
        with suppress(httpx.TransportError, BaseError):
            path = f"http://127.0.0.1:{self.ports['filer.port']}/buckets/betaline/probe"
            if httpx.put(path, content=b"x" * 4096).is_success and is_listening(self.port):
                options = {"allow_http": True, "timeout": "60s"}
                S3Store("betaline", config=self.environment, client_options=options).put("probe", b"x" * 4096)
                return True
        return False

    def new_location(self):
        return f"s3://betaline/{uuid4().hex}"


class Scheduler(Server):
    @property
    def address(self):
        return f"tcp://127.0.0.1:{self.port}"

    def command(self):
        place = f"--host 127.0.0.1 --port {self.port} --no-dashboard --dashboard-address 127.0.0.1:0"
        return [sys.executable, "-m", "dask", "scheduler", *place.split()]

    def client(self):
        return Client(self.address, set_as_default=False)


class Worker(Server):
    def __init__(self, scheduler):
        super().__init__(scheduler.folder)
        self.scheduler = scheduler

    def command(self):
        place = f"--host 127.0.0.1 --worker-port {self.port} --no-dashboard --dashboard-address 127.0.0.1:0"
        alone = "--no-nanny --nthreads 1 --local-directory ."
        return [sys.executable, "-m", "dask", "worker", self.scheduler.address, *place.split(), *alone.split()]

    def answers(self):
        with self.scheduler.client() as client:
            return f"tcp://127.0.0.1:{self.port}" in client.nthreads()


class Nginx(Server):
    stop_signal = signal.SIGTERM

    def __init__(self, folder, site):
        super().__init__(folder)
        scratch = "".join(f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
        http = f"access_log off; {scratch} {site.replace('listen 8080', f'listen 127.0.0.1:{self.port}')}"
        user = "user root;" * (os.geteuid() == 0)  # its usual user could not write here
        (self.folder / "nginx.conf").write_text(f"{user} daemon off; pid nginx.pid; events {{}} http {{ {http} }}")

    def command(self):
        return [program("nginx", "/usr/sbin"), "-p", self.folder, "-c", "nginx.conf", "-e", "stderr"]
