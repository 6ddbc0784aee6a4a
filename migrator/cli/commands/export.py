"""export, report, verify, prune, erase and notify."""

import logging
from dataclasses import asdict
from pathlib import Path

import click

from migrator.api.report_files import report_files
from migrator.cli.command import (
    FILE,
    Invocation,
    command,
    log_to_stderr,
    reason_option,
    run_argument,
    tell,
    unredacted_option,
)
from migrator.core.errors import Exit, InputError, MigratorError
from migrator.core.quantities import parse_duration
from migrator.exports import markdown
from migrator.sessions.retention import Removed
from migrator.text import well_formed

log = logging.getLogger("migrator.notify")
_MOST_PROBLEMS = 50


@command("export")
@click.argument("name", metavar="[RUN]", required=False)
@click.option("--session", metavar="ID", help="Only this session of the run; with no run, as it stands now.")
@click.option("--out", type=FILE, metavar="DIR", required=True, help="A new or empty folder.")
@unredacted_option
@reason_option
async def export(
    call: Invocation, name: str | None, session: str | None, out: Path, unredacted: bool, reason: str
) -> None:
    """Write a run or a session as a bundle of text files. Only an unredacted one can be replayed."""
    if not (name or session):
        raise InputError("Name a run, a --session, or both.")
    subject = (await call.run(name)).id if name else call.fleet
    digest = await call.migrator.exports.export(
        subject, session and well_formed(session), out, unredacted=unredacted, reason=reason
    )
    how = "It is not redacted." if unredacted else "It is redacted, so exact replay is impossible."
    call.emit(
        {"bundle": str(out), "digest": digest, "redacted": not unredacted},
        [f"Wrote {out}. {how}", f"Digest: {digest}"],
    )


@command("report")
@run_argument
@click.option(
    "--out",
    type=FILE,
    metavar="FILE",
    multiple=True,
    help="Ending in .md, .xml (JUnit) or .html. Repeatable.",
)
@unredacted_option
@reason_option
async def report(call: Invocation, name: str, out: tuple[Path, ...], unredacted: bool, reason: str) -> None:
    """Report on a run, for a change ticket, CI or a browser. With no --out, print Markdown."""
    with report_files(out) as write:
        write(
            dossier := await call.migrator.exports.dossier(
                (await call.run(name)).id, unredacted=unredacted, reason=reason
            )
        )
    text = markdown.render(dossier)
    call.emit(
        {"written": list(map(str, out)), "markdown": text}, [f"Wrote {path}." for path in out] or [text]
    )


@command("verify")
@click.argument("folder", metavar="[DIR]", type=FILE, required=False)
@click.option("--digest", metavar="HASH", help="One that you noted earlier, to find a rewrite of the whole.")
async def verify(call: Invocation, folder: Path | None, digest: str | None) -> Exit:
    """Check a bundle or, with no DIR, the store against its audit log. Exits 3 on any alteration."""
    found = await call.migrator.exports.verify(folder, digest)
    more = [f"And {len(found.problems) - _MOST_PROBLEMS:,} more."] if found.problems[_MOST_PROBLEMS:] else []
    verdict = "No alteration found in" if found.unchecked else "Intact:"
    lines = [*found.problems[:_MOST_PROBLEMS], *more] or [
        f"{verdict} {found.checked}.",
        *(f"Not checked: {sentence}" for sentence in found.unchecked),
        f"Digest: {found.digest}",
    ]
    call.emit({"intact": not found.problems, **asdict(found)}, lines)
    return Exit.BLOCKED if found.problems else Exit.OK


@command("prune")
@click.option(
    "--transcripts",
    "idle_for",
    type=click.types.FuncParamType(parse_duration),
    metavar="AGE",
    help="Also the stored transcripts of sessions idle for this long, such as 90d.",
)
@click.option("--dry-run", is_flag=True, help="Count, and remove nothing.")
@reason_option
async def prune(call: Invocation, idle_for: float | None, dry_run: bool, reason: str) -> Exit:
    """Remove the content of runs that ended longer ago than their `keep`. Hashes, verdicts and rollback stay."""
    await call.migrator.resources.store()
    call.changed = "Content may have been removed. Running it again is harmless."
    removed, clear = await call.migrator.exports.prune(idle_for, dry_run=dry_run, reason=reason)
    return _told(call, "Would remove" if dry_run else "Removed", removed, clear)


@command("erase")
@click.argument("session")
@click.option("--yes", "-y", is_flag=True, help="Do it without asking.")
@reason_option
async def erase(call: Invocation, session: str, yes: bool, reason: str) -> Exit:
    """Remove all of a session's content from the store, for good. Its id, its pin and the audit log stay."""
    if not (yes or (call.interactive and click.confirm(f"Erase {session!r} for good?", err=True))):
        raise InputError("An erasure cannot be undone, so it has to be confirmed.", hint="Add --yes.")
    call.changed = "It may not be erased yet. Running it again is harmless."
    return _told(
        call, "Erased", *await call.migrator.exports.erase(call.fleet.target, well_formed(session), reason)
    )


def _told(call: Invocation, verb: str, removed: Removed, clear: bool) -> Exit:
    call.emit({**asdict(removed), "files_clear": clear}, [f"{verb} {removed}."])
    if removed.copies:
        tell(
            f"warning: these sessions were restored from it, and still hold its words: {', '.join(removed.copies)}"
        )
    if not clear:
        tell(
            "warning: a long read keeps the old pages in the database's files. Repeat this once it has ended."
        )
    return Exit.OK if clear else Exit.NEEDS_PERSON


@command("notify")
@click.option("--background", is_flag=True, hidden=True)
async def notify(call: Invocation, background: bool) -> Exit:
    """Send what is waiting for webhooks and the collector, now. Commands do this in the background by themselves."""
    if background:
        log_to_stderr()
    sent = await call.migrator.runs.notifier.flush(at_once=not background)
    failures = {name: outcome for name, outcome in sent.items() if isinstance(outcome, MigratorError)}
    if background:
        for error in failures.values():
            log.warning("%s", error)
    else:
        lines = [f"{name}: {failures.get(name) or f'sent {outcome}'}" for name, outcome in sent.items()]
        call.emit(
            {name: str(failures[name]) if name in failures else n for name, n in sent.items()},
            lines or ["None is set up."],
        )
    return max((error.exit_code for error in failures.values()), default=Exit.OK)
