"""`migrator compare` compares two recordings of the same sessions."""

from pathlib import Path
from typing import Any

import click

from migrator.cli.check_commands import (
    check_options,
    emit_checked,
    open_checks,
    report_options,
    saving_reports,
)
from migrator.cli.command import Invocation, command
from migrator.cli.options import PATH
from migrator.core.errors import ExitCode


@command("compare", examples=["migrator compare original.jsonl candidate.jsonl --judge rules"])
@click.argument("original", type=PATH)
@click.argument("candidate", type=PATH)
@check_options
@report_options
async def compare(
    invocation: Invocation,
    original: Path,
    candidate: Path,
    out: Path | None,
    report_paths: tuple[Path, ...],
    unredacted: bool,
    show_all: bool,
    **options: Any,
) -> ExitCode:
    """Compare two recordings of the same sessions, turn by turn.

    Exits 3 if a session is blocked, and 4 if one needs review or is inconclusive.
    """
    saving = saving_reports(
        invocation,
        out,
        inputs=[original, candidate],
        report_paths=report_paths,
        title=f"{candidate.name} against {original.name}",
        unredacted=unredacted,
    )
    with saving as save, open_checks(invocation, **options) as checks:
        checked = await checks.compare(original, candidate)
        save(checked.reports)
    return emit_checked(invocation, checked, show_all=show_all)
