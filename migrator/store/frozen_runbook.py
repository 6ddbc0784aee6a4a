"""Reads the runbook and instructions that a run stored when it started, or as much of them as can be read."""

import json
from contextlib import suppress
from functools import lru_cache

from migrator.core.instructions import PartialInstructions
from migrator.core.migration import Migration
from migrator.core.runbook import Runbook
from migrator.core.stored_records import read_stored_json, read_stored_model

_UNREADABLE = (ValueError, TypeError, RecursionError)


@lru_cache(maxsize=64)
def read_migration(body: str | None) -> Migration:
    """Returns the stored migration.

    Any part that cannot be read is replaced by a placeholder, which may be shown but not acted on.
    """
    with suppress(*_UNREADABLE):
        return read_stored_json(Migration, body or "")
    runbook = Runbook.model_construct(
        version=1,
        name="(unreadable runbook)",
        reason="The stored runbook cannot be read.",
        old="",
        new="",
        steps=[],
    )
    with suppress(*_UNREADABLE):
        return read_stored_model(Migration, json.loads(body or "") | {"runbook": runbook})
    old = PartialInstructions(label="its old instructions")
    new = PartialInstructions(label="its new instructions")
    return Migration(runbook=runbook, old=old, new=new, source="an unknown source")
