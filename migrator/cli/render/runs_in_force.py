"""Formats the other runs that are still in force after a rollback."""

from collections.abc import Collection, Iterator, Sequence

from migrator.core.runs import Run
from migrator.core.values import JsonObject
from migrator.text import first_few

_MOST_OF_A_TARGET = 3


def render_runs_in_force(runs: Sequence[Run], production: Collection[str]) -> Iterator[str]:
    """Yields a line for each target's newest runs, with the command that rolls each back. Production comes first."""
    targets = sorted({run.target for run in runs}, key=lambda target: (target not in production, target))
    for target in targets:
        its_runs = [run for run in runs if run.target == target]
        where = f"`{target}` (production)" if target in production else f"`{target}`"
        for run in its_runs[:_MOST_OF_A_TARGET]:
            change = f"{run.migration.old_label} to {run.migration.new.label}"
            yield f"{run.id} ({change}) is still in force on {where}. To roll that back too: {_command(run)}"
        if older := [run.id for run in its_runs[_MOST_OF_A_TARGET:]]:
            yield f"Older runs in force on {where}: {first_few(older, 10)}."


def encode_run_in_force(run: Run, production: Collection[str]) -> JsonObject:
    return {
        "run": run.id,
        "target": run.target,
        "production": run.target in production,
        "command": _command(run),
    }


def _command(run: Run) -> str:
    return f"migrator rollback {run.id}"
