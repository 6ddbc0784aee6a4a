"""Tests an app with tables of its own: unhooked turns, stored prompts, faults, and what `doctor` says of them."""

import json
import socket
import sqlite3
from contextlib import closing

import pytest

from tests.support import desk, manual
from tests.support.desk import agent, user
from tests.support.model_server import Http
from tests.support.stored_snapshots import exact_copies

HELLO = [user("Hello."), agent("Noted.")]
TARGET = manual.target("integrations/sql.md")


class App:
    def __init__(self, project):
        self.project, self.sent = project, []
        self._answer = manual.executed("integrations/sql.md")["answer"]
        self.sql("CREATE TABLE message_store (id INTEGER PRIMARY KEY, session_id TEXT, message TEXT)")

    def sql(self, statement, *values):
        with closing(sqlite3.connect(self.project.folder / "sessions.db")) as db, db:
            return db.execute(statement, values).fetchall()

    def load(self, session_id):
        return [
            json.loads(m)
            for (m,) in self.sql("SELECT message FROM message_store WHERE session_id = ?", session_id)
        ]

    def add(self, session_id, messages=HELLO):
        for message in messages:
            self.sql("INSERT INTO message_store VALUES (NULL, ?, ?)", session_id, json.dumps(message))

    def say(self, session_id, text="Hello."):
        with self.project.hook() as pins:
            self._answer(
                pins, self, session_id, text, lambda messages: self.sent.append(messages) or agent("Noted.")
            )
        return self.sent[-1]


@pytest.fixture
def app(project):
    project.configure(target=TARGET)
    made = App(project)
    made.add("a")
    made.add("b")
    project.ok("adopt", "--instructions", "v1.md")
    return made


def checks(project, code=0):
    return {one["check"].split()[0]: one["status"] for one in project.ok("doctor", code=code)["checks"]}


@pytest.mark.parametrize("role", ["system", "developer"])
def test_a_stored_prompt_is_sent_neither_by_the_app_nor_by_a_replay(project, app, role):
    app.add("c", [{"role": role, "content": desk.V1}, user("Hello."), agent("Noted.")])
    project.ok("adopt", "--instructions", "v1.md")
    assert [c["kind"] for c in project.ok("plan", project.runbook())["preflight"]] == ["stored_prompt"]
    project.run()

    assert app.say("c") == [
        {"role": role, "content": desk.V2},
        user("Hello."),
        agent("Noted."),
        user("Hello."),
    ]
    assert desk.V1 not in str([asked.body for asked in project.agent.requests])
    assert desk.V1 in next(exact for exact in exact_copies(project) if '"id":"c"' in exact)


def test_only_a_copy_of_a_known_prompt_is_taken_out_of_a_history(project, app):
    agents = {"repairs": {"prompt": "You mend bikes for {{name}}."}}
    project.ok(
        "adopt", "--instructions", project.write("v0.json", json.dumps({"prompt": desk.V1, "agents": agents}))
    )
    leading = {
        "summary": "So far: the user rides a tandem.",
        "with-note": f"{desk.V1}\n\nThis chat began under other rules.",
        "specialist": "You mend bikes for Al.",
    }
    for session_id, text in leading.items():
        app.add(session_id, [{"role": "system", "content": text}, *HELLO])

    first_roles = {
        session_id: project.ok("show", session_id)["messages"][0]["role"] for session_id in leading
    }
    assert first_roles == {"summary": "system", "with-note": "user", "specialist": "user"}
    project.run(old="v0.json")
    replayed = [asked.messages[1:] for asked in project.agent.requests]
    assert [{"role": "system", "content": leading["summary"]}, HELLO[0]] in replayed


def test_turns_without_the_hook_are_reported_until_the_next_adopt(project, app):
    assert checks(project)["hook"] == "warning"
    app.say("a")
    app.say("born")
    assert checks(project) == {
        "store": "ok",
        "source": "ok",
        "hook": "ok",
        "agent": "ok",
        "analyst": "warning",
    }

    app.add("a")
    app.add("elsewhere")
    plan = project.ok("plan", project.runbook())
    assert plan["unhooked"] == {"a": 1, "elsewhere": 1}
    assert "unhooked" in plan["warnings"][0]
    assert project.ok("doctor", code=4)["checks"][2]["status"] == "failed"
    assert project.run()["status"] == "completed"  # outside production it is only a warning

    project.ok("adopt", "--instructions", "v2.md")
    assert checks(project)["hook"] == "ok"


