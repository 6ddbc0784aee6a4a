"""Tests each condition of storing a snapshot and of changing a pin, with all the others met."""

from dataclasses import replace

import pytest

from migrator.core.holds import HoldKind
from migrator.core.runs import RunStatus
from migrator.core.snapshots import ValidationOutcome
from migrator.rollout.apply import Obstacle
from migrator.rollout.rollback import roll_back
from tests.support import desk
from tests.support.desk import V1, V2
from tests.support.stepper import OPERATOR, OTHER, RUN, SESSION

MOVED_ON = "busy: it moved on after its snapshot"
NOT_VALID = "its stored snapshot is not valid"
PROBES = [{"ask": "Hello.", "includes": ["Noted"]}]


def assert_stayed(stepper, state, reason=""):
    move = stepper.move()
    assert (stepper.prompt(), move.state, move.reason) == (V1, state, reason)


def test_a_session_with_nothing_in_its_way_moves(stepper):
    stepper.start(handover="Prices are unchanged.")
    stepper.apply(stepper.ready())

    assert (stepper.prompt(), stepper.move().state, stepper.check().kind) == (V2, "applied", "verify")
    assert stepper.read(lambda tx: tx.pins.get("default", SESSION)).handover == "Prices are unchanged."


# The run


@pytest.mark.parametrize("status", [status for status in RunStatus if status is not RunStatus.RUNNING])
def test_nothing_moves_unless_the_run_is_running(stepper, status):
    move = stepper.start().ready()
    stepper.update(status=status)
    stepper.apply(move)
    assert_stayed(stepper, "ready")


@pytest.mark.parametrize(
    ("kind", "prompt"), [(HoldKind.FLAGGED, V1), (HoldKind.BUDGET, V1), (HoldKind.SNAPSHOT, V2)]
)
def test_a_hold_stops_a_move_only_if_it_reaches_moves(stepper, kind, prompt):
    move = stepper.start().ready()
    stepper.hold(kind, OTHER)
    stepper.apply(move)
    assert stepper.prompt() == prompt


def test_nothing_moves_once_the_window_has_closed(stepper):
    move = stepper.start(window="1h").ready()
    stepper.close_window()
    stepper.apply(move)
    assert_stayed(stepper, "ready")


@pytest.mark.parametrize("steps", [[{"migrate": 1}, {"migrate": 1}], [{"migrate": 1}]], ids=["later", "none"])
def test_a_session_does_not_move_before_its_wave(stepper, steps):
    second = stepper.start(steps).read(lambda tx: tx.moves.session_ids(RUN))[1]
    stepper.apply(stepper.ready(second))
    assert (stepper.prompt(second), stepper.move(second).state) == (V1, "ready")


# The move


def test_a_session_that_was_taken_out_of_the_run_does_not_move(stepper):
    move = stepper.start().ready()
    stepper.write(lambda tx: roll_back(tx, RUN, OPERATOR, session_id=SESSION))
    stepper.apply(move)
    assert_stayed(stepper, "skipped", "rolled back by ops1")


def test_an_apply_that_is_delivered_twice_changes_the_pin_once(stepper):
    move = stepper.start().ready()
    stepper.apply(move)
    stepper.apply(move)
    assert (stepper.move().state, len(stepper.logged("applied"))) == ("applied", 1)


def test_a_late_apply_of_an_earlier_snapshot_leaves_the_later_one_alone(stepper):
    earlier = stepper.start().ready()
    stepper.project.say(SESSION)
    stepper.apply(earlier)
    later = stepper.ready()

    stepper.apply(earlier)

    assert stepper.move() == later


# The snapshot


def test_a_session_does_not_move_on_a_snapshot_that_is_not_valid(stepper):
    stepper.apply(stepper.start().ready(valid=False))
    assert_stayed(stepper, "pending", NOT_VALID)


@pytest.mark.parametrize(
    "damage",
    ["DELETE FROM snapshot_contents", "UPDATE snapshot_contents SET exact = replace(exact, '$12', '$13')"],
    ids=["gone", "altered"],
)
def test_a_session_does_not_move_without_its_exact_copy(stepper, damage):
    move = stepper.start().ready()
    stepper.project.sql(damage)
    stepper.apply(move)
    assert_stayed(stepper, "pending", NOT_VALID)


# The session


def test_a_session_does_not_move_in_a_turn_that_its_snapshot_has_counted(stepper):
    with stepper.start().project.hook() as pins, pins.turn(SESSION):
        stepper.apply(stepper.ready())
    assert_stayed(stepper, "pending", MOVED_ON)


def test_a_session_does_not_move_after_a_turn_that_its_source_does_not_show_yet(stepper):
    move = stepper.start().ready()
    with stepper.project.hook() as pins, pins.turn(SESSION):
        pass
    stepper.apply(move)
    assert_stayed(stepper, "pending", MOVED_ON)


def test_a_session_does_not_move_after_messages_that_never_passed_the_hook(stepper):
    move = stepper.start().ready()
    longer = desk.hire(0)
    longer["messages"] += [desk.user("Thanks."), desk.agent("Noted.")]
    stepper.project.load([longer])
    stepper.apply(move)
    assert_stayed(stepper, "pending", MOVED_ON)


