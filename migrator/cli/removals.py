"""Reports what `prune` or `erase` removed."""

from dataclasses import asdict

from migrator.api.exports import RemovedContent
from migrator.cli.command import Invocation, tell
from migrator.core.errors import ExitCode


def emit_removal(invocation: Invocation, verb: str, removed: RemovedContent, files_clear: bool) -> ExitCode:
    """Prints what was removed, warns of any copy that remains, and returns the exit code."""
    invocation.emit({**asdict(removed), "files_clear": files_clear}, [f"{verb} {removed}."])
    if removed.copies:
        copies = ", ".join(removed.copies)
        tell(f"warning: these sessions were restored from it, and still contain its words: {copies}")
    for target, session_ids in removed.copies_elsewhere.items():
        copies = ", ".join(session_ids)
        tell(
            f"warning: these sessions of `{target}` were copied from it, and still contain its words: {copies}"
        )
    if files_clear:
        return ExitCode.OK
    tell(
        "warning: a long read by another process keeps the old pages in the database's files."
        " Repeat this command once it has ended."
    )
    return ExitCode.NEEDS_PERSON
