"""Holds a run when some turns did not get their pin: they missed the hook, or their requests differed from it."""

from collections.abc import Mapping

from migrator.core.holds import HoldKind
from migrator.core.runs import Run
from migrator.rollout.hook_activity import describe_hosts
from migrator.store import Tx
from migrator.text import plural
from migrator.views.observed import describe_differences


def describe_unhooked(unhooked: Mapping[str, int]) -> str:
    """Returns the warning about turns that missed the hook, given how many of them each session has."""
    return (
        f"The hook never saw {_count(unhooked)}: a replica is unhooked."
        " Once every replica has the hook, `migrator adopt` starts the count afresh."
    )


def explain_unhooked(tx: Tx, target: str, unhooked: Mapping[str, int]) -> str:
    """Returns the warning about unhooked turns, with what differed in those that went through the hook."""
    differing = tx.turn_reports.unhooked(target)
    if not differing:
        return describe_unhooked(unhooked)
    hosts = describe_hosts(turns.host for turns in differing)
    differences = "; ".join(describe_differences(turns.report for turns in differing))
    text = f"The pin was not sent in {_count(unhooked)}. Requests on {hosts} differed from it: {differences}."
    if sum(unhooked.values()) > sum(turns.turns for turns in differing):
        text += " The hook never saw the other turns: a replica is unhooked."
    return f"{text} Once the app sends its pins, `migrator adopt` starts the count afresh."


def _count(unhooked: Mapping[str, int]) -> str:
    turns = plural(sum(unhooked.values()), "turn")
    return f"{turns} of {plural(len(unhooked), 'session')}, such as {next(iter(unhooked))}"


def hold_if_unhooked(tx: Tx, run: Run, unhooked: Mapping[str, int]) -> bool:
    """Opens a hold for unhooked turns, and returns whether it did. It does so only in production, once in a run."""
    due = unhooked and run.migration.production and run.status.open
    if not due or tx.holds.ever_opened(run.id, HoldKind.UNHOOKED):
        return False
    tx.holds.add(tx.now, run, HoldKind.UNHOOKED, explain_unhooked(tx, run.target, unhooked))
    return True
