"""The arithmetic of the gates and of sampling, at each boundary."""

import pytest

from migrator.core.assurance import ENOUGH_CLEAN_SESSIONS
from migrator.core.check_policy import ReplayPolicy
from migrator.core.checks import CheckTotals
from migrator.core.runbook import Runbook
from migrator.rollout import gates, sampling

PROBES = [{"ask": "Hello.", "includes": ["Noted"]}]


def policy(**keys):
    return ReplayPolicy.model_validate(keys)


def runbook(sample="100%", concurrency=16, probes=()):
    required = {"version": 1, "name": "n", "reason": "r", "from": "v1", "to": "v2", "steps": ["approve"]}
    chosen = {"replay": {"sample": sample}, "limits": {"concurrency": concurrency}, "probes": probes}
    return Runbook.model_validate(required | chosen)


@pytest.mark.parametrize(
    ("tally", "blocks"),
    [
        (CheckTotals(), False),
        (CheckTotals(passed=8), False),
        (CheckTotals(blocked=1, critical=1), True),
        (CheckTotals(passed=4, blocked=4, critical=4), True),
        (CheckTotals(passed=5, blocked=4, critical=4), False),
        (CheckTotals(review=4, blocked=4), False),
        (CheckTotals(blocked=2, critical=2, inconclusive=2), True),
        (CheckTotals(blocked=2, critical=2, inconclusive=3), False),
    ],
)
def test_a_gate_blocks_where_half_of_enough_checks_have_a_firm_cause(tally, blocks):
    assert gates.blocking_part(tally) == (tally if blocks else None)


@pytest.mark.parametrize("order", [1, -1], ids=["replays fail", "probes fail"])
def test_passes_of_one_kind_do_not_dilute_failures_of_the_other(order):
    firm = CheckTotals(blocked=2, critical=2)
    assert gates.blocking_part(CheckTotals.of([firm, CheckTotals(passed=100)][::order])) == firm
    unclear = CheckTotals.of([CheckTotals(inconclusive=2), CheckTotals(passed=100)][::order])
    assert gates.too_many_inconclusive(unclear, policy(), more_to_come=False)


@pytest.mark.parametrize(
    ("passed", "inconclusive", "above", "more_to_come", "holds"),
    [
        (0, 0, "20%", False, False),
        (8, 2, "20%", False, False),
        (7, 2, "20%", False, True),
        (0, 6, "20%", True, False),
        (0, 7, "20%", True, True),
        (80, 20, "20%", True, False),
        (79, 21, "20%", True, True),
        (99, 1, "0%", True, True),
        (0, 9, "100%", False, False),
    ],
)
def test_a_gate_holds_above_its_share_of_inconclusive_checks(
    passed, inconclusive, above, more_to_come, holds
):
    tally = CheckTotals(passed=passed, inconclusive=inconclusive)
    assert (
        gates.too_many_inconclusive(tally, policy(inconclusive_above=above), more_to_come=more_to_come)
        == holds
    )


@pytest.mark.parametrize(
    ("sample", "so_far", "chosen"),
    [
        ("0%", 0, []),
        ("1%", 0, [1]),
        ("25%", 0, [1, 5, 9, 13, 17]),
        ("100%", ENOUGH_CLEAN_SESSIONS, list(range(1, 21))),
        ("auto", ENOUGH_CLEAN_SESSIONS - 1, list(range(1, 21))),
        ("auto", ENOUGH_CLEAN_SESSIONS, [*range(1, 17), 18, 20]),
    ],
)
def test_which_of_twenty_sessions_are_replayed(sample, so_far, chosen):
    assert [nth for nth in range(1, 21) if sampling.is_sampled(policy(sample=sample), nth, so_far)] == chosen


@pytest.mark.parametrize(
    ("sample", "waves", "expected"),
    [
        ("0%", [10, 90], 0),
        ("10%", [1, 1, 95], 12),
        ("100%", [10, 90], 100),
        ("auto", [], 0),
        ("auto", [10, 90], 100),
        ("auto", [ENOUGH_CLEAN_SESSIONS, 8], ENOUGH_CLEAN_SESSIONS + 8),
        ("auto", [ENOUGH_CLEAN_SESSIONS, 64], ENOUGH_CLEAN_SESSIONS + 32),
        ("auto", [ENOUGH_CLEAN_SESSIONS, 0, 1024], ENOUGH_CLEAN_SESSIONS + 64),
    ],
)
def test_how_many_replays_a_plan_expects(sample, waves, expected):
    assert sampling.expected_sample(policy(sample=sample), waves) == expected


@pytest.mark.parametrize(
    ("keys", "moved_well", "size"),
    [
        ({}, -3, 8),
        ({}, 0, 8),
        ({}, 8, 16),
        ({}, 24, 32),
        ({}, 5000, 64),
        ({"concurrency": 100}, 5000, 400),
        ({"sample": "0%"}, 0, 64),
        ({"sample": "0%", "probes": PROBES}, 0, 8),
        ({"sample": "10%"}, 0, 8),
        ({"sample": "10%"}, 5000, 640),
        ({"sample": "1%"}, 5000, 1024),
        ({"sample": "1%", "concurrency": 512}, 5000, 2048),
        ({"sample": "10%", "probes": PROBES}, 5000, 64),
        ({"sample": "auto"}, 5000, 64),
    ],
)
def test_how_many_sessions_move_next(keys, moved_well, size):
    assert sampling.batch_size(runbook(**keys), moved_well) == size
