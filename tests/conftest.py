import gc
import os
from contextlib import ExitStack, closing
from pathlib import Path

import pytest
from hypothesis import settings

from migrator.cli import GC_THRESHOLDS
from tests.support.apps import App
from tests.support.desk import desk
from tests.support.model_server import ModelServer
from tests.support.project import Project
from tests.support.services import PgBouncer, Postgres

pytest_plugins = ["tests.support.private_fleet"]

# The frameworks would otherwise call home.
os.environ |= {
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "LANGGRAPH_CLI_NO_ANALYTICS": "1",
    "LANGGRAPH_NO_VERSION_CHECK": "true",
    "LANGSMITH_TRACING": "false",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
}
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _isolated(monkeypatch, tmp_path_factory):
    for name in ("MIGRATOR_STORE", "MIGRATOR_CONFIG", "MIGRATOR_LOG"):
        monkeypatch.delenv(name, raising=False)
    for name in [name for name in os.environ if name.startswith(("MLFLOW_", "LANGFUSE_"))]:
        monkeypatch.delenv(name)  # they would name a developer's own registry
    monkeypatch.setenv("MIGRATOR_OPERATOR", "ops1")
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.getbasetemp() / "state"))


@pytest.fixture
def serve():
    """Starts model servers, and stops them after the test."""
    with ExitStack() as servers:
        yield lambda *arguments: servers.enter_context(ModelServer(*arguments))


def pytest_addoption(parser):
    parser.addoption(
        "--store",
        choices=("sqlite", "postgres", "pgbouncer"),
        default="sqlite",
        help="Where projects keep theirs.",
    )


def pytest_configure():
    """Tunes the garbage collector as the command does, since most tests run its commands in this process."""
    gc.set_threshold(*GC_THRESHOLDS)


def pytest_collection_finish():
    gc.freeze()  # the collected tests last to the end, so walking them is wasted


def pytest_ignore_collect(collection_path, config):
    """Keeps `make test` from importing the frameworks, which it does not install."""
    if config.getoption("markexpr").startswith("not integration") and collection_path.name == "integration":
        return True
    return None


def pytest_collection_modifyitems(config, items):
    if config.getoption("store") != "sqlite":
        items[:] = [
            item for item in items if "project" in item.fixturenames and not item.get_closest_marker("sqlite")
        ]


@pytest.fixture
def project(tmp_path, serve, request):
    store = request.config.getoption("store")
    url = None
    if request.node.get_closest_marker("postgres"):
        url = request.getfixturevalue("postgres").new_database()
    elif store != "sqlite":
        url = request.getfixturevalue("postgres").new_database()
        url = request.getfixturevalue("pgbouncer").through(url) if store == "pgbouncer" else url
    with closing(Project(tmp_path, serve(desk), url)) as made:
        yield made


@pytest.fixture(scope="session")
def postgres():
    with closing(Postgres()) as cluster:
        yield cluster


@pytest.fixture(scope="session")
def pgbouncer(postgres):
    with closing(PgBouncer(postgres)) as pooler:
        yield pooler


@pytest.fixture
def app():
    """Starts apps in processes of their own, and kills them after the test."""
    with ExitStack() as apps:
        yield lambda *arguments, **options: apps.enter_context(closing(App(*arguments, **options)))


@pytest.fixture
def data():
    if not (folder := os.environ.get("MIGRATOR_TEST_DATA")):
        pytest.skip("MIGRATOR_TEST_DATA does not name the folder of public test data")
    return Path(folder).absolute()
