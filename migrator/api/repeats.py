"""Leads on from a blocked run: finds its prompt to edit, and rehearses its failed sessions again."""

import os
from contextlib import suppress
from pathlib import Path

from migrator.api.queries import find_runbooks
from migrator.api.resources import Resources
from migrator.api.runs import Runs
from migrator.config.load_runbook import read_runbook
from migrator.config.prompt_files import new_prompt_files
from migrator.core.errors import InputError
from migrator.core.migration import Migration
from migrator.core.plans import Plan
from migrator.core.runs import Run
from migrator.core.session_filter import SessionFilter
from migrator.core.steps import Rehearse


class Repeats:
    """A repeat is a rehearsal, on the runbook as it is now, of just the sessions that failed in an earlier run.

    A repeat of a repeat goes back to the first run, so that a second edit cannot hide what the first one fixed.
    """

    def __init__(self, resources: Resources, runs: Runs) -> None:
        self._resources = resources
        self._runs = runs

    def runbook_of(self, run: Run) -> Path:
        """Finds the file that a run was started from or, if that is gone, the one runbook that has its `name`.

        Raises InputError if none fits, or several do.
        """
        folder = self._resources.config.folder
        started_from = Path(os.path.relpath(folder / run.migration.runbook_file))
        if started_from.is_file() and read_runbook(started_from).name == run.runbook.name:
            return started_from
        found = {}
        for path in find_runbooks(folder):
            with suppress(InputError):
                found[path] = read_runbook(path)
        named = [path for path, runbook in found.items() if runbook.name == run.runbook.name]
        same_change = [path for path in named if found[path].new == run.runbook.new]
        candidates = same_change or named
        if len(candidates) == 1:
            return candidates[0]
        which = "More than one runbook" if candidates else "No valid runbook"
        problem = f"{which} beside migrator.toml or under runbooks/ is named `{run.runbook.name}`."
        if run.migration.runbook_file:
            problem = f"The runbook of {run.id} is no longer at {started_from}. {problem}"
        raise InputError(
            problem,
            hint=f"Edit the prompt yourself, and then: migrator run RUNBOOK --failed-in {run.id}",
        )

    def prompt_files(self, run: Run) -> list[Path]:
        """Returns the files in which to edit a run's new prompts. Raises InputError if they are not local."""
        path = self.runbook_of(run)
        return new_prompt_files(read_runbook(path), path.parent)

    async def plan(self, run: Run, migration: Migration) -> Plan:
        """Plans a rehearsal of `migration` on the sessions that failed in `run`. It changes nothing."""
        first_id = run.migration.repeats or run.id
        if migration.runbook.target != run.target:
            raise InputError(
                f"Run {run.id} is on target `{run.target}`, not `{migration.runbook.target}`.",
                hint=f"Add --target {run.target}.",
            )
        failed = await self._resources.read(lambda tx: tx.views.failed_sessions(first_id))
        if not failed:
            raise InputError(
                f"No replay failed in {first_id}, so there is nothing to rehearse again.",
                hint="A rehearsal cannot show what only live traffic did. Run the whole runbook again.",
            )
        plan = await self._runs.plan(_as_repeat(migration, first_id, failed))
        if not plan.cohort.members:
            raise InputError(
                f"None of the sessions that failed in {first_id} is on {migration.old_label} now.",
                hint=f"Roll {first_id} back first: migrator rollback {first_id}",
            )
        return plan

    async def start(self, plan: Plan, reason: str = "") -> Run:
        """Starts a repeat, and stops the earlier repeats of the same run that still wait for a decision."""
        started = await self._runs.start(plan, reason)
        for run in await self._runs.all(started.target):
            if run.status.open and run.id != started.id and run.migration.repeats == plan.migration.repeats:
                await self._runs.stop(run.id, f"{started.id} takes its place")
        return started


def _as_repeat(migration: Migration, first_id: str, session_ids: list[str]) -> Migration:
    """Returns the migration as one rehearsal of these sessions, without what only a rollout needs."""
    rehearsal = {
        "steps": [Rehearse(rehearse=len(session_ids))],
        "sessions": SessionFilter(ids=session_ids),
        "window": None,
        "signals": {},
        "metrics": [],
    }
    runbook = migration.runbook.model_copy(update=rehearsal)
    return migration.model_copy(update={"runbook": runbook, "label_change": None, "repeats": first_id})
