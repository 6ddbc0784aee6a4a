"""Attributes and signals reach the store, through an outage too, and a bad one never fails a turn."""

import asyncio
import uuid

import pytest

import migrator
from tests.support import desk
from tests.support.desk import V1
from tests.support.project import eventually


@pytest.fixture(autouse=True)
def _adopted(project):
    project.ok("adopt", "--instructions", "v1.md")


def attributes(project):
    return dict(project.sql("SELECT name, value FROM attributes"))


def signals(project):
    return sorted(project.sql("SELECT name, value FROM signals"))


def test_attributes_are_stored_as_text_when_the_turn_begins_and_later_ones_replace_them(project):
    tenant = uuid.UUID(int=7)
    with project.hook() as pins:
        with pins.turn("s", attributes={"tenant": tenant, "vip": False, "seats": 3.0}):
            assert attributes(project) == {"tenant": str(tenant), "vip": "false", "seats": "3"}
        with pins.turn("s", attributes={"vip": True}):
            pass

    assert attributes(project) == {"tenant": str(tenant), "vip": "true", "seats": "3"}


def test_a_turn_knows_its_version(project):
    [(digest,)] = project.sql("SELECT digest FROM defaults")
    with project.hook() as pins, pins.turn("s") as turn:
        assert turn.version == digest[:12]
    with project.hook(target="other", fallback="Help.") as pins, pins.turn("s") as turn:
        assert turn.version == "fallback"


def test_a_failed_turn_keeps_its_signals_and_a_late_one_still_names_it(project):
    with project.hook() as pins:
        with pytest.raises(KeyError), pins.turn("s") as turn:  # noqa: PT012
            turn.signal("escalated", True)
            raise KeyError
        turn.signal("rating", 2)

    assert signals(project) == [("escalated", 1), ("rating", 2)]
    assert project.sql("SELECT DISTINCT turn_id FROM signals") == project.sql("SELECT * FROM failed_turns")


async def test_a_later_signal_is_sent_whether_or_not_it_is_awaited(project):
    async with migrator.connect(project.url) as pins:
        await pins.signal("s", "awaited", 1.5)
        assert signals(project) == [("awaited", 1.5)]
        await asyncio.gather(pins.signal("s", "bad", "text"), pins.signal("", "bad", 1))
        pins.signal("s", "forgotten", False)

    assert signals(project) == [("awaited", 1.5), ("forgotten", 0)]


def test_what_is_bad_is_dropped_with_one_warning_that_quotes_no_value(project, caplog):
    given = {"ok": 1, "list": ["secret"], "long": "secret" * 50, "a secret": 1, "nan": float("nan")}
    bad_signals = [("text", "secret"), ("huge", 10**400), ("failed", 1), ("tokens", -1), ("a secret", 1)]
    with project.hook() as pins:
        for _ in range(2):
            with pins.turn("s", attributes=given) as turn:
                for name, value in bad_signals:
                    turn.signal(name, value)
        with pins.turn("s", attributes="secret"):
            pass

    assert (attributes(project), signals(project)) == ({"ok": "1"}, [])
    assert len(caplog.records) == 10
    assert "secret" not in caplog.text


def test_a_turn_has_only_so_many_attributes_and_signals(project):
    with project.hook() as pins, pins.turn("s", attributes={f"a{n}": n for n in range(40)}) as turn:
        for number in range(70):
            turn.signal("step", number)

    assert (len(attributes(project)), len(signals(project))) == (32, 64)


REPLY = {"role": "assistant", "content": "Hi."}
CACHED = {"input_tokens": 3, "output_tokens": 4, "cache_read_input_tokens": 20}


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        (REPLY, []),
        (REPLY | {"usage": {"prompt_tokens": "many"}}, []),
        (REPLY | {"usage": {"prompt_tokens": 3, "completion_tokens": 4}}, [("tokens", 14)]),
        (REPLY | {"type": "message", "usage": CACHED}, [("tokens", 54)]),
        ({"type": "ai", "content": "Hi.", "usage_metadata": {"total_tokens": 9}}, [("tokens", 18)]),
        (
            {
                "candidates": [{"content": {"role": "model", "parts": [{"text": "Hi."}]}}],
                "usageMetadata": {"totalTokenCount": 5},
            },
            [("tokens", 10)],
        ),
        (
            {
                "output": {"message": {"role": "assistant", "content": [{"text": "Hi."}]}},
                "usage": {"totalTokens": 6},
            },
            [("tokens", 12)],
        ),
    ],
)
def test_tokens_are_those_that_the_recorded_messages_report(project, reply, expected):
    with project.hook() as pins, pins.turn("s") as turn:
        turn.record(iter([desk.user("Hello."), reply, reply]))

    assert signals(project) == expected


