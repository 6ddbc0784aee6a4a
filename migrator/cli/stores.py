"""store grant and store copy."""

import click

from migrator.app import stores
from migrator.cli.frame import Call, command
from migrator.core.text import plural, public_url


@click.group("store")
def store() -> None:
    """Set a PostgreSQL store up."""


@command("grant", group=store)
@click.argument("role")
async def grant(call: Call, role: str) -> None:
    """Let a database role use the hook. It cannot read conversations or snapshots, change a pin, or command a run."""
    await stores.grant(call.migrator.wiring, role)
    call.emit({"role": role}, [f"{role} can now use the hook."])


@command("copy", group=store)
@click.option("--to", "url", required=True, metavar="URL", help="An empty PostgreSQL database.")
async def copy(call: Call, url: str) -> None:
    """Copy a SQLite store to PostgreSQL, whole. Stop the app first."""
    rows = await stores.copy(call.migrator.wiring, url)
    held = f"{plural(rows['pins'], 'pin')}, {plural(rows['runs'], 'run')} and {plural(rows['snapshots'], 'snapshot')}"
    call.emit(
        {"rows": rows}, [f"Copied {held}. Set `store` to {public_url(url)}, in migrator.toml and in the app."]
    )
