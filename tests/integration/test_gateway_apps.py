"""Apps that know nothing of migrator follow a migration and a rollback through two gateways, one of which stops."""

import json
import shutil
import signal
import subprocess
import threading
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from itertools import count
from pathlib import Path

import pytest

from migrator.formats.codecs import decode_messages
from tests.integration.gateway import apps
from tests.integration.gateway.balancer import Balancer
from tests.integration.gateway.model import ThreeApiModel
from tests.integration.gateway.replicas import Replica
from tests.integration.team.scenario import MODEL, refund_result
from tests.support.project import eventually
from tests.support.promises import assert_promises_kept
from tests.support.services import free_port, listening, program, server

CUSTOMERS = {"s-1": "Ada", "s-2": "Bram", "s-3": "Chioma", "s-4": "Dev"}
OLD = {"prompt": apps.PROMPT, "tools": [{"type": "function", "function": apps.REFUND}]}
NEW = json.loads(
    json.dumps(OLD)
    .replace("brief", "warm")
    .replace('"refund"', '"issue_refund"')
    .replace('"order_id"', '"order"')
) | {"model": {"max_tokens": 900}}
RENAME = {"refund": {"to": "issue_refund", "arguments": {"order_id": "order"}}}
STEPS = [{"migrate": "50%"}, "approve", {"migrate": "100%"}, "switch_default"]
PYTHON_APPS = {
    "openai-chat": apps.ChatDesk,
    "openai-responses": apps.ResponsesDesk,
    "openai-chained-responses": apps.ChainedResponsesDesk,
    "anthropic": apps.AnthropicDesk,
}


@pytest.fixture(scope="session")
def ai_sdk(tmp_path_factory):
    """The Node app's folder, with the newest packages that this Node runs."""
    folder = tmp_path_factory.mktemp("node") / "app"
    shutil.copytree(Path(__file__).parent / "gateway" / "ai_sdk", folder)
    command = [program("npm"), "install", "--no-package-lock", "--no-audit", "--no-fund", "--ignore-scripts"]
    installed = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert installed.returncode == 0, installed.stderr
    return folder


class Shop:
    """An app and its customers, two gateways behind a balancer, the model, and an operator."""

    def __init__(self, project, model, replicas, balancer, app):
        self.project = project
        self.model = model
        self.replicas = replicas
        self.balancer = balancer
        self.app = app
        self.turns = defaultdict(list)
        """What each customer said, with the reply."""
        self._numbers = count()

    def next_request(self):
        return f"Turn {(number := next(self._numbers))}: please refund order A{number}."

    def refund(self, session_id, said=None):
        said = said or self.next_request()
        order = said.split()[-1].rstrip(".")
        reply = self.app.say(session_id, CUSTOMERS[session_id], said)
        assert reply.startswith(refund_result(order))
        assert self.app.refunded.count(order) == 1
        self.turns[session_id].append((said, reply))
        return said

    def version_of(self, session_id, said):
        """Returns the instructions that the model got in a turn, which must be the same in each of its requests."""
        versions = {version(sent, CUSTOMERS[session_id]) for sent in self.model.requests if sent.said == said}
        assert len(versions) == 1, f"{said} mixed two prompts"
        return versions.pop()

    def versions_now(self):
        return sorted(self.version_of(session_id, self.refund(session_id)) for session_id in CUSTOMERS)

    @contextmanager
    def traffic(self, *session_ids):
        done = threading.Event()

        def keep_asking(session_id):
            for _ in range(6):
                self.refund(session_id)
                if done.wait(0.7):
                    break

        with ThreadPoolExecutor() as customers:
            asking = [customers.submit(keep_asking, session_id) for session_id in session_ids or CUSTOMERS]
            try:
                yield
            finally:
                done.set()
        for customer in asking:
            customer.result()

    @contextmanager
    def stalled_turn(self, session_id, *, mid_stream=True):
        """Keeps a turn waiting for its first reply. Yields what was said, and the replica that has the request."""
        said = self.next_request()
        stall = self.model.stall(said, mid_stream=mid_stream)
        with ThreadPoolExecutor(1) as customer:
            turn = customer.submit(self.refund, session_id, said)
            try:
                eventually(lambda: stall.begun.is_set() or (turn.done() and turn.result()))
                port = self.balancer.served[session_id][-1]
                yield said, next(replica for replica in self.replicas if replica.port == port)
            finally:
                stall.released.set()
        turn.result()

    def operate(self, *arguments, code=0):
        process = self.project.spawn(*arguments, "--json")
        out, err = process.communicate()
        assert process.returncode == code, out + err
        return json.loads(out)


def version(sent, customer):
    tools = {name: list(tool["parameters"]["properties"]) for name, tool in sent.tools.items()}
    if sent.prompt == OLD["prompt"].replace("{{customer}}", customer):
        assert tools == {"refund": ["order_id"]}
        assert sent.token_limit in (None, 500)
        assert sent.just_called in ("", "refund")
        return "old"
    assert sent.prompt == NEW["prompt"].replace("{{customer}}", customer)
    assert tools == {"issue_refund": ["order"]}
    assert sent.token_limit == 900
    assert sent.just_called in ("", "issue_refund")
    return "new"


