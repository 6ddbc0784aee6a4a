"""`migrator store` administers the store."""

from pathlib import Path

import click

from migrator.cli.command import Invocation, command
from migrator.cli.help_text import format_examples
from migrator.cli.options import PATH
from migrator.core.errors import ExitCode
from migrator.text import plural, public_url


@click.group("store", epilog=format_examples(["migrator store grant support_app", "migrator store deliver"]))
def store() -> None:
    """Create the store, grant an app's database role, copy it to PostgreSQL, or deliver spooled turns."""


@command("create", group=store, examples=["migrator store create"])
async def create(invocation: Invocation) -> None:
    """Create an empty store, unless there is one. A hook in shadow mode needs it before anything is adopted."""
    await invocation.migrator.create_store()
    name = invocation.migrator.store_name
    invocation.emit({"store": name}, [f"The store at {name} is ready."])


@command("grant", group=store, examples=["migrator store grant support_app"])
@click.argument("role")
async def grant(invocation: Invocation, role: str) -> None:
    """Let a PostgreSQL role use the hook.

    The role cannot read conversations or snapshots, change a pin, or command a run.
    """
    await invocation.migrator.grant_role(role)
    invocation.emit({"role": role}, [f"{role} can now use the hook."])


@command("copy", group=store, examples=["migrator store copy --to postgresql://db.example.com/migrator"])
@click.option("--to", "url", required=True, metavar="URL", help="Copy to this empty PostgreSQL database.")
async def copy(invocation: Invocation, url: str) -> None:
    """Copy a whole SQLite store to PostgreSQL. Stop the app first."""
    rows = await invocation.migrator.copy_store(url)
    copied = f"{plural(rows['pins'], 'pin')}, {plural(rows['runs'], 'run')} and {plural(rows['snapshots'], 'snapshot')}"
    line = f"Copied {copied}. Set `store` to {public_url(url)}, in migrator.toml and in the app."
    invocation.emit({"rows": rows}, [line])


@command(
    "deliver", group=store, examples=["migrator store deliver", "migrator store deliver /volumes/app-3/spool"]
)
@click.argument("folder", required=False, type=PATH)
@click.option(
    "--any-store",
    is_flag=True,
    help="Also take the turns that were spooled for another store. Use it only if this store has replaced that one.",
)
async def deliver(invocation: Invocation, folder: Path | None, any_store: bool) -> ExitCode:
    """Store the turns that wait in a spool: the one in FOLDER, or else this machine's default one.

    A running hook does this by itself. Use this command for the spool of an app that is gone. Exits 4 if any
    turn is left.
    """
    delivered, left = await invocation.migrator.deliver_spool(folder, any_store=any_store)
    lines = [f"Delivered {plural(delivered, 'turn')}."]
    if left:
        lines.append(f"Left {plural(left, 'turn')}: spooled for another store, or refused by this one.")
    invocation.emit({"delivered": delivered, "left": left}, lines)
    return ExitCode.NEEDS_PERSON if left else ExitCode.OK
