"""The watch's test keeps its error rates, and counts each session on the side where it belongs."""

import random

import pytest

from migrator.core.signals import Control, SignalOutcome
from migrator.core.watch_policy import SignalLimit
from migrator.rollout.canary.compare import compare_signal
from migrator.rollout.canary.sequential import (
    BASE_THRESHOLD,
    SessionCounts,
    Stratum,
    evidence_of_harm,
    largest_unseen_rise,
)
from migrator.rollout.canary.sides import sort_turns, with_fallback
from tests.support.simulated_rollouts import live_turn, sessions_until_stopped, stopped_on_turns, thresholds

WATCH = {"watch": "1m"}
FLAG = SignalLimit()
NOW = 100


def turns_of(prefix, sessions, bad=0, **keys):
    return [live_turn(f"{prefix}{number}", failed=number < bad, **keys) for number in range(sessions)]


def pairs_of(turns, before=(), *, any_unreached=True):
    return with_fallback(sort_turns(turns, 0, any_unreached=any_unreached, ramp_is_partial=False), before)


def compare(turns, name="failed", limit=FLAG, stored=None, **keys):
    return compare_signal(name, limit, pairs_of(turns, **keys), stored or {}, BASE_THRESHOLD, NOW)


def test_at_most_two_in_a_hundred_healthy_rollouts_stop_however_often_they_look():
    rng = random.Random(1)

    stopped = [sessions_until_stopped(rng, 100, 900, 0.05, BASE_THRESHOLD) for _ in range(500)]

    assert sum(map(bool, stopped)) <= 10


def test_a_rise_from_5_to_25_percent_is_caught_99_times_in_a_hundred_within_100_sessions():
    rng = random.Random(2)

    stopped = [sessions_until_stopped(rng, 100, 1900, 0.25, BASE_THRESHOLD) for _ in range(300)]

    assert sum(map(bool, stopped)) >= 297


def test_failures_that_are_bunched_in_a_session_count_once():
    healthy = sum(stopped_on_turns(seed, 30, 90, 0.05, BASE_THRESHOLD, looks=2) for seed in range(100))
    harmful = sum(stopped_on_turns(seed, 100, 900, 0.25, BASE_THRESHOLD, looks=2) for seed in range(5))

    assert healthy <= 2
    assert harmful == 5


def test_the_evidence_is_the_likelihood_ratio_averaged_over_a_cut_beta_prior():
    share = 25 / 90
    grid = [share + (1 - share) * (index + 0.5) / 5000 for index in range(5000)]
    weights = [q ** (10 * share - 1) * (1 - q) ** (5 * (1 - share) - 1) for q in grid]
    ratios = [(q / share) ** 6 * ((1 - q) / (1 - share)) ** 2 for q in grid]
    expected = sum(weight * ratio for weight, ratio in zip(weights, ratios, strict=True)) / sum(weights)

    assert evidence_of_harm([Stratum(SessionCounts(25, 6), SessionCounts(65, 2))]) == pytest.approx(
        expected, 0.01
    )


def test_huge_counts_give_finite_evidence_and_an_improvement_gives_none():
    assert evidence_of_harm([Stratum(SessionCounts(10**5, 10**5), SessionCounts(10**7, 0))]) == pytest.approx(
        1e12
    )
    assert evidence_of_harm([Stratum(SessionCounts(1000, 0), SessionCounts(1000, 500))]) < 0.001


def test_all_of_a_runs_comparisons_and_signals_share_one_chance_of_a_false_stop():
    steps = [
        {"migrate": 1},
        {"migrate": "5%"},
        WATCH,
        {"new_sessions": "10%"},
        WATCH,
        WATCH,
        "switch_default",
    ]

    each = thresholds(*steps, signals={"refusal": {}})

    assert len(each) == 3
    assert sum(2 / threshold for threshold in each) == pytest.approx(1 / BASE_THRESHOLD)


def test_the_harm_that_could_go_unseen_is_the_top_of_newcombes_interval():
    assert largest_unseen_rise([Stratum(SessionCounts(70, 56), SessionCounts(80, 48))]) == pytest.approx(
        0.334, 0.01
    )
    assert compare(turns_of("m", 10, moved=True) + turns_of("u", 20)).unseen == pytest.approx(0.278, 0.01)


