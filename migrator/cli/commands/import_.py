"""`migrator import` loads conversations from trace files."""

from dataclasses import asdict
from pathlib import Path

import click

from migrator.api import TableOptions
from migrator.api.checks import is_bundle
from migrator.cli.command import Invocation, command, tell
from migrator.cli.options import PATH, format_option
from migrator.cli.table_options import table_options
from migrator.core.errors import InputError
from migrator.text import plural
from migrator.views.sessions import ImportResult


@command(
    "import",
    examples=[
        "migrator import traces.jsonl",
        "migrator import traces.jsonl --instructions runbooks/prompts/v1.md",
    ],
)
@click.argument("files", nargs=-1, required=True, type=PATH)
@click.option(
    "--instructions",
    type=PATH,
    metavar="FILE",
    help="Use these instructions for traces that contain no prompt, or a prompt that fits their {{slots}}.",
)
@format_option
@table_options
@click.option(
    "--skip-invalid", is_flag=True, help="Leave out each bad record and name it, and import the rest."
)
async def import_(
    invocation: Invocation,
    files: tuple[Path, ...],
    instructions: Path | None,
    trace_format: str | None,
    tables: TableOptions,
    skip_invalid: bool,
) -> None:
    """Load traces from files, folders or stdin (-), and pin each session to its own prompt.

    A file is JSON, JSON Lines, CSV or Parquet.
    Without --skip-invalid, one bad record stops the import, and nothing is changed.

    A bundle from `migrator export` is imported too, whole or not at all, and never into production.
    """

    def on_writing() -> None:
        invocation.error_note = (
            "Some sessions may have been imported, each of them whole. Run it again to finish."
        )

    imports = invocation.migrator.imports(invocation.target)
    if any(map(is_bundle, files)):
        if len(files) > 1 or instructions or trace_format or skip_invalid or tables != TableOptions():
            raise InputError(
                "A bundle is imported alone and whole, so it takes no other file and no option for traces."
            )
        imported = await imports.import_bundle(files[0], target_is_named=bool(invocation.target))
    else:
        imported = await imports.import_traces(
            files,
            instructions,
            trace_format=trace_format,
            tables=tables,
            skip_invalid=skip_invalid,
            on_writing=on_writing,
        )
    invocation.emit(asdict(imported), [_describe(imported)])
    if not invocation.as_json:
        for warning in imported.warnings:
            tell(f"warning: {warning}")


def _describe(imported: ImportResult) -> str:
    read = [
        plural(imported.sessions, "session"),
        plural(imported.user_turns, "user turn"),
        plural(imported.tool_calls, "tool call"),
    ]
    unchanged = imported.sessions - imported.added - imported.extended
    outcome = f"{imported.added:,} added, {imported.extended:,} extended, {unchanged:,} unchanged"
    if imported.skipped:
        outcome += f"; skipped {plural(imported.skipped, 'record')}"
    return f"Read {', '.join(read)}: {outcome}."
