"""Says how to carry a run on, or to start it again."""

import os
from pathlib import Path

from migrator.core.command_lines import command_on
from migrator.core.runs import Run


def resume_command(run_id: str) -> str:
    """Returns the command that every hint gives.

    A plain `resume` detaches and exits with 0, which a script would take for a run that has completed.
    """
    return f"migrator resume {run_id} --foreground"


def find_runbook(run: Run, config_folder: Path) -> Path | None:
    """Returns the path from here to the file that a run was started from, if it is known and still there."""
    path = config_folder / run.migration.runbook_file
    return Path(os.path.relpath(path)) if path.is_file() else None


def run_again_command(run: Run, runbook: Path | None, *options: str) -> str:
    """Returns the command that starts a run's runbook again, on the same target."""
    return command_on(run.target, "run", runbook or "RUNBOOK", *options)


def new_prompt_path(run: Run, runbook: Path | None) -> str:
    """Returns a runbook's `to` as a path from here, since the runbook gives it from its own folder."""
    if runbook and (runbook.parent / run.runbook.new).is_file():
        return os.path.relpath(runbook.parent / run.runbook.new)
    return run.runbook.new