@pytest.mark.parametrize("when", ["before", "during"])
def test_a_production_run_holds_on_an_unhooked_turn(project, app, when):
    project.configure(target=f"{TARGET}production = true")
    app.add("a") if when == "before" else None
    steps = ["approve"] * (when == "during") + [{"migrate": "100%"}]
    run = project.run(steps, replay={"judge": "rules"}, code=4)
    if when == "during":
        app.add("a")
        project.cli("approve", "last")
        run = project.resume(code=4)

    assert [hold["kind"] for hold in run["holds"]] == ["unhooked"]
    assert project.pinned()["a"] == desk.V1
    project.cli("review", "last", "--kind", "unhooked", "--accept")
    assert project.resume()["counts"] == {"verified": 2}


def test_a_rollback_lists_the_calls_of_the_turns_that_the_run_served(project, app):
    def book(number):
        return desk.hire(number)["messages"][3:]

    with project.hook() as pins:
        with pins.turn("a"):
            app.add("a", book(1))
        project.run(replay={"sample": "0%"})
        with pins.turn("a"):
            app.add("a", book(2))

    [aftermath] = project.ok("rollback", "last")["aftermath"]
    assert [call["call"] for call in aftermath["calls"]] == ["book_bike(bike=2)"]


def test_a_snapshot_that_names_no_agent_still_matches_its_session(project, app):
    project.run(replay={"sample": "0%"})
    app.say("a")
    app.sql(
        "UPDATE message_store SET message = json_set(message, '$.agent', 'desk') WHERE message LIKE '%Noted%'"
    )

    [aftermath] = project.ok("rollback", "last")["aftermath"]
    assert not aftermath["problem"]


def test_a_first_turn_that_the_source_does_not_show_yet_is_not_passed_over(project, app):
    with project.hook() as pins, pins.turn("unstored"):
        assert project.run(patience="1s", code=4)["counts"] == {"verified": 2, "skipped": 1}


def test_columns_and_whole_histories_are_read_too(project, app):
    app.sql("CREATE TABLE chats (id INTEGER PRIMARY KEY, log TEXT, seen TEXT)")
    app.sql(
        "INSERT INTO chats VALUES (7, ?, '2026-01-02 03:04:05')",
        json.dumps([user("Hello."), agent("Noted.")]),
    )
    for query in (
        "SELECT log FROM chats WHERE id = :session_id",
        "SELECT value ->> 'role' AS role, value ->> 'content' AS content"
        " FROM chats, json_each(log) WHERE chats.id = :session_id",
    ):
        queries = f'sessions_query = "SELECT id, seen AS active_at FROM chats"\nmessages_query = "{query}"'
        project.configure(target=f'source = "sql"\nurl = "sqlite:///sessions.db"\n{queries}')
        assert project.ok("show", "7")["messages"] == [user("Hello."), agent("Noted.")]
        assert project.ok("sessions")[0]["active_at"].startswith("2026-01-02T03:04:05")


def test_a_row_that_the_query_cannot_read_is_not_taken_for_an_empty_session(project, app):
    app.sql("CREATE TABLE chats (id TEXT, body TEXT)")
    app.sql("INSERT INTO chats VALUES ('good', ?), ('bad', '{')", json.dumps(desk.user("Hello.")))
    project.configure(
        target='''source = "sql"
        url = "sqlite:///sessions.db?timeout=30"
        sessions_query = "SELECT id FROM chats"
        messages_query = "SELECT json(body) AS message FROM chats WHERE id = :session_id"'''
    )
    project.ok("adopt", "--instructions", "v1.md")

    run = project.run([{"migrate": "100%"}], replay={"sample": "0%"}, code=4)

    assert run["counts"] == {"applied": 1, "skipped": 1}
    assert run["skipped"] == {"it cannot be read: a value is not valid JSON": 1}


def test_a_query_that_writes_is_refused(project, app):
    project.configure(
        target=TARGET.replace("SELECT DISTINCT session_id FROM message_store", "DELETE FROM message_store")
    )
    assert "readonly" in project.cli("sessions").err
    assert len(app.load("a")) == 2


