"""The short form of the fault campaign."""

import pytest

from tests.faults.campaign import run_campaign

pytestmark = pytest.mark.timeout(900)


def test_every_promise_is_kept(tmp_path):
    happened = run_campaign(tmp_path, runs=18, seed=1)
    # About one run in four completes, so now and then none does.
    assert happened.get("runs completed", 0) + happened["runs rolled_back"] >= 18
    assert happened["PostgreSQL crashes"]


def test_it_fails_without_a_safeguard(tmp_path):
    with pytest.raises(AssertionError, match="a pin is left on a run that was rolled back"):
        run_campaign(tmp_path, runs=12, seed=1, without="births")
