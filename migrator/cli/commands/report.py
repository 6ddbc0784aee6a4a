"""The `report` command."""

from pathlib import Path

import click

from migrator.api.report_files import report_files
from migrator.cli.command import (
    FILE,
    Invocation,
    command,
    reason_option,
    run_argument,
    unredacted_option,
)
from migrator.exports import markdown


@command("report")
@run_argument
@click.option(
    "--out",
    type=FILE,
    metavar="FILE",
    multiple=True,
    help="Ending in .md, .xml (JUnit) or .html. Repeatable.",
)
@unredacted_option
@reason_option
async def report(call: Invocation, name: str, out: tuple[Path, ...], unredacted: bool, reason: str) -> None:
    """Report on a run, for a change ticket, CI or a browser. With no --out, print Markdown."""
    with report_files(out) as write:
        write(
            dossier := await call.migrator.exports.dossier(
                (await call.run(name)).id, unredacted=unredacted, reason=reason
            )
        )
    text = markdown.render(dossier)
    call.emit(
        {"written": list(map(str, out)), "markdown": text}, [f"Wrote {path}." for path in out] or [text]
    )
