"""What a new session starts on under a ramp, when the store is locked, gone or older than the hook."""

from contextlib import contextmanager

import pytest

from migrator.core.sessions import Pin
from migrator.hooks import transactions
from migrator.hooks.first_pins import FirstPin, RampKnowledge, choose_first_pins, store_first_pins
from migrator.store import Tx
from migrator.store.tables.turns import TurnRecord
from tests.support import desk
from tests.support.desk import V1, V2
from tests.support.project import eventually
from tests.support.promises import assert_promises_kept
from tests.support.stepper import Stepper
from tests.support.tenants import UNCHECKED, begin, ramp_up, say

ACME = {"where": {"tenant": "acme"}}


@pytest.fixture(autouse=True)
def _loaded(project):
    project.load(desk.fleet(2))
    begin(project, ["s-000"], tenant="acme")


@pytest.fixture
def write(project):
    """Runs a function as a write transaction, while a ramp takes every new session of one tenant."""
    ramp_up(project, "100%", sessions=ACME)
    stepper = Stepper(project).open()
    yield stepper.write
    stepper.close()


def turn_of(session_id, **more):
    return TurnRecord(
        f"t-{session_id}", "default", session_id, {}, 4e9, attributes={"tenant": "acme"}, **more
    )


def delivered(project, *session_ids):
    eventually(lambda: all(project.said(session_id) for session_id in session_ids))


@contextmanager
def unreadable(project):
    project.sql("ALTER TABLE pins RENAME TO away")
    yield
    project.sql("ALTER TABLE away RENAME TO pins")


@pytest.mark.parametrize("rolled_back", [False, True])
def test_a_first_turn_that_a_locked_store_served_is_pinned_late(project, rolled_back):
    ramp_up(project, "100%", sessions=ACME)
    spool = project.folder / "spool"
    with project.locked(), project.hook(timeout=0.5, spool=spool) as pins:
        assert say(pins, "new", tenant="acme") == V2
    if rolled_back:
        project.ok("rollback", "last")
    with project.hook(spool=spool):
        delivered(project, "new")
    assert project.pinned()["new"] == (V1 if rolled_back else V2)
    assert project.sql("SELECT count(*) FROM ramp_draws") == [(int(not rolled_back),)]
    assert_promises_kept(project)


@pytest.mark.sqlite
def test_from_memory_a_ramp_takes_no_session_since_it_may_be_an_old_one(project):
    ramp_up(project, "100%", sessions=ACME)
    with project.hook() as pins:
        with unreadable(project):
            assert [say(pins, name, tenant="acme") for name in ("s-001", "new")] == [V1, V1]
        delivered(project, "new")
        assert say(pins, "new", tenant="acme") == V1
    assert_promises_kept(project)


@pytest.mark.sqlite
def test_from_memory_a_tenant_that_was_switched_keeps_its_instructions(project):
    project.run(sessions=ACME, **UNCHECKED)
    with project.hook() as pins:
        with unreadable(project):
            assert [say(pins, name, tenant=name) for name in ("acme", "globex")] == [V2, V1]
        delivered(project, "acme", "globex")
    assert (project.pinned()["acme"], project.pinned()["globex"]) == (V2, V1)
    assert_promises_kept(project)
    project.ok("rollback", "last")
    assert project.prompts() == {V1}


@pytest.mark.sqlite
def test_a_session_that_was_served_from_memory_is_not_new_though_its_turn_is_still_spooled(project):
    ramp_up(project, "100%", sessions=ACME)
    with project.hook() as pins, pytest.MonkeyPatch.context() as patch:
        patch.setattr(transactions, "pin_late", lambda *_: 1 / 0)
        with unreadable(project):
            say(pins, "new", tenant="acme")
        probes = (f"probe-{number}" for number in range(10_000))
        eventually(lambda: say(pins, next(probes), tenant="acme") == V2)
        assert say(pins, "new", tenant="acme") == V1


@pytest.mark.sqlite
def test_a_store_without_ramps_gives_the_default(project):
    project.sql("DROP TABLE ramp_draws")
    project.sql("DROP TABLE ramps")
    assert begin(project, ["new"], tenant="acme") == {"new": V1}
    assert project.sql("SELECT count(*) FROM chunks WHERE session_id = 'new'") == [(1,)]


def test_a_pin_that_an_older_hook_stored_without_a_draw_verifies_and_rolls_back(project, write):
    begin(project, ["new"], tenant="acme")
    project.sql("DELETE FROM ramp_draws")
    assert_promises_kept(project)
    assert project.ok("rollback", "last")["rollback"]["born"] == 1
    assert project.prompts() == {V1}
    assert_promises_kept(project)


def test_a_hook_that_loses_the_race_to_pin_a_session_takes_the_winners_pin(project, write):
    def race(tx):
        chosen = choose_first_pins(tx, [turn_of("new")], RampKnowledge())
        default = tx.pins.default("default")
        store_first_pins(tx, "default", {"new": FirstPin(default)})
        return store_first_pins(tx, "default", chosen), Pin(default.digest)

    pins, default = write(race)
    assert pins == {"new": default}
    assert project.sql("SELECT * FROM ramp_draws") == []


class CountingSql:
    def __init__(self, sql):
        self._sql = sql
        self.trips = []

    def __getattr__(self, name):
        def call(*arguments):
            if name == "run_many":
                arguments = (arguments[0], list(arguments[1]))
            if name != "now" and (name != "run_many" or arguments[1]):
                self.trips.append(arguments[0])
            return getattr(self._sql, name)(*arguments)

        return call


def test_a_ramp_costs_a_known_session_nothing_and_a_new_one_one_round_trip(write):
    def trips(tx, session_id):
        sql = CountingSql(tx.sql)
        transactions.begin_turns(
            Tx(sql), [turn_of(session_id)], RampKnowledge(store_has_ramps=True), record_hook_versions=True
        )
        return sql.trips

    known = write(trips, "s-000")
    assert not [statement for statement in known if "ramp" in statement]
    # Without ramps, a new session reads the default and stores its pin.
    assert len(write(trips, "new")) == len(known) + 2 + 1
