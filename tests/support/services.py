"""Real servers, started on loopback for the tests and thrown away after."""

import glob
import json
import os
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path

import httpx
import psycopg
import pytest

from tests.support.project import eventually


def missing(what):
    """In CI a check that did not run must not look like a pass."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not installed")


def program(name):
    return shutil.which(name) or missing(name)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as reserved:
        return reserved.getsockname()[1]


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def server(command, port, folder, **environment):
    log = Path(folder, f"server-{port}.log")
    with log.open("ab") as output:
        process = subprocess.Popen(
            list(map(str, command)),
            cwd=folder,
            env={**os.environ, **environment},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    try:
        eventually(lambda: listening(port) or process.poll() is not None, 180)
        assert process.poll() is None, log.read_text()
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


class Postgres:
    """It refuses to run as root, so root runs it as `postgres`, in a folder that that user can reach."""

    def __init__(self, *, fsync=False):
        """Without fsync it still loses nothing to its own crash, only to the machine's."""
        self._fsync = "on" if fsync else "off"
        on_path = shutil.which("initdb")
        found = on_path or max(glob.glob("/usr/lib/postgresql/*/bin/initdb"), default=None)  # noqa: PTH207
        self._bin = Path(found or missing("PostgreSQL")).parent
        self._user = {"user": "postgres", "group": "postgres"} if os.geteuid() == 0 else {}
        self._folder = tempfile.mkdtemp(prefix="migrator-pg-", dir="/tmp")
        self._numbers = count()
        self.port = free_port()
        if self._user:
            shutil.chown(self._folder, **self._user)
        self._run("initdb", "--auth=trust", "--username=postgres", "--encoding=UTF8", "--no-sync")
        self.start()
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute("CREATE ROLE app LOGIN")  # with no grants yet

    def _run(self, name, *arguments):
        command = [self._bin / name, "-D", f"{self._folder}/data", *arguments]
        subprocess.run(command, check=True, cwd=self._folder, stdout=subprocess.DEVNULL, **self._user)

    def start(self):
        settings = (
            f"-p {self.port} -c listen_addresses=127.0.0.1 -c unix_socket_directories= -c max_connections=300"
        )
        self._run(
            "pg_ctl",
            "start",
            "--wait",
            "--log",
            f"{self._folder}/log",
            "-o",
            f"{settings} -c fsync={self._fsync}",
        )

    def crash(self):
        self._run("pg_ctl", "stop", "--wait", "--mode", "immediate")

    def url(self, database, user="postgres"):
        return f"postgresql://{user}@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        name = f"test{next(self._numbers)}"
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def close(self):
        self.crash()
        shutil.rmtree(self._folder)


class PgBouncer:
    """A pooler in transaction mode, with few server connections that it hands out in turn."""

    def __init__(self, postgres, pool_size=3):
        found = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin") or missing("pgbouncer")
        self._postgres = postgres
        self._running = ExitStack()
        self.port = free_port()
        folder = Path(self._running.enter_context(tempfile.TemporaryDirectory(dir="/tmp")))
        folder.chmod(0o755)
        (folder / "users").write_text('"postgres" ""\n"app" ""\n')
        (folder / "pgbouncer.ini").write_text(
            f"""[databases]
* = host=127.0.0.1 port={postgres.port}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {self.port}
unix_socket_dir =
auth_type = trust
auth_file = users
pool_mode = transaction
default_pool_size = {pool_size}
max_client_conn = 500
server_round_robin = 1
server_idle_timeout = 5
server_login_retry = 1
log_connections = 0
log_disconnections = 0
"""
        )
        as_user = ["-u", "postgres"] if os.geteuid() == 0 else []
        self._running.enter_context(server([found, *as_user, "pgbouncer.ini"], self.port, folder))

    def through(self, url):
        return url.replace(f":{self._postgres.port}/", f":{self.port}/")

    def close(self):
        self._running.close()


class Temporal:
    """The development server, on a file so that it can be restarted."""

    def __init__(self, folder):
        self._folder, self._running, self.port = folder, ExitStack(), free_port()
        self.start()

    def start(self):
        command = [program("temporal"), "server", "start-dev", "--headless", "--port", self.port]
        self._running.enter_context(
            server([*command, "--db-filename", "temporal.db"], self.port, self._folder)
        )
        ready = [
            command[0],
            "operator",
            "namespace",
            "describe",
            "-n",
            "default",
            "--address",
            f"127.0.0.1:{self.port}",
        ]
        eventually(lambda: subprocess.run(ready, capture_output=True).returncode == 0)

    def settings(self, queue):
        return (
            f'executor = "temporal"\ntemporal = {{address = "127.0.0.1:{self.port}", task_queue = "{queue}"}}'
        )

    def close(self):
        self._running.close()


class Prometheus:
    """Scrapes some ports on loopback several times a second, each as a job of its own."""

    def __init__(self, folder, **ports):
        jobs = [
            {"job_name": job, "static_configs": [{"targets": [f"127.0.0.1:{port}"]}]}
            for job, port in ports.items()
        ]
        config = {"global": {"scrape_interval": "500ms"}, "scrape_configs": jobs}
        (folder / "prometheus.yml").write_text(json.dumps(config))
        port = free_port()
        self.url = f"http://127.0.0.1:{port}"
        command = [
            program("prometheus"),
            "--config.file=prometheus.yml",
            "--storage.tsdb.path=data",
            f"--web.listen-address=127.0.0.1:{port}",
        ]
        self._running = ExitStack()
        self._running.enter_context(server(command, port, folder))

    def values(self, query):
        """Returns the value of each series, or nothing while the server is starting."""
        answer = httpx.post(f"{self.url}/api/v1/query", data={"query": query}, trust_env=False)
        if answer.status_code == 503:
            return []
        return [float(series["value"][1]) for series in answer.json()["data"]["result"]]

    def close(self):
        self._running.close()
