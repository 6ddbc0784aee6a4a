from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest

from tests.support import desk
from tests.support.gateway import ScriptedUpstream, ThreadedGateway


@pytest.fixture
def upstream():
    with closing(ScriptedUpstream()) as server:
        yield server


@pytest.fixture
def start(project, upstream):
    """Starts replicas on the project's store, and stops them after the test."""
    with ExitStack() as replicas:

        def started(base_url=upstream.url, store=None, **options):
            return replicas.enter_context(closing(ThreadedGateway(store or project.url, base_url, **options)))

        yield started


@pytest.fixture
def adopted(project):
    """Gives the target a default, and the two sessions `s-000` and `s-001`."""
    project.load(desk.fleet(2))


@pytest.fixture
def gateway(adopted, start):
    return start()


@pytest.fixture
def meanwhile():
    """Runs a function on another thread, and returns its future."""
    with ThreadPoolExecutor() as pool:
        yield pool.submit
