"""`migrator report` writes a report on a run."""

from pathlib import Path

import click

from migrator.api.report_files import report_files, report_to_markdown
from migrator.cli.command import Invocation, command
from migrator.cli.options import PATH, reason_option, run_argument, unredacted_option


@command("report", examples=["migrator report last", "migrator report last --out run.html --out junit.xml"])
@run_argument
@click.option(
    "--out",
    type=PATH,
    metavar="FILE",
    multiple=True,
    help="Write to this file, which ends in .md, .xml (JUnit) or .html. May be repeated. Default: print Markdown.",
)
@unredacted_option
@reason_option
async def report(
    invocation: Invocation, run_name: str, out: tuple[Path, ...], unredacted: bool, reason: str
) -> None:
    """Write a report on a run, for a change request, CI or a browser."""
    with report_files(out) as write:
        run = await invocation.find_run(run_name)
        data = await invocation.migrator.exports.report_on_run(run.id, unredacted=unredacted, reason=reason)
        write(data)
    markdown = report_to_markdown(data)
    document = {"written": [str(path) for path in out], "markdown": markdown}
    lines = [f"Wrote {path}." for path in out]
    invocation.emit(document, lines or [markdown])
