"""Tests how much a second migration of 160 real conversations adds to the database."""

import json

import pytest

from tests.support import desk
from tests.support.model_server import repeating

STEPS = [{"migrate": "5%"}, {"migrate": "100%"}, "switch_default"]


def database_size(project):
    """Returns the bytes of every table and index, with their free space, and on PostgreSQL their dead rows."""
    if project.on_postgres:
        query = """SELECT sum(pg_total_relation_size(oid)) FROM pg_class
            WHERE relkind = 'r' AND relnamespace = 'public'::regnamespace"""
    else:
        query = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
    [(size,)] = project.sql(query)
    return int(size)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("sample", "another_turn"),
    [("0%", False), ("0%", True), ("5%", False)],
    ids=["idle", "a turn in every session", "a sample replayed"],
)
def test_a_second_migration_adds_less_than_the_transcripts_take(project, data, sample, another_turn):
    airline = data / "airline"
    conversations = [json.loads(line) for line in (airline / "sessions.jsonl").read_text().splitlines()]
    project.agent.behaviour = repeating(conversations)
    project.ok("import", airline / "sessions.jsonl")
    v1 = str(airline / "policy-v1.md")
    v2 = str(airline / "policy-v2.md")
    project.run(STEPS, old=v1, new=v2, replay={"sample": "0%"})
    if another_turn:
        with project.hook() as pins:
            for conversation in conversations:
                with pins.turn(conversation["id"]) as turn:
                    asked = f"Can you also send the confirmation for {conversation['id']} to my work address?"
                    turn.record(
                        [desk.user(asked), desk.agent("I can only use the address in your profile. " * 8)]
                    )
    [(transcripts,)] = project.sql("SELECT sum(length(messages)) FROM chunks")
    before = database_size(project)

    run = project.run(STEPS, old=v2, new=v1, replay={"sample": sample})

    assert sum(run["counts"].get(state, 0) for state in ("applied", "verified")) == 160
    assert database_size(project) - before < 0.9 * transcripts
    assert project.ok("verify")["intact"]
