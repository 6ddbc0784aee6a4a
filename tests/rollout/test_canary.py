"""A watch compares what users got through the real hook, and acts on it."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from migrator.core.errors import OutageError
from migrator.rollout.actions import BlockForHarm, LookAtSignals
from migrator.rollout.canary.look import take_look
from migrator.rollout.next_action import next_action
from migrator.rollout.perform_action import perform_next_action
from migrator.rollout.run_state import read_run_state
from migrator.sources.builtin import BuiltinSource
from tests.support import desk
from tests.support.desk import V1, V2, agent, calls, result, user
from tests.support.project import eventually
from tests.support.promises import assert_promises_kept
from tests.support.stepper import RUN

NO_REPLAY = {"replay": {"sample": "0%"}}
WAVE = {"migrate": "25%"}
BRIEF = {"watch": "0.01s"}
LONG = {"watch": "1m"}
REST = [{"migrate": "100%"}, "switch_default"]
FLEET = [f"s-{number:03}" for number in range(40)]


class AppError(Exception):
    pass


def healthy(turn):
    turn.record([user("Hello."), agent("Noted.")])


def failing(_turn):
    raise AppError


def slow(turn):
    time.sleep(0.5)
    healthy(turn)


def answers(*messages):
    return lambda turn: turn.record([user("Hello."), *messages])


def talk(project, sessions=FLEET, *, new=healthy, old=healthy, at_once=1):
    """Gives each session one turn, in which the app behaves according to the prompt that it is served."""

    def one_turn(session_id):
        with suppress(AppError), pins.turn(session_id) as turn:
            (new if turn.instructions.prompt == V2 else old)(turn)

    with project.hook() as pins, ThreadPoolExecutor(at_once) as pool:
        list(pool.map(one_turn, sessions))


def start(project, *steps, size=40, **keys):
    """Moves a quarter of the fleet, and leaves the run at an approval before the given steps."""
    project.load(desk.fleet(size))
    project.run([WAVE, "approve", *steps], code=4, **NO_REPLAY | keys)


def on(project, prompt):
    return [session_id for session_id, pinned in project.pinned().items() if pinned == prompt]


def go_on(project, code):
    project.ok("approve", "last")
    return project.resume(code=code)


def accept(project):
    [hold] = project.status()["holds"]
    project.ok("review", "last", hold["id"], "--accept")
    return hold


def note(project):
    [(text,)] = project.sql("SELECT note FROM runs")
    return text


def test_a_failing_canary_is_rolled_back_long_before_its_watch_is_over(project):
    start(project, LONG, *REST)
    talk(project, new=failing)

    assert go_on(project, 3)["status"] == "rolled_back"
    assert "failed: 10 of 10 sessions on the change against 0 of 30, which shows harm" in note(project)
    assert "compared with unmoved sessions" in note(project)
    [(watched_for,)] = project.sql("SELECT r.ended_at - s.ended_at FROM runs r, steps s WHERE s.step = 1")
    assert watched_for < 60
    assert project.prompts() == {V1}
    assert_promises_kept(project)


def test_a_slow_canary_is_stopped_where_the_runbook_limits_latency(project):
    start(project, LONG, *REST, signals={"latency": {"above": "400ms"}})
    talk(project, on(project, V1))
    talk(project, on(project, V2), new=slow, at_once=10)

    assert go_on(project, 3)["status"] == "rolled_back"
    assert "latency above 0.4s: 10 of 10 sessions on the change" in note(project)


@pytest.mark.slow
def test_a_healthy_canary_with_failures_on_both_sides_completes_and_says_what_it_could_have_missed(project):
    start(project, BRIEF, *REST, size=80, replay={})
    moved, unmoved = on(project, V2), on(project, V1)
    talk(project, moved[:1] + unmoved[:3], new=failing, old=failing)
    talk(project, moved[1:] + unmoved[3:])

    run = go_on(project, 0)

    watch = run["steps"][2]
    assert (
        "1 of 20 sessions on the change against 3 of 60, no alarm, but a rise of up to 19 points"
        in watch["note"]
    )
    assert (watch["checks"]["passed"], watch["checks"]["inconclusive"]) == (19, 0)
    assert project.prompts() == {V2}
    assert_promises_kept(project)


def test_a_wave_too_small_to_prove_its_failures_does_not_clear_the_next(project):
    project.load(desk.fleet(40))
    project.run([{"migrate": 2}, "approve", BRIEF, *REST], code=4, **NO_REPLAY)
    talk(project, on(project, V2))
    talk(project, new=failing)

    [hold] = go_on(project, 4)["holds"]

    assert hold["kind"] == "signal_missing"
    assert "2 of 2 sessions on the change against 0 of 38" in hold["detail"]
    assert len(on(project, V2)) == 2
    project.ok("review", "last", hold["id"], "--accept", "--reason", "A known outage.")
    assert project.resume(code=0)["status"] == "completed"


def test_a_few_failures_and_slow_turns_are_reported_plainly_though_they_prove_nothing(project):
    start(project, BRIEF, size=100)
    moved, unmoved = on(project, V2), on(project, V1)
    talk(project, unmoved[:65])
    talk(project, moved[:4], new=failing)
    talk(project, moved[4:], new=slow, at_once=21)

    said = go_on(project, 0)["steps"][2]["note"]

    assert (
        "failed: 4 of 25 sessions on the change against 0 of 65, which looks WORSE but is not proven" in said
    )
    assert "times as slow" in said


def test_an_outage_that_hits_both_sides_is_not_blamed_on_the_change(project):
    start(project, BRIEF)
    talk(project)
    talk(project, new=failing, old=failing)

    assert (
        "10 of 10 sessions on the change against 30 of 30, no alarm" in go_on(project, 0)["steps"][2]["note"]
    )


def test_harm_pauses_once_and_accepting_it_does_not_cover_the_next_wave(project):
    start(project, BRIEF, {"migrate": "50%"}, "approve", on_block="pause")
    talk(project)
    talk(project, new=failing)

    assert go_on(project, 3)["status"] == "paused"
    assert accept(project)["kind"] == "harm"
    assert [hold["kind"] for hold in project.resume(code=4)["holds"]] == ["approval"]

    talk(project, new=failing)

    assert go_on(project, 3)["status"] == "paused"
    assert "20 of 20 sessions on the change against 0 of 20" in note(project)
    assert_promises_kept(project)


def test_a_driver_that_waits_at_an_approval_keeps_looking(project):
    start(project, BRIEF, "approve", *REST)
    talk(project)
    go_on(project, 4)
    driver = project.spawn("drive", RUN)
    eventually(lambda: project.sql("SELECT 1 FROM leases WHERE pid = ?", driver.pid))

    talk(project, new=failing)

    driver.wait()
    assert project.status()["status"] == "rolled_back"


@pytest.mark.slow
def test_harm_cuts_a_long_batch_of_replays_short(project):
    start(project, BRIEF, replay={})
    talk(project)
    project.ok("approve", "last")
    replaying, release = threading.Event(), threading.Event()
    project.agent.behaviour = lambda asked: replaying.set() or (release.wait(120) and desk.desk(asked))
    driver = project.spawn("resume", "last", "--foreground")
    assert replaying.wait(120)

    talk(project, new=failing)

    try:
        eventually(lambda: project.sql("SELECT status FROM runs") == [("rolled_back",)])
    finally:
        release.set()
    assert driver.wait() == 3


def test_the_last_look_compares_with_the_time_before_once_every_session_has_moved(project):
    project.load(desk.fleet(20))
    talk(project, FLEET[:20])
    project.sql("UPDATE turns SET started_at = 1000, ended_at = 1001")  # and silence ever since
    project.run([{"migrate": "50%"}, "approve", BRIEF, *REST, "approve"], code=4, **NO_REPLAY)
    talk(project, FLEET[:20])
    go_on(project, 4)
    talk(project, FLEET[:20], new=failing)
    project.sql("UPDATE watch_results SET next_look_at = 1e12")

    assert go_on(project, 3)["status"] == "rolled_back"
    assert "blocked at the last look: failed: 20 of 20 sessions on the change against 0 of 20" in note(
        project
    )
    assert "compared with the time before" in note(project)


def test_with_nothing_to_compare_with_a_mostly_failing_change_is_held(project):
    project.load(desk.fleet(4))
    project.run([{"migrate": "100%"}, "approve", BRIEF], code=4, **NO_REPLAY)
    talk(project, FLEET[:4], new=failing)

    go_on(project, 4)
    assert "4 of 4 sessions on the change, not judged for lack of a control" in accept(project)["detail"]
    project.resume(code=4)
    assert "every turn under the new instructions failed" in accept(project)["detail"]


def test_new_sessions_are_compared_with_those_that_the_ramp_did_not_choose(project):
    project.load(desk.fleet(2))
    project.run([{"new_sessions": "30%"}, "approve", LONG], code=4, **NO_REPLAY)
    talk(project, [f"new-{number}" for number in range(50)], new=failing)

    assert go_on(project, 3)["status"] == "rolled_back"
    assert "compared with unmoved sessions" in note(project)
    assert project.prompts() == {V1}


@pytest.mark.parametrize(
    "unserved",
    [
        "UPDATE turns SET digest = NULL",
        "UPDATE turns SET started_at = 1",
    ],
)
def test_turns_that_were_not_served_their_pin_or_began_before_the_wave_do_not_count(
    project, stepper, unserved
):
    stepper.start([WAVE, LONG], desk.fleet(8), **NO_REPLAY).migrate(*FLEET[:8])
    reach_the_watch(stepper)
    talk(project, FLEET[:8], new=failing)
    project.sql(unserved)

    assert look(stepper).sessions == 0


@pytest.mark.slow
@pytest.mark.parametrize("operator_goes_on", [False, True])
def test_low_traffic_waits_and_says_for_what(project, operator_goes_on):
    start(project, {"watch": {"for": "0.01s", "sessions": 2}}, size=8)
    first, second = on(project, V2)
    talk(project, [first, *on(project, V1)])
    project.ok("approve", "last")

    driver = project.spawn("resume", "last", "--foreground")
    [hold] = eventually(lambda: project.status()["holds"])

    assert (hold["kind"], "until 2 sessions" in hold["detail"]) == ("traffic", True)
    assert (
        '"waiting_for":"1 more session on the change"' in project.sql("SELECT body FROM watch_results")[0][0]
    )
    if operator_goes_on:
        accept(project)
    else:
        talk(project, [second])
    assert driver.wait() == 0


def test_a_signal_that_gates_and_has_no_data_holds_the_run_until_it_has(project):
    start(project, BRIEF, size=8, signals={"refusal": None})
    talk(project, on(project, V2))

    [hold] = go_on(project, 4)["holds"]
    assert hold["kind"] == "signal_missing"

    talk(project, on(project, V1))
    project.sql("UPDATE watch_results SET next_look_at = 0")
    assert project.resume()["status"] == "completed"


@pytest.mark.parametrize(
    ("signal", "behaviour"),
    [
        ("refusal", answers(agent(desk.REFUSAL))),
        ("tool_error", answers(calls("book_bike"), result('{"error": "no such bike"}'), agent("Sorry."))),
    ],
)
def test_refusals_and_tool_errors_are_derived_from_the_transcripts_of_both_sides(project, signal, behaviour):
    start(project, LONG, signals={signal: {}})
    talk(project, new=behaviour)
    talk(project, on(project, V1)[:1], old=behaviour)

    assert go_on(project, 3)["status"] == "rolled_back"
    assert f"{signal}: 10 of 10 sessions on the change against 1 of 30" in note(project)


@pytest.mark.parametrize(
    ("signals", "value_on_old", "value_on_new"),
    [({"rating": {"below": 3}}, 5, 1), ({"tokens": {"above": 4000}}, 900, 5000)],
)
def test_a_number_that_the_app_sends_gates_at_its_limit(project, signals, value_on_old, value_on_new):
    [name] = signals
    project.load(desk.fleet(40))
    talk(project, FLEET[:1], old=lambda turn: turn.signal(name, value_on_old))
    project.run([WAVE, "approve", LONG], code=4, signals=signals, **NO_REPLAY)

    talk(
        project,
        new=lambda turn: turn.signal(name, value_on_new),
        old=lambda turn: turn.signal(name, value_on_old),
    )

    assert go_on(project, 3)["status"] == "rolled_back"
    assert "10 of 10 sessions on the change against 0 of 30" in note(project)


def test_a_late_signal_counts_for_the_turn_that_it_is_about(project):
    project.load(desk.fleet(40))
    talk(project, old=lambda turn: turn.signal("thumbs_down", False))
    project.run([WAVE, "approve", LONG], code=4, signals={"thumbs_down": {}}, **NO_REPLAY)
    moved, unmoved = on(project, V2), on(project, V1)

    def thumbs_down(sessions):
        with project.hook() as pins:
            for session_id in sessions:
                pins.signal(session_id, "thumbs_down", True)

    thumbs_down(unmoved)  # about their turns from before the run
    talk(project)
    thumbs_down(moved)

    assert go_on(project, 3)["status"] == "rolled_back"
    assert "thumbs_down: 10 of 10 sessions on the change against 0 of 30" in note(project)


def reach_the_watch(stepper):
    while not isinstance(next_action(stepper.read(read_run_state, RUN)), LookAtSignals):
        stepper.write(perform_next_action, RUN)


def look(stepper):
    stepper.wait(take_look(stepper.context, RUN))
    return stepper.read(lambda tx: tx.watches.results(RUN))[-1]


def test_a_transcript_is_read_only_for_new_turns_and_again_after_an_outage(project, stepper, monkeypatch):
    stepper.start([WAVE, LONG], desk.fleet(8), signals={"refusal": {}}, **NO_REPLAY).migrate(*FLEET[:8])
    reach_the_watch(stepper)
    talk(project, FLEET[:8])
    read_many, asked_for, outages = BuiltinSource.read_many, [], [OutageError("It is down.")]

    async def spy(source, session_ids):
        if outages:
            raise outages.pop()
        asked_for.append(session_ids)
        return await read_many(source, session_ids)

    monkeypatch.setattr(BuiltinSource, "read_many", spy)
    assert [signal.outcome for signal in look(stepper).signals[:2]] == ["no_alarm", "no_data"]
    look(stepper)
    talk(project, FLEET[:1])
    look(stepper)

    assert asked_for == [FLEET[:8], FLEET[:1]]


def test_harm_that_one_driver_stored_is_acted_on_by_the_next_whatever_came_since(project, stepper):
    stepper.start([WAVE, LONG], desk.fleet(40), **NO_REPLAY).migrate(*FLEET)
    reach_the_watch(stepper)
    talk(project, new=failing)
    look(stepper)
    talk(project, old=failing)

    assert look(stepper).harmed
    assert isinstance(next_action(stepper.read(read_run_state, RUN)), BlockForHarm)


@pytest.mark.parametrize(
    ("steps", "signals", "message"),
    [
        (
            [WAVE, BRIEF],
            {"thumbs_dwon": {}},
            "The known signals are: failed, latency, tokens, refusal, tool_error",
        ),
        ([WAVE], {"refusal": {}}, "without a `watch` step"),
        ([WAVE, BRIEF], {"latency": {}}, "`latency` needs a limit"),
        ([WAVE, BRIEF], {"failed": {"above": 2}}, "takes no limit"),
        ([WAVE, BRIEF], {"tokens": {"above": "4s"}}, "only `latency` takes a duration"),
        ([WAVE, BRIEF], {"tokens": {"above": 1, "below": 2}}, "every value would be bad"),
        ([WAVE, {"watch": {}}], {}, "a watch needs `for` or `sessions`"),
        ([WAVE, {"watch": {"sesions": 3}}], {}, "sessions"),
    ],
)
def test_a_watch_that_could_not_work_is_refused_at_the_plan(project, steps, signals, message):
    project.load(desk.fleet(2))

    done = project.cli("plan", project.runbook(steps, signals=signals))

    assert done.code == 2
    assert message in " ".join((done.out + done.err).split())


def test_the_plan_says_when_a_watch_waits_for_more_sessions_than_will_move(project):
    project.load(desk.fleet(8))

    done = project.cli("plan", project.runbook([WAVE, {"watch": {"sessions": 3}}]))

    assert "waits for 3 sessions, but only 2 will have moved" in " ".join(done.out.split())
