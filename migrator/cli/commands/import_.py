"""The `import` command."""

from dataclasses import asdict
from pathlib import Path

import click

from migrator.cli.command import FILE, Invocation, command, format_option, tell
from migrator.formats.traces.reader import TraceReader
from migrator.text import plural


@command("import")
@click.argument("files", nargs=-1, required=True, type=FILE)
@click.option("--instructions", type=FILE, help="For traces that hold no prompt.")
@format_option
@click.option("--skip-invalid", is_flag=True, help="Import the rest, and name each record that was left out.")
async def import_(
    call: Invocation,
    files: tuple[Path, ...],
    instructions: Path | None,
    named: str | None,
    skip_invalid: bool,
) -> None:
    """Load traces from files, folders or stdin (-), and pin each session to its own prompt.

    One bad record stops the import, and nothing is changed.
    """

    def writing() -> None:
        call.changed = "Some sessions may have been imported, each of them whole. Run it again to finish."

    done = await call.fleet.import_traces(files, instructions, TraceReader(named, skip_invalid), writing)
    held = ", ".join(
        (
            plural(done.sessions, "session"),
            plural(done.user_turns, "user turn"),
            plural(done.tool_calls, "tool call"),
        )
    )
    skipped = f"; skipped {plural(done.skipped, 'record')}" if done.skipped else ""
    known = done.sessions - done.added - done.extended
    call.emit(
        asdict(done),
        [f"Read {held}: {done.added:,} added, {done.extended:,} extended, {known:,} unchanged{skipped}."],
    )
    for warning in () if call.as_json else done.warnings:
        tell(f"warning: {warning}")
