"""How often the watch stops a healthy rollout, and how often it misses a harmful one, in seeded simulations."""

import random
from statistics import median

from tests.benchmarks.figures import Figure
from tests.support.simulated_rollouts import sessions_until_stopped, thresholds

ROLLOUTS = 2000
WATCH = {"watch": "30m"}
[ALONE] = thresholds({"migrate": "5%"}, WATCH)
USUAL = thresholds(
    {"migrate": "5%"}, WATCH, {"migrate": "25%"}, WATCH, {"migrate": "100%"}, "switch_default"
)[0]

WAVES = (5, 10, 25, 50)
THREE_SIGNALS = {"latency": {"above": "10s"}, "thumbs_down": {}}
MANY = thresholds(
    *(step for wave in WAVES for step in ({"migrate": f"{wave}%"}, WATCH)), signals=THREE_SIGNALS
)


def stops(moved, wave, rate, threshold):
    """For each rollout that was stopped, how many sessions had been on the change."""
    rng = random.Random(f"{moved} {wave} {rate}")
    unmoved = moved * (100 - wave) // wave
    outcomes = (sessions_until_stopped(rng, moved, unmoved, rate, threshold) for _ in range(ROLLOUTS))
    return [sessions for sessions in outcomes if sessions]


def stopped_in_any_wave(rng, cohort=1000):
    """A healthy rollout of four waves, each watched for three independent signals."""
    return any(
        sessions_until_stopped(rng, cohort * wave // 100, cohort * (100 - wave) // 100, 0.05, threshold)
        for wave, threshold in zip(WAVES, MANY, strict=True)
        for _ in range(3)
    )


def percent(name, count, most=None):
    return Figure(name, 100 * count / ROLLOUTS, 100, "%", most)


def measure(_folder):
    for moved, wave in ((100, 5), (1000, 5), (1000, 50), (5000, 50)):
        stopped = len(stops(moved, wave, 0.05, ALONE))
        yield percent(f"healthy, stopped: {moved:,} moved in a {wave}% wave", stopped, 0.02)
    rng = random.Random(0)
    stopped = sum(stopped_in_any_wave(rng) for _ in range(ROLLOUTS))
    yield percent("healthy, stopped: four waves, three signals", stopped, 0.02)

    harms = [(0.25, 100, 5, threshold, 0.01) for threshold in (ALONE, USUAL)]
    harms += [(0.25, 100, 5, MANY[0], None)]
    harms += [(0.25, 100, 25, ALONE, None), (0.25, 100, 25, USUAL, None), (0.25, 100, 50, ALONE, None)]
    harms += [(0.10, 100, 5, ALONE, None), (0.10, 1000, 5, ALONE, None)]
    for rate, moved, wave, threshold, most in harms:
        caught = stops(moved, wave, rate, threshold)
        name = f"{rate:.0%} bad, missed: {moved:,} in {wave}%, threshold {threshold:.0f}, median {median(caught):.0f}"
        yield percent(name, ROLLOUTS - len(caught), most)
