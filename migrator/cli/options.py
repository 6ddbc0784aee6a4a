"""The arguments, options and value types that several commands share."""

from pathlib import Path

import click

from migrator.api import TRACE_FORMATS
from migrator.core.attributes import Conditions, attribute_text, check_name
from migrator.core.errors import InputError
from migrator.core.quantities import parse_duration

PATH = click.Path(path_type=Path)
DURATION = click.types.FuncParamType(parse_duration)
HOLD_ID = click.IntRange(1, 2**62)

run_argument = click.argument("run_name", metavar="RUN")
optional_run_argument = click.argument("run_name", metavar="[RUN]", required=False)
session_argument = click.argument("session_id", metavar="SESSION")

reason_option = click.option(
    "--reason", default="", metavar="TEXT", help="Record this reason in the audit log."
)
format_option = click.option(
    "--format",
    "trace_format",
    type=click.Choice(list(TRACE_FORMATS), case_sensitive=False),
    help="Read the files in this format. Default: detect it from their content.",
)
unredacted_option = click.option(
    "--unredacted",
    is_flag=True,
    help="Leave in the keys, email addresses and numbers that are otherwise redacted.",
)
snapshot_option = click.option(
    "--snapshot", "snapshot_id", metavar="ID", help="Use this snapshot. Default: the session's newest."
)
foreground_option = click.option(
    "--foreground", is_flag=True, help="Drive the run in this process, up to its end or its next hold."
)


def parse_conditions(pairs: tuple[str, ...]) -> Conditions:
    """Reads the values of --where."""
    conditions: dict[str, list[str]] = {}
    for pair in pairs:
        name, equals, value = pair.partition("=")
        if not equals:
            raise InputError(f"--where {pair!r} has no value.", hint="Write KEY=VALUE, such as tenant=acme.")
        try:
            conditions.setdefault(check_name(name), []).append(attribute_text(value))
        except ValueError as error:
            raise InputError(f"--where {pair!r}: {error}.") from None
    return conditions