def test_a_session_stays_on_its_side_though_it_is_deferred_or_rolled_back():
    on_the_old = turns_of("late", 10, bad=2, moved=True, on_change=False)

    alone = compare(turns_of("m", 10, moved=True) + turns_of("u", 60))
    result = compare(turns_of("m", 10, moved=True) + on_the_old + turns_of("u", 60))

    assert (result.changed.sessions, result.changed.bad_sessions, result.control.sessions) == (20, 2, 60)
    assert result.unseen > alone.unseen


def test_a_change_that_has_served_nobody_is_neither_blamed_nor_cleared():
    result = compare(turns_of("m", 20, bad=20, moved=True, on_change=False) + turns_of("u", 60))

    assert result.summary == "failed: no data on the change"
    assert result.outcome is SignalOutcome.NO_DATA


@pytest.mark.parametrize("silent", [{"has_signals": False}, {"ended_at": None}])
def test_a_turn_that_could_not_have_reported_a_failure_is_no_evidence_of_health(silent):
    result = compare(turns_of("m", 20, moved=True, **silent) + turns_of("u", 60))

    assert result.outcome is SignalOutcome.NO_DATA


@pytest.mark.parametrize(("lease_until", "outcome"), [(NOW + 5, "harm"), (NOW - 5, "no_data")])
def test_a_turn_that_hangs_is_slow_while_its_lease_lasts(lease_until, outcome):
    hanging = turns_of("m", 20, moved=True, ended_at=None, lease_until=lease_until)

    assert compare(hanging + turns_of("u", 60), "latency", SignalLimit(above=10)).outcome == outcome


def test_new_sessions_are_compared_only_with_new_sessions():
    new = {"enrolled": False, "wave": None, "drawn_in": 0}
    turns = turns_of("m", 10, moved=True) + turns_of("u", 190)
    turns += turns_of("c", 100, bad=40, chosen=True, on_change=True, **new) + turns_of(
        "n", 100, bad=40, **new
    )

    assert compare(turns).evidence < 1


def test_empty_sessions_are_no_control_for_those_with_a_history():
    turns = (
        turns_of("m", 50, bad=20, moved=True) + turns_of("u", 50, bad=20) + turns_of("e", 400, was_empty=True)
    )

    assert compare(turns).evidence < 1


def test_the_control_is_the_unmoved_then_the_time_before_and_then_the_outside():
    moved = turns_of("m", 10, moved=True)
    outside = turns_of("o", 10, enrolled=False, wave=None)
    before = turns_of("m", 10)

    def controls(*arguments, **keys):
        return [sides.kind for sides in pairs_of(*arguments, **keys)]

    assert controls(moved + outside, before) == [Control.UNMOVED]
    assert controls(turns_of("m", 20, moved=True) + outside, before) == [Control.BEFORE]
    assert controls(moved + outside, before, any_unreached=False) == [Control.BEFORE]
    assert controls(moved + outside, any_unreached=False) == [Control.OUTSIDE]
    assert controls(moved, any_unreached=False) == [Control.NONE]


def test_sessions_that_talk_more_than_before_are_not_taken_for_harm():
    def period(turns_each, rate, **keys):
        rng = random.Random(turns_each)
        return [
            live_turn(f"s{number}", at, failed=rng.random() < rate, **keys)
            for at in range(turns_each)
            for number in range(300)
        ]

    before = period(1, 0.05)

    assert compare(period(8, 0.05, moved=True), before=before, any_unreached=False).outcome == "no_alarm"
    assert compare(period(8, 0.25, moved=True), before=before, any_unreached=False).outcome == "harm"


def test_a_flag_counts_silence_as_good_only_once_the_app_has_sent_it():
    turns = turns_of("m", 10, moved=True) + turns_of("u", 30)
    in_the_control = {turns[-1].id: [1]}

    assert compare(turns, "thumbs_down").outcome == "no_data"
    assert compare(turns, "thumbs_down", stored=in_the_control).changed.sessions == 10
    assert compare(turns, "rating", SignalLimit(below=3), in_the_control).outcome == "no_data"
