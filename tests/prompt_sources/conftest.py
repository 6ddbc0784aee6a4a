import pytest

from tests.support import desk
from tests.support.langfuse import fake_langfuse


@pytest.fixture
def langfuse(monkeypatch):
    """A registry whose prompt `desk` has version 1 in `production`, and version 2 in `staging`."""
    with fake_langfuse(monkeypatch) as server:
        server.add(desk.V1, "production")
        server.add(desk.V2, "staging")
        yield server