def test_a_session_does_not_move_if_its_pin_has_been_set_since(stepper):
    move = stepper.start().ready()
    stepper.write(lambda tx: tx.pins.change("default", SESSION, move.from_digest, None, "A later note."))
    stepper.apply(move)
    assert_stayed(stepper, "pending", MOVED_ON)


def test_a_session_does_not_move_if_its_pin_is_gone(stepper):
    move = stepper.start().ready()
    stepper.project.sql("DELETE FROM pins")
    stepper.apply(move)
    assert (stepper.move().state, stepper.move().reason) == ("pending", MOVED_ON)


# Storing a snapshot


@pytest.mark.parametrize(
    ("validation", "risk", "hold"),
    [
        ({"outcome": ValidationOutcome.HALT}, "normal", HoldKind.HALT),
        ({"outcome": ValidationOutcome.REVIEW}, "normal", HoldKind.SNAPSHOT),
        ({"outcome": ValidationOutcome.REVIEW, "valid": False}, "normal", HoldKind.INVALID),
        ({"outcome": ValidationOutcome.REVIEW, "valid": False}, "high", HoldKind.INVALID),
        ({}, "high", HoldKind.SIGN_OFF),
    ],
)
def test_a_snapshot_that_needs_a_person_is_not_ready(stepper, validation, risk, hold):
    stepper.start(risk=risk)
    assert stepper.store_snapshots(stepper.capture(**validation)) == []
    assert (stepper.move().state, stepper.holds()) == ("review", [hold])


@pytest.mark.parametrize(("fields", "detail"), [([], "Bad"), (["user_intent"], "Bad (invalid: user_intent)")])
def test_a_ticket_names_the_fields_that_are_invalid(stepper, fields, detail):
    stepper.start().store_snapshots(
        stepper.capture(outcome=ValidationOutcome.HALT, reason="Bad", invalid_fields=fields)
    )
    assert [hold.detail for hold in stepper.read(lambda tx: tx.holds.list_open(RUN))] == [detail]


def test_of_two_snapshots_for_one_move_only_the_first_is_stored(stepper):
    first = stepper.start().capture()
    second = stepper.capture()
    stepper.store_snapshots(first)

    assert stepper.store_snapshots(second) == []
    assert stepper.read(lambda tx: tx.snapshots.ids()) == [first.snapshot.id]


def test_a_lasting_obstacle_skips_the_session(stepper):
    stepper.start().store_snapshots(Obstacle(stepper.move(), "it is gone", lasting=True))
    assert_stayed(stepper, "skipped", "it is gone")


def test_a_passing_obstacle_defers_the_session_and_each_reason_is_logged_once(stepper):
    stepper.start()
    for reason in ("busy", "busy", "waiting"):
        stepper.store_snapshots(Obstacle(stepper.move(), reason))

    assert_stayed(stepper, "pending", "waiting")
    assert [event.detail for event in stepper.logged("deferred")] == ["busy", "waiting"]


def test_a_session_that_is_busy_beyond_the_patience_is_skipped(stepper):
    stepper.start().store_snapshots(Obstacle(replace(stepper.move(), deferred_at=1), "busy"))
    assert_stayed(stepper, "skipped", "the wave's patience ran out; busy")


# The check that a move gets

SILENT = [desk.conversation(SESSION, desk.user("Hello."))]
NO_REPLY = "not replayed: it has no reply to compare"
UNSAMPLED = "not replayed: outside the sample"


@pytest.mark.parametrize(
    ("keys", "kind", "reason"),
    [
        ({"replay": {"sample": "0%"}}, None, UNSAMPLED),
        ({"replay": {"sample": "0%"}, "probes": PROBES}, "probe", UNSAMPLED),
        ({"sessions": SILENT}, None, NO_REPLY),
        ({"sessions": SILENT, "probes": PROBES}, "probe", NO_REPLY),
        ({"probes": PROBES}, "verify", ""),
    ],
)
def test_a_move_says_why_it_gets_no_replay(stepper, keys, kind, reason):
    stepper.start(**keys).migrate(SESSION)
    check = stepper.check()
    assert (check and check.kind, stepper.move().reason) == (kind, reason)


@pytest.mark.parametrize(("passed", "checked"), [(0, True), (1000, False)])
def test_an_automatic_sample_thins_out_only_after_enough_checks(stepper, passed, checked):
    stepper.start(replay={"sample": "auto"})
    stepper.project.sql("UPDATE steps SET checkable = 1000")
    earlier = replace(stepper.queue("verify", OTHER), verdict="pass")
    stepper.write(lambda tx: tx.checks.queue(replace(earlier, session_id=f"e-{n}") for n in range(passed)))

    assert bool(stepper.migrate(SESSION).check()) == checked


@pytest.mark.parametrize(
    ("keys", "verdict"),
    [
        ({}, None),
        ({"replay": {"sample": "0%"}, "probes": PROBES}, None),
        ({"replay": {"sample": "0%"}}, "block"),
    ],
)
def test_a_session_that_is_put_back_has_its_check_reopened_if_the_run_checks_moves(stepper, keys, verdict):
    stepper.start(**keys).queue("verify", step=0)
    stepper.project.sql("UPDATE checks SET verdict = 'block'")
    assert stepper.migrate(SESSION).check().verdict == verdict
    assert stepper.move().reason == (UNSAMPLED if verdict else "")
