"""Finds the agents that a run changes and that none of its checks has heard, such as one that only runs in a tool."""

from migrator.core.runs import Run
from migrator.store import Tx


def untested_agents(tx: Tx, run: Run) -> list[str]:
    """Returns the changed agents that spoke in no replay and that no probe asks, named as a message shows them."""
    probed = {f"`{probe.agent}`" for probe in run.runbook.probes if probe.agent}
    return sorted(tx.checks.agents_never_heard(run.id) - probed)
