"""A PostgreSQL store that is far away, silent, down, or behind a pooler."""

import asyncio
import logging
from contextlib import AsyncExitStack, closing, contextmanager

import pytest

import migrator
from tests.support import desk
from tests.support.desk import V1, V2, user
from tests.support.project import eventually
from tests.support.promises import assert_promises_kept
from tests.support.relay import Relay

pytestmark = pytest.mark.postgres


@pytest.fixture
def link(project):
    project.load(desk.fleet(2))
    with closing(Relay(project.url)) as relay:
        yield relay


@contextmanager
def down(postgres):
    postgres.crash()
    try:
        yield
    finally:
        postgres.start()


def say(pins, session_id, text="Hello."):
    with pins.turn(session_id) as turn:
        turn.record([user(text)])
        return turn.instructions.prompt


def test_no_turn_is_lost_through_a_pooler_and_a_run_completes(project, pgbouncer):
    project.url = pgbouncer.through(project.url)
    project.configure()
    project.load(desk.fleet(20))

    async def talk(pins, number):
        for _ in range(15):
            async with pins.turn(f"new-{number}") as turn:
                turn.record([user("Hello.")])

    async def all_talk():
        async with migrator.connect(project.url, timeout=60) as pins:
            await asyncio.gather(*(talk(pins, number) for number in range(20)))
            assert project.sql("SELECT count(*) FROM chunks WHERE turn_id IS NOT NULL") == [(300,)]

    asyncio.run(all_talk())
    assert project.run()["status"] == "completed"
    assert_promises_kept(project)
    project.ok("erase", "new-0", "--yes")


def test_a_long_spool_drains_over_a_slow_link_in_order(project, link):
    with migrator.connect_sync(link.url, timeout=1, spool=project.folder / "spool") as pins:
        link.silent = True
        for number in range(450):
            assert say(pins, f"new-{number % 3}", str(number)) == V1
        link.delay = 0.02
        link.silent = False
        eventually(lambda: not any((project.folder / "spool").iterdir()))

    assert project.said("new-1") == list(map(str, range(1, 450, 3)))


async def test_many_open_turns_keep_their_leases_over_a_slow_link(project, link):
    link.delay = 0.01
    async with migrator.connect(link.url) as pins, AsyncExitStack() as turns:
        await asyncio.gather(*(turns.enter_async_context(pins.turn(f"new-{n}")) for n in range(400)))
        renewed = "SELECT count(*) FROM turns WHERE lease_until > started_at + 19"
        await asyncio.to_thread(eventually, lambda: project.sql(renewed) == [(400,)])
        link.delay = 0


def test_two_processes_that_deliver_one_spool_store_each_turn_once(project, link, app):
    spool = project.folder / "spool"
    link.silent = True
    with migrator.connect_sync(link.url, timeout=0.5, spool=spool, fallback=V1) as pins:
        for number in range(300):
            say(pins, f"new-{number % 7}", str(number))
    link.silent = False
    link.delay = 0.01

    connecting = [app().send("connect", store=link.url, target="default", spool=str(spool)) for _ in range(2)]

    assert [one.result() for one in connecting] == [None, None]
    eventually(lambda: not any(spool.iterdir()))
    assert project.said("new-0") == list(map(str, range(0, 300, 7)))
    assert project.sql(
        "SELECT CAST(sum(revision) AS INTEGER) FROM transcripts WHERE session_id LIKE 'new%'"
    ) == [(300,)]


def test_an_app_with_a_fallback_starts_in_an_outage_and_catches_up(project, postgres, app):
    project.load(desk.fleet(1))
    project.say("s-000", user("Before."))
    skewed = app(skew=-120)
    with down(postgres):
        with pytest.raises(migrator.StoreError), project.hook():
            pass
        skewed.connect(project.url, fallback="Fallback.")
        assert skewed.say("s-000", "During.") == "Fallback."

    eventually(lambda: skewed.say("other", "Hello.") == V1)
    eventually(lambda: project.said("s-000")[2:] == ["Before.", "During."])


def test_a_refused_connection_at_the_start_is_logged_as_an_error(project, postgres, caplog):
    with down(postgres), project.hook(fallback="Fallback."):
        pass
    assert any(record.levelno == logging.ERROR and "address" in record.message for record in caplog.records)


@pytest.mark.parametrize("mistake", [("/test", "/nowhere"), ("postgres@", "nobody:hunter2@")])
def test_a_wrong_database_or_role_is_loud_even_with_a_fallback(project, mistake):
    project.load(desk.fleet(1))
    with (
        pytest.raises(migrator.StoreError) as raised,
        migrator.connect_sync(project.url.replace(*mistake), fallback="F"),
    ):
        pass
    assert "hunter2" not in str(raised.value)


def test_a_spool_follows_its_store_to_a_new_address(project, link):
    project.run()
    with migrator.connect_sync(link.url, timeout=2, spool=project.folder / "spool") as pins:
        link.silent = True
        assert say(pins, "new", "Spooled.") == V2

    assert project.ok("store", "deliver", "spool")["delivered"] == 1


def test_commands_find_the_default_spool_of_an_app_that_has_another_address(project, link):
    with migrator.connect_sync(link.url, timeout=2) as pins:
        link.silent = True
        say(pins, "new", "Spooled.")

    assert "1 turn on this machine" in project.cli("doctor").out
    assert project.ok("store", "deliver")["delivered"] == 1


def test_a_store_too_slow_for_a_turns_write_still_serves_the_committed_pin(project, link, caplog):
    project.run()
    with migrator.connect_sync(link.url, timeout=3) as pins:
        assert say(pins, "s-000", "Before.") == V2
        link.delay = 0.19
        say(pins, "s-000", "Slowly.")
        eventually(lambda: "Raise `timeout`" in caplog.text)
        project.ok("rollback", "last")

        assert eventually(lambda: say(pins, "s-000", "After.") == V1)
        eventually(lambda: project.said("s-000")[2:5] == ["Before.", "Slowly.", "After."])
        link.delay = 0
