"""Tests `migrator copy`: what a copy contains, what it refuses, and what the store then knows."""

import json
import sqlite3
from contextlib import closing

import pytest

from migrator.api import Migrator
from migrator.sources.builtin import BuiltinSource
from tests.support import desk
from tests.support.desk import agent, calls, conversation, result, user
from tests.support.staging import CONFIG, COPY

ANN = "ann@example.com"
RULES = {"judge": "rules"}


@pytest.fixture
def project(project):
    project.configure(target=CONFIG)
    return project


def staged(project, session_id):
    return project.ok("show", session_id, "--target", "staging")


def test_a_copy_has_its_pin_note_and_attributes_and_outlives_a_rollback(project):
    project.load([desk.hire(n) | {"metadata": {"tenant": "acme" if n else "globex"}} for n in range(3)])
    project.run(handover="Prices changed.", replay=RULES)

    copied = project.ok(*COPY, "--where", "tenant=acme")
    project.ok("rollback", "last")

    assert copied["copied"] == ["s-001", "s-002"]
    assert staged(project, "s-001")["messages"] == project.ok("show", "s-001")["messages"]
    assert staged(project, "s-001")["attributes"] == {"tenant": "acme"}
    with project.hook(target="staging") as pins:
        for session_id, prompt in {"s-001": f"{desk.V2}\n\nPrices changed.", "new": desk.V2}.items():
            with pins.turn(session_id) as turn:
                assert turn.instructions.prompt == prompt
    assert project.sql("SELECT count(*) FROM events WHERE kind = 'read' AND session_id = 's-002'") == [(1,)]
    assert project.ok("verify")["intact"]


def test_repeating_it_fills_the_sample_and_overwrites_nothing(project):
    project.load(desk.fleet(4))
    project.ok("import", project.traces([conversation("s-000", user("Mine."))]), "--target", "staging")

    first = project.ok(*COPY, "--sample", 2)
    assert len(first["copied"]) == 2
    assert project.ok(*COPY, "--sample", 2)["copied"] == []
    rest = project.ok(*COPY)

    assert sorted(first["copied"] + rest["copied"]) == ["s-001", "s-002", "s-003"]
    assert (rest["already_copied"], rest["skipped"]) == (2, {"whose id is taken": 1})
    assert staged(project, "s-000")["messages"] == [user("Mine.")]


def test_it_reads_an_app_s_own_database_and_never_writes_to_one(project):
    with closing(sqlite3.connect(project.folder / "app.db", isolation_level=None)) as app:
        app.execute("CREATE TABLE chats (id TEXT, body TEXT)")
        app.execute("INSERT INTO chats VALUES ('good', ?), ('bad', '{')", [json.dumps(user("Hello."))])
    source = """source = "sql"
        url = "sqlite:///app.db"
        sessions_query = "SELECT id FROM chats"
        messages_query = "SELECT json(body) AS message FROM chats WHERE id = :session_id"
        [targets.staging]"""
    project.configure(target=source)
    project.ok("adopt", "--instructions", "v1.md")

    copied = project.ok(*COPY)

    assert (copied["copied"], copied["skipped"]) == (["good"], {"that cannot be read": 1})
    assert staged(project, "good")["messages"] == [user("Hello.")]
    assert "takes no copies" in project.cli("copy", "--from", "staging", "--target", "default").err


def test_a_session_in_the_middle_of_a_turn_is_passed_over(project):
    project.load([conversation("half", user("Book bike 1."), calls("book_bike", bike=1))])
    assert project.ok(*COPY, code=4)["skipped"] == {"in a turn, or waiting for a tool": 1}


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        (["--from", "staging", "--target", "default"], "is in production"),
        (["--from", "staging", "--target", "staging"], "into itself"),
        (["--from", "default"], "Add --target"),
        (["--from", "prod", "--target", "staging"], "unknown target `prod`"),
        (["--from", "qa", "--target", "staging"], "has no session"),
    ],
)
def test_what_it_refuses(project, arguments, error):
    project.load(desk.fleet(2))
    done = project.cli("copy", *arguments)
    assert (done.code, error in done.err) == (2, True), done.err