def test_tokens_that_the_app_states_replace_those_that_were_counted(project):
    with project.hook() as pins, pins.turn("s") as turn:
        turn.record([REPLY | {"usage": CACHED}])
        turn.signal("tokens", 100)
        turn.signal("tokens", 50)

    assert signals(project) == [("tokens", 150)]


@pytest.mark.sqlite
def test_they_outlast_an_outage_and_a_late_turn_brings_back_no_older_value(project):
    spool = project.folder / "spool"
    project.say("s", attributes={"plan": "gold", "vip": False})
    with project.hook(timeout=0.3, spool=spool, fallback=V1) as pins, project.locked():
        with pins.turn("s", attributes={"plan": "silver", "vip": True}) as turn:
            turn.signal("escalated", True)
        pins.signal("s", "rating", 2)
        held = spool.rename(project.folder / "held")
    project.say("s", attributes={"plan": "gold"})

    assert project.ok("store", "deliver", held) == {"delivered": 1, "left": 0}

    assert attributes(project) == {"plan": "gold", "vip": "true"}
    assert signals(project) == [("escalated", 1), ("rating", 2)]
    assert not list(held.iterdir())


@pytest.mark.sqlite
def test_a_signal_that_no_folder_takes_waits_in_memory(project, monkeypatch):
    not_a_folder = project.folder / "v1.md"
    monkeypatch.setenv("XDG_STATE_HOME", str(not_a_folder))
    with project.hook(timeout=0.3, spool=not_a_folder) as pins:
        with project.locked():
            pins.signal("s", "rating", 2)
        assert eventually(lambda: signals(project)) == [("rating", 2)]


def test_a_signal_after_the_hook_has_closed_is_delivered_by_the_next(project):
    with project.hook() as pins:
        pass
    pins.signal("s", "rating", 2)

    project.say("s")

    assert signals(project) == [("rating", 2)]


def test_a_store_without_their_tables_takes_the_rest_of_the_turn(project):
    for table in ("attributes", "signals"):
        project.sql(f"DROP TABLE {table}")
    with project.hook() as pins:
        with pins.turn("s", attributes={"vip": True}) as turn:
            turn.signal("rating", 2)
            turn.record([desk.user("Kept.")])
        pins.signal("s", "rating", 3)

        assert project.sql("SELECT count(*) FROM chunks") == [(1,)]


def test_erase_removes_one_sessions_attributes_and_signals(project):
    with project.hook() as pins:
        for session_id in ("erased", "kept"):
            with pins.turn(session_id, attributes={session_id: True}) as turn:
                turn.signal(session_id, 1)
            pins.signal(session_id, session_id, 2)

    project.ok("erase", "erased", "--yes")

    assert (attributes(project), signals(project)) == ({"kept": "true"}, [("kept", 1), ("kept", 2)])


def test_prune_removes_old_signals_unless_a_run_is_open_and_keeps_attributes(project):
    project.say("s", attributes={"vip": True})
    with project.hook() as pins:
        pins.signal("s", "old", 1)
        pins.signal("s", "recent", 1)
    project.sql("UPDATE signals SET at = at - 31 * 86400 WHERE name = 'old'")
    project.run([{"approve": "Go on?"}, {"migrate": "100%"}], code=4)
    assert project.ok("prune")["signals"] == 0
    project.ok("rollback", "last")

    assert project.ok("prune")["signals"] == 1

    assert (attributes(project), signals(project)) == ({"vip": "true"}, [("recent", 1)])
    assert project.cli("verify").code == 0
