"""`migrator copy` copies a sample of one target's sessions into a staging target."""

from collections.abc import Iterator
from dataclasses import asdict

import click

from migrator.cli.command import Invocation, command
from migrator.cli.options import parse_conditions, reason_option, unredacted_option
from migrator.core.errors import ExitCode, InputError
from migrator.core.staging import CopyResult
from migrator.text import plural


@command(
    "copy",
    examples=[
        "migrator copy --from production --target staging --sample 200",
        "migrator copy --from production --target staging --where tenant=acme",
    ],
)
@click.option("--from", "origin", required=True, metavar="NAME", help="Copy the sessions of this target.")
@click.option(
    "--sample",
    type=click.IntRange(min=1),
    default=200,
    metavar="N",
    help="Copy until this many have a copy, counting earlier ones. Default: 200.",
)
@click.option(
    "--where",
    multiple=True,
    metavar="KEY=VALUE",
    help="Copy only sessions with this attribute. Repeat it for more keys, or for other values of one key.",
)
@unredacted_option
@reason_option
async def copy(
    invocation: Invocation, origin: str, sample: int, where: tuple[str, ...], unredacted: bool, reason: str
) -> ExitCode:
    """Copy a sample of a target's sessions, redacted, into the staging target that --target names.

    Each copy has its original's instructions, handover notes, contexts and attributes. No session is overwritten,
    and running it again is harmless.
    """
    if invocation.target is None:
        raise InputError("Name the target to copy into.", hint="Add --target NAME.")
    invocation.error_note = "Any session that was copied is whole. Running it again copies the rest."
    imports = invocation.migrator.imports(invocation.target)
    result = await imports.copy_from(
        origin, sample, parse_conditions(where), unredacted=unredacted, reason=reason
    )
    document = {"from": origin, "target": imports.target, "redacted": not unredacted, **asdict(result)}
    form = "unredacted" if unredacted else "redacted"
    headline = (
        f"Copied {plural(len(result.copied), 'session')} from `{origin}` to `{imports.target}`, {form}."
    )
    invocation.emit(document, [headline, *_details(result, imports.target)])
    return ExitCode.OK if result.copied or result.already_copied else ExitCode.NEEDS_PERSON


def _details(result: CopyResult, target: str) -> Iterator[str]:
    if result.already_copied:
        yield f"Copied earlier, and left alone: {plural(result.already_copied, 'session')}."
    for why, count in result.skipped.items():
        yield f"Passed over: {plural(count, 'session')} {why}."
    if result.default:
        yield f"The default of `{target}` is now {result.default[:6]}."