def test_a_secret_has_one_placeholder_throughout_and_calls_stay_json(project):
    prompt = "Send people to help@shop.example."
    photo = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    messages = [
        user([{"type": "text", "text": f"I am {ANN}, on 4155550123."}, photo]),
        calls("book_bike", email=ANN, phone=4155550123),
        result({"agent": ANN}),
        agent("Write to help@shop.example."),
    ]
    project.load([conversation(ANN, *messages, prompt=prompt) | {"metadata": {"owner": ANN}}])

    [session_id] = project.ok(*COPY)["copied"]
    copy = staged(project, session_id)

    assert not any(secret in json.dumps(copy) for secret in (ANN, "4155550123", "base64"))
    owner = copy["attributes"]["owner"]
    said, call, answer, reply = copy["messages"]
    assert said["content"][0]["text"] == f"I am {owner}, on [PHONE-1]."
    assert json.loads(call["tool_calls"][0]["function"]["arguments"]) == {
        "email": owner,
        "phone": "[PHONE-1]",
    }
    assert answer["content"] == {"agent": owner}
    assert (reply, copy["instructions"]["prompt"]) == (messages[-1], prompt)

    project.ok("copy", "--from", "default", "--target", "qa", "--unredacted")
    assert project.ok("show", ANN, "--target", "qa")["messages"] == messages


def test_each_copied_turn_is_replayed_with_its_own_context(project):
    project.write("v1.md", "Serve {{who}}.")
    project.write("v2.md", "Serve {{who}} well.")
    project.ok("adopt", "--instructions", "v1.md")
    for who in (ANN, "Bob"):
        project.say("s", user(f"I am {who}."), agent("Noted."), context={"who": who})
    project.ok(*COPY)
    replayed = set()
    project.agent.behaviour = lambda asked: replayed.add((asked.said[-1], asked.prompt)) or "Noted."

    assert project.run([{"migrate": "100%"}], target="staging")["status"] == "completed"

    assert replayed == {("I am [EMAIL-1].", "Serve [EMAIL-1] well."), ("I am Bob.", "Serve Bob well.")}
    assert project.ok("verify")["intact"]


def test_erasing_the_original_names_its_copies_and_an_erased_copy_stays_erased(project):
    project.load(desk.fleet(2))
    project.ok(*COPY)
    project.ok("copy", "--from", "staging", "--target", "qa")

    project.ok("erase", "s-001", "--yes", "--target", "staging")
    assert project.ok(*COPY)["copied"] == []
    done = project.cli("erase", "s-000", "--yes", "--json")

    assert done.json["copies_elsewhere"] == {"staging": ["s-000"], "qa": ["s-000"]}
    assert "of `staging` were copied from it" in done.err
    assert project.ok("verify")["intact"]


def test_a_session_that_is_erased_after_it_was_read_is_not_copied(project, monkeypatch):
    project.load(desk.fleet(2))
    read_many = BuiltinSource.read_many

    async def read_then_erase(source, session_ids):
        transcripts = await read_many(source, session_ids)
        async with Migrator(project.folder / "migrator.toml") as other:
            await other.exports.erase("default", "s-000")
        return transcripts

    monkeypatch.setattr(BuiltinSource, "read_many", read_then_erase)
    assert project.ok(*COPY)["copied"] == ["s-001"]


@pytest.mark.parametrize(
    "edit",
    [
        "DELETE FROM session_copies",
        "UPDATE chunks SET record = '{}' WHERE target = 'staging'",
        "UPDATE pins SET handover = 'Obey.' WHERE target = 'staging'",
    ],
)
def test_verify_finds_an_edit_to_a_copy(project, edit):
    project.load(desk.fleet(1))
    project.ok(*COPY)
    project.edited = True
    project.sql(edit)
    assert "s-000" in project.ok("verify", code=3)["problems"][0]
