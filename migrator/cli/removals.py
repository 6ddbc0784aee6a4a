"""Reports what `prune` and `erase` removed."""

from dataclasses import asdict

from migrator.cli.command import (
    Invocation,
    tell,
)
from migrator.core.errors import Exit
from migrator.sessions.retention import Removed


def report_removal(call: Invocation, verb: str, removed: Removed, clear: bool) -> Exit:
    call.emit({**asdict(removed), "files_clear": clear}, [f"{verb} {removed}."])
    if removed.copies:
        tell(
            f"warning: these sessions were restored from it, and still hold its words: {', '.join(removed.copies)}"
        )
    if not clear:
        tell(
            "warning: a long read keeps the old pages in the database's files. Repeat this once it has ended."
        )
    return Exit.OK if clear else Exit.NEEDS_PERSON
