"""store grant, store copy and store deliver."""

from pathlib import Path

import click

from migrator.api import spools, stores
from migrator.cli.command import Invocation, command
from migrator.core.errors import Exit
from migrator.text import plural, public_url


@click.group("store")
def store() -> None:
    """Look after the store: roles, copies and spooled turns."""


@command("grant", group=store)
@click.argument("role")
async def grant(call: Invocation, role: str) -> None:
    """Let a database role use the hook. It cannot read conversations or snapshots, change a pin, or command a run."""
    await stores.grant(call.migrator.resources, role)
    call.emit({"role": role}, [f"{role} can now use the hook."])


@command("copy", group=store)
@click.option("--to", "url", required=True, metavar="URL", help="An empty PostgreSQL database.")
async def copy(call: Invocation, url: str) -> None:
    """Copy a SQLite store to PostgreSQL, whole. Stop the app first."""
    rows = await stores.copy(call.migrator.resources, url)
    held = f"{plural(rows['pins'], 'pin')}, {plural(rows['runs'], 'run')} and {plural(rows['snapshots'], 'snapshot')}"
    call.emit(
        {"rows": rows}, [f"Copied {held}. Set `store` to {public_url(url)}, in migrator.toml and in the app."]
    )


@command("deliver", group=store)
@click.argument("folder", required=False, type=click.Path(path_type=Path))
@click.option("--any-store", is_flag=True, help="Also take the turns that were spooled for another store.")
async def deliver(call: Invocation, folder: Path | None, any_store: bool) -> Exit:
    """Store the turns that wait in a spool: in FOLDER, or in this machine's default one.

    A running hook does this by itself. Use it for the spool of an app that is gone. Use --any-store only if this
    store has taken the place of the one that the turns were spooled for.
    """
    delivered = await spools.deliver(call.migrator.resources, folder, any_store=any_store)
    left = await spools.count_waiting(call.migrator.resources, folder)
    lines = [f"Delivered {plural(delivered, 'turn')}."]
    if left:
        lines.append(f"Left {plural(left, 'turn')}: for another store, or turned down by this one.")
    call.emit({"delivered": delivered, "left": left}, lines)
    return Exit.NEEDS_PERSON if left else Exit.OK
