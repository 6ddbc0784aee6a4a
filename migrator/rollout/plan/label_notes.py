"""Warns of what a runbook's prompt sources and its `move_label` step will not do."""

from collections.abc import Iterator

from migrator.core.migration import Migration
from migrator.core.steps import SwitchDefault


def label_notes(migration: Migration) -> Iterator[str]:
    yield from migration.config_warnings
    change = migration.label_change
    if change is None:
        return
    runbook = migration.runbook
    if change.skipped_because:
        yield f"{change}."
    elif runbook.sessions.is_partial:
        yield f"The run is for some sessions only, but every app that reads {change.label} gets the new version."
    elif not any(isinstance(step, SwitchDefault) for step in runbook.steps):
        yield f"With no `switch_default`, new sessions stay on the old instructions after {change.label} moves."