def replay_through(project, model, api):
    """Has replays call the API that the app calls, as a run demands."""
    project.configure(agent_url=f"{model.url}/v1", agent="" if api == "chat" else f'api = "{api}"')
    settings = (project.folder / "migrator.toml").read_text()
    project.write("migrator.toml", settings.replace('model = "m"', f'model = "{MODEL}"'))


@pytest.fixture
def shop(request, project):
    api = request.param.rpartition("-")[2]
    with ExitStack() as running:
        model = running.enter_context(ThreeApiModel())
        replays = running.enter_context(ThreeApiModel())
        replay_through(project, replays, api)
        project.ok("adopt", "--instructions", project.write("v1.json", json.dumps(OLD)))
        store = project.url
        if project.on_postgres:
            project.ok("store", "grant", "app")
            store = store.replace("postgres@", "app@")
        replicas = [Replica(project, model.url, store=store) for _ in range(2)]
        balancer = running.enter_context(Balancer([replica.port for replica in replicas]))
        if request.param in PYTHON_APPS:
            app = PYTHON_APPS[request.param](balancer.url)
        else:
            port = free_port()
            command = [
                program("node"),
                "app.mjs",
                api,
                f"{balancer.url}/v1",
                port,
            ]
            running.enter_context(server(command, port, request.getfixturevalue("ai_sdk")))
            app = apps.NodeDesk(port)
        yield Shop(project, model, replicas, balancer, app)


@pytest.mark.parametrize(
    ("shop", "stop"),
    [
        ("openai-chat", signal.SIGTERM),
        pytest.param("openai-chat", signal.SIGKILL, marks=pytest.mark.postgres),
        pytest.param("openai-responses", signal.SIGTERM, marks=pytest.mark.postgres),
        ("openai-chained-responses", signal.SIGTERM),
        pytest.param("anthropic", signal.SIGTERM, marks=pytest.mark.postgres),
        ("anthropic", signal.SIGKILL),
        pytest.param("ai-sdk-chat", signal.SIGTERM, marks=pytest.mark.postgres),
        ("ai-sdk-responses", signal.SIGTERM),
        ("ai-sdk-anthropic", signal.SIGTERM),
    ],
    indirect=["shop"],
    ids=lambda value: getattr(value, "name", value),
)
def test_an_app_follows_a_migration_and_a_rollback_while_a_replica_stops(shop, stop):
    project = shop.project
    project.write("v2.json", json.dumps(NEW))
    checks = {"sample": "100%", "judge": "rules"}
    runbook = project.runbook(STEPS, old="v1.json", new="v2.json", replay=checks, tools={"rename": RENAME})
    assert shop.versions_now() == ["old"] * 4
    assert all(len(set(ports)) == 2 for ports in shop.balancer.served.values())

    with shop.traffic():
        shop.operate("run", runbook, "--yes", "--foreground", code=4)
    assert shop.versions_now() == ["new", "new", "old", "old"]

    # A stream that has begun is drained. A request that is lost with its replica is tried again by the SDK.
    with shop.traffic("s-2", "s-3") if stop == signal.SIGTERM else ExitStack():
        with shop.stalled_turn("s-1", mid_stream=stop == signal.SIGTERM) as (_, stopped):
            stopped.process.send_signal(stop)
            eventually(lambda: not listening(stopped.port))
        stopped.process.communicate(timeout=90)
    with shop.traffic():
        shop.operate("approve", "last")
        run = shop.operate("resume", "last", "--foreground")
    assert (run["status"], run["counts"]["verified"]) == ("completed", 4)
    assert shop.versions_now() == ["new"] * 4

    stopped.start()
    with shop.traffic("s-2", "s-3"), shop.stalled_turn("s-1") as (across_rollback, _):
        shop.operate("rollback", "last")
    assert shop.version_of("s-1", across_rollback) == "new"
    assert shop.versions_now() == ["old"] * 4

    logs = "".join(replica.stop() for replica in shop.replicas)
    assert "Traceback" not in logs
    assert apps.KEY not in logs
    assert shop.model.refused == []
    assert_every_turn_is_stored_as_it_was_served(shop)
    assert_promises_kept(project)


def assert_every_turn_is_stored_as_it_was_served(shop):
    project = shop.project
    transcripts = project.transcripts()
    for session_id, turns in shop.turns.items():
        stored = decode_messages(transcripts[session_id])
        assert [message.role for message in stored] == ["user", "assistant", "tool", "assistant"] * len(turns)
        assert [
            (asked.text, reply.text) for asked, reply in zip(stored[::4], stored[3::4], strict=True)
        ] == turns
        prompts = project.sql(
            """SELECT i.body FROM turns t LEFT JOIN instructions i ON i.digest = t.digest
            WHERE t.session_id = ? ORDER BY t.started_at""",
            session_id,
        )
        recorded = [body and ("new" if "Be warm" in body else "old") for (body,) in prompts]
        assert recorded == [shop.version_of(session_id, said) for said, _ in turns]
    assert project.sql("SELECT count(*) FROM turn_reports WHERE unhooked = 1") == [(0,)]
