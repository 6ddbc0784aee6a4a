"""Options that several commands share."""

import click

session_argument = click.argument("session")


snapshot_option = click.option(
    "--snapshot", "snapshot_id", metavar="ID", help="This snapshot, not the newest."
)
