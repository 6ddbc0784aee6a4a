"""Tests replies that are too large or never end, from each kind of server that migrator calls."""

import gzip
import json

import pytest

from tests.support import desk, floods
from tests.support.floods import flooding
from tests.support.model_server import completion

pytestmark = pytest.mark.timeout(120)


@pytest.fixture(params=["direct", "proxied"])
def take_snapshot(request, project, monkeypatch):
    """Take a snapshot with a server as the analyst. Behind a proxy, the server is the proxy too."""

    def take(server, timeout=60):
        if request.param == "proxied":
            monkeypatch.delenv("NO_PROXY")
            monkeypatch.delenv("no_proxy", raising=False)
            monkeypatch.setenv("http_proxy", server.url)
        project.configure(
            agent=f'[models.analyst]\nbase_url = "{server.url}"\nmodel = "a"\ntimeout = {timeout}'
        )
        project.load(desk.fleet(1))
        done = project.cli("snapshot", "take", "s-000")
        assert server.paths[0].startswith("http://") == (request.param == "proxied")
        return done

    return take


@pytest.mark.parametrize("reply", [floods.endless, floods.bomb])
def test_a_model_reply_over_the_limit_is_an_outage_and_is_not_fetched_again(take_snapshot, reply):
    with flooding(reply) as server:
        done = take_snapshot(server)
    assert (done.code, len(server.paths)) == (5, 1)
    assert "larger than the limit of 8 MB" in done.err


@pytest.mark.parametrize("reply", [floods.dripping_body, floods.dripping_headers])
def test_a_model_reply_that_drips_meets_the_timeout(take_snapshot, reply):
    with flooding(reply) as server:
        done = take_snapshot(server, timeout=0.5)
    assert done.code == 5
    assert "within its `timeout` of 0.5 s" in done.err


def test_a_packed_model_reply_under_the_limit_is_read(take_snapshot):
    body = json.dumps(completion(desk.REFUSAL).body).encode() + b" " * 7_000_000
    with flooding(lambda: [floods.OK + b"content-encoding: gzip\r\n\r\n" + gzip.compress(body)]) as server:
        assert "the analyst refused" in take_snapshot(server).out


@pytest.mark.slow
def test_a_langgraph_reply_over_the_limit_is_refused(project):
    project.load(desk.fleet(1))
    with flooding(lambda: floods.bomb(260)) as server:
        project.configure(target=f'source = "langgraph"\nurl = "{server.url}"')
        done = project.cli("sessions")
    assert done.code == 2
    assert "larger than the limit of 256 MB" in done.err


def test_a_langgraph_source_refuses_a_proxy_of_an_unknown_kind(project, monkeypatch):
    project.load(desk.fleet(1))
    with flooding(floods.endless) as server:
        monkeypatch.setenv("all_proxy", server.url.replace("http", "socks4"))
        project.configure(target=f'source = "langgraph"\nurl = "{server.url}"')
        done = project.cli("sessions")
    assert done.code == 2
    assert "ALL_PROXY cannot be used" in done.err


def notify(project, settings):
    """Send a rollback's notices, and give the exit code."""
    project.load(desk.fleet(1))
    project.run()
    project.configure(agent=settings)
    project.ok("rollback", "last")
    return project.cli("notify").code


@pytest.mark.parametrize("reply", [floods.endless, floods.dripping_body])
def test_a_webhooks_reply_is_read_no_further_than_its_status(project, reply):
    with flooding(reply) as server:
        assert notify(project, f'[webhooks.w]\nurl = "{server.url}"') == 0
        assert server.paths


@pytest.mark.integration
def test_a_webhook_whose_status_never_ends_is_given_up_on(project):
    with flooding(floods.dripping_headers) as server:
        assert notify(project, f'[webhooks.w]\nurl = "{server.url}"') == 5


@pytest.mark.integration
@pytest.mark.parametrize(
    ("reply", "code"), [(floods.endless, 0), (floods.dripping_body, 0), (floods.dripping_headers, 5)]
)
def test_a_collectors_reply_is_read_no_further_than_its_status(project, reply, code):
    with flooding(reply) as server:
        assert notify(project, f'[otel]\nendpoint = "{server.url}"') == code
        assert server.paths
