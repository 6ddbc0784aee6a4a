"""The `compare` command."""

from pathlib import Path
from typing import Any

import click

from migrator.cli.checking import (
    all_option,
    check_options,
    open_checks,
    report_options,
    saving_reports,
    show_reports,
)
from migrator.cli.command import FILE, Invocation, command
from migrator.core.errors import Exit


@command("compare")
@click.argument("original", type=FILE)
@click.argument("candidate", type=FILE)
@check_options
@report_options
@all_option
async def compare(
    call: Invocation,
    original: Path,
    candidate: Path,
    out: Path | None,
    files: tuple[Path, ...],
    unredacted: bool,
    whole: bool,
    **options: Any,
) -> Exit:
    """Compare two recordings of the same sessions, turn by turn.

    Exits 3 if a session is blocked, and 4 if one needs review or is inconclusive.
    """
    title = f"{candidate.name} against {original.name}"
    with (
        saving_reports(call, title, out, files, unredacted, original, candidate) as save,
        open_checks(call, **options) as checks,
    ):
        checked = await checks.compare(original, candidate)
        save(checked.reports)
    return show_reports(call, checked, whole)
