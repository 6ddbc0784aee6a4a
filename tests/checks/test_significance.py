"""Confirmation over a whole run, on simulated pairs: how often it stops a harmless change, and how often it misses harm."""

from dataclasses import replace
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from migrator.checks.significance import MemorySuspectStore, record_pair_and_decide
from migrator.core.suspects import Suspect


def confirms(store, name, random, new_rate, old_rate, firm_causes=("",)):
    """Draws pairs for one suspect, each side flagged at its rate, until it is confirmed or dropped."""
    suspect = Suspect(name, 0, 1, 1, causes=(name,), firm_cause=random.choice(firm_causes))
    while True:
        suspect = suspect.after_pair(
            new_worse=random.random() < new_rate, old_worse=random.random() < old_rate
        )
        status = record_pair_and_decide(store, suspect)
        if status.confirmed or status.dropped:
            return status.confirmed


def stops(random, rates, firm_causes=("", "a write is dropped", "a write is added")):
    store = MemorySuspectStore()
    for number, (new_rate, old_rate) in enumerate(rates):
        confirms(store, f"s-{number}", random, new_rate, old_rate, firm_causes)
        if store.known_causes():
            return True
    return False


@pytest.mark.slow
@pytest.mark.parametrize(
    ("runs", "suspects", "rate"),
    [
        (2000, 10, lambda random: 0.5),
        (1000, 40, lambda random: 0.28),
        (1000, 40, lambda random: random.random()),
        (200, 400, lambda random: 0.5),
    ],
    ids=["coin", "a judge that errs", "each turn its own rate", "a large fleet"],
)
def test_a_harmless_change_is_stopped_in_at_most_one_run_of_a_hundred(runs, suspects, rate):
    random = Random(1)
    stopped = sum(stops(random, [(rate(random),) * 2 for _ in range(suspects)]) for _ in range(runs))
    print(f"{stopped} of {runs} harmless runs were stopped")
    assert stopped <= runs / 100


@pytest.mark.parametrize(("harmed", "harm_rate", "least"), [(1, 1.0, 0.99), (5, 0.8, 0.99), (5, 0.5, 0.9)])
def test_harm_among_noisy_suspects_is_confirmed(harmed, harm_rate, least):
    random = Random(2)
    rates = [(0.3, 0.3)] * 40 + [(harm_rate, 0.03)] * harmed
    assert sum(stops(random, random.sample(rates, len(rates))) for _ in range(300)) >= least * 300


@pytest.mark.parametrize(("rate", "least"), [(0.1, 0.6), (0.2, 0.99)])
def test_a_firm_fault_that_each_of_100_sessions_shows_now_and_then_is_confirmed(rate, least):
    random = Random(5)
    suspects = (sum(random.random() < rate for _ in range(100)) for _ in range(300))
    stopped = sum(stops(random, [(rate, 0)] * count, ["a write is dropped"]) for count in suspects)
    print(f"{stopped} of 300 runs were stopped")
    assert stopped >= least * 300


def test_one_harmed_session_is_confirmed_however_far_a_large_fleet_has_sunk_the_stake():
    store = MemorySuspectStore()
    for number in range(500):
        record_pair_and_decide(store, Suspect(f"s-{number}", 0, 1, 1, old_worse=1))
    assert confirms(store, "harmed", Random(3), 1, 0)


def test_a_confirmed_cause_does_not_vouch_for_another():
    store = MemorySuspectStore()
    assert confirms(store, "known", Random(4), 1, 0)
    lucky = Suspect("lucky", 0, 1, 1, new_worse=5)

    assert not record_pair_and_decide(store, replace(lucky, causes=("another",))).confirmed
    assert record_pair_and_decide(store, replace(lucky, turn=2, causes=("known",))).confirmed


@given(st.lists(st.tuples(st.booleans(), st.booleans()), min_size=1, max_size=30), st.integers(0, 30))
def test_pairs_that_are_recorded_again_after_a_crash_count_once(pairs, crash_after):
    def play(store, some):
        suspect = Suspect("s", 0, 1, 1)
        for new_worse, old_worse in some:
            suspect = suspect.after_pair(new_worse=new_worse, old_worse=old_worse)
            status = record_pair_and_decide(store, suspect)
            if status.confirmed or status.dropped:
                break
        return store.get(suspect), store.log_stake()

    crashed = MemorySuspectStore()
    play(crashed, pairs[:crash_after])
    assert play(crashed, pairs) == play(MemorySuspectStore(), pairs)