def test_a_source_that_goes_away_holds_the_run_and_rollback_still_works(project, app):
    project.run([{"migrate": 1}, "approve", {"migrate": "100%"}], code=4)
    (project.folder / "sessions.db").unlink()
    project.cli("approve", "last")

    assert [hold["kind"] for hold in project.resume(code=5)["holds"]] == ["outage"]
    assert project.cli("sessions").code == 5
    assert checks(project, code=5)["hook"] == "skipped"
    assert project.ok("rollback", "last")["counts"] == {"reverted": 1, "skipped": 1}
    assert not (project.folder / "sessions.db").exists()


def test_a_run_is_not_driven_with_another_source(project, app):
    project.run(["approve", {"migrate": "100%"}], code=4)
    project.configure()
    assert "reads its sessions from sql" in project.cli("resume", "last", "--foreground").err


@pytest.mark.parametrize(
    ("target", "tables", "told"),
    [
        ('source = "openai-agents"', [], "it has no table `agent_sessions`"),
        ('source = "openai-agents"', ["agent_sessions (session_id)"], "has no column `updated_at`"),
        (
            'source = "adk"',
            ["sessions (app_name, user_id, id, state, create_time, update_time)", "events (id, actions)"],
            "schema v0",
        ),
        ('source = "adk"\ngraph = "g"', [], "`graph` is not a setting of the adk source"),
        ('source = "sql"', [], "needs `sessions_query`"),
        ('source = "langgraph"', [], "it has no table `checkpoints`"),
        ('source = "langgraph"\ngraph = "g"', [], "`graph` is a setting for a LangGraph server"),
    ],
)
def test_what_is_not_laid_out_as_said_is_refused_by_name(project, target, tables, told):
    app = App(project)
    for table in tables:
        app.sql(f"CREATE TABLE {table}")
    project.configure(target=f'{target}\nurl = "sqlite:///sessions.db"')
    done = project.cli("adopt", "--instructions", "v1.md")
    assert (done.code, told in done.err, project.store.exists()) == (2, True, False), done.err


def test_a_password_is_never_printed(project, monkeypatch):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        monkeypatch.setenv(
            "APP_DB", f"postgresql+asyncpg://app:hunter2@127.0.0.1:{reserved.getsockname()[1]}/app"
        )
        project.configure(target='source = "adk"\nurl_env = "APP_DB"')
        done = project.cli("sessions")
    assert (done.code, "hunter2" in done.err) == (5, False)


@pytest.mark.parametrize(
    ("answers", "code"),
    [
        ([Http(503, ""), Http(200, [])], 0),
        ([Http(500, "the user's words")] * 3, 5),
        ([Http(403, "")], 5),
        ([Http(404, "")], 2),
    ],
)
def test_a_langgraph_listing_that_fails_is_never_an_empty_fleet(project, serve, monkeypatch, answers, code):
    monkeypatch.setenv("KEY", "k")
    remaining = iter(answers)
    server = serve(lambda asked: next(remaining), lambda body: None)
    project.configure(target=f'source = "langgraph"\nurl = "{server.url}"\napi_key_env = "KEY"')
    done = project.cli("sessions")
    assert (done.code, "words" in done.err) == (code, False)
    assert [asked.headers["x-api-key"] for asked in server.requests] == ["k"] * len(answers)


def test_nothing_is_imported_into_an_outside_source(project, app):
    assert project.cli("import", project.traces(desk.fleet(1))).code == 2


def test_doctor_fails_on_a_model_that_does_not_answer(project, app):
    project.agent.behaviour = lambda asked: Http(401, "")
    assert checks(project, code=5)["agent"] == "failed"


@pytest.mark.parametrize(
    ("case", "kinds"),
    [("01", ["signed_thinking"]), ("03", []), ("04", ["pending_call"]), ("05", ["broken_history"])],
)
def test_preflight_on_the_reported_cases(project, data, case, kinds):
    [trace] = data.glob(f"cases/{case}-*/sessions*.jsonl")
    project.ok("import", trace)
    [session] = project.ok("sessions")
    shown = project.ok("show", session["id"])
    runbook = project.runbook(old=project.write("old.md", shown["instructions"]["prompt"]))

    assert [concern["kind"] for concern in project.ok("plan", runbook)["preflight"]] == kinds
    assert (
        project.cli("snapshot", "take", session["id"], "--json").json["exact"]["messages"]
        == shown["messages"]
    )
