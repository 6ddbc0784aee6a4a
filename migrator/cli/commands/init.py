"""init, import and adopt."""

from dataclasses import asdict
from pathlib import Path

import click

from migrator.api.doctor import diagnose
from migrator.api.starter_files import write_starter
from migrator.cli.command import FILE, Invocation, command, format_option, tell
from migrator.core.errors import Exit
from migrator.formats.traces.reader import TraceReader
from migrator.text import plural


@command("init")
async def init(call: Invocation) -> None:
    """Write migrator.toml, a runbook and two prompts into this folder. Existing files are kept."""
    written = write_starter(Path())
    call.emit(
        {
            "written": [str(p) for p, new in written.items() if new],
            "kept": [str(p) for p, new in written.items() if not new],
        },
        (f"{'wrote' if new else 'kept '} {path}" for path, new in written.items()),
    )
    tell(
        "\nNext:\n"
        "  1. Name your agent's model in migrator.toml, and an analyst if you can: a strong model, never a small one.\n"
        "     An analyst judges what replies mean. Without one, rules check calls, refusals and figures, miss most\n"
        "     other harm in prose, and a session whose replies are reworded is only screened, not verified.\n"
        "  2. Put today's prompt in runbooks/prompts/v1.md, and the new one in v2.md.\n"
        "  3. migrator import TRACES.jsonl    or    migrator adopt --instructions runbooks/prompts/v1.md\n"
        "  4. migrator plan runbooks/first.yaml"
    )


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


@command("adopt")
@click.option("--instructions", type=FILE, required=True, help="What the agent is told today.")
async def adopt(call: Invocation, instructions: Path) -> None:
    """Set a target's first default, and pin every session that has no pin to it.

    Run it again to correct the default, until a run has used it.
    """
    fleet = call.fleet
    done = await fleet.adopt(instructions)
    call.emit(
        {
            "target": fleet.target,
            "instructions": done.digest,
            "pinned": done.pinned,
            "replaced": done.replaced,
            "left_on_replaced": done.left_on_replaced,
        },
        [
            f"New sessions of `{fleet.target}` get {instructions}. Pinned {plural(done.pinned, 'session')} to it."
        ],
    )
    if done.replaced and done.left_on_replaced:
        tell(
            f"warning: the former default, {done.replaced[:6]}, is still the pin of"
            f" {plural(done.left_on_replaced, 'session')}. A session moves only with a snapshot, so move them with a"
            " runbook. `migrator sessions` shows which they are."
        )


@command("doctor")
async def doctor(call: Invocation) -> Exit:
    """Check the store, each source, whether the hook serves pins, and the models. It sends each model one request."""
    found = []
    async for one in diagnose(call.migrator.resources, call.target):
        found.append(one)
        if not call.as_json:
            call.emit(None, [f"{one.status:<9}{one.subject:<20} {one.detail}"])
    checks = [{"check": one.subject, "status": one.status, "detail": one.detail} for one in found]
    code = max(one.exit_code for one in found)
    call.emit({"ok": not code, "checks": checks}, ())
    return code
