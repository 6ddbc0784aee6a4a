"""Draws the home screen's lists: targets, runbooks, runs and live sessions."""

import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from textual.content import Content

from migrator.core.errors import MigratorError
from migrator.core.migration import Migration
from migrator.core.runbook import Runbook
from migrator.core.runs import Run
from migrator.core.sessions import Activity
from migrator.text import format_duration
from migrator.tui.render.banners import BannerLevel, BannerMessage
from migrator.tui.render.columns import ID_WIDTH, Column
from migrator.tui.render.rows import BLANK, Row, fact, note, row, spread
from migrator.tui.render.runs import change_label
from migrator.tui.render.text import ACTIVE, BAD, MUTED, WARN, joined, line, state_label
from migrator.views.sessions import SessionRow, TargetView

RUNBOOK_COLUMNS = (Column("RUNBOOK"), Column("CHANGE", hide_below=50))
RUN_COLUMNS = (
    Column("RUN"),
    Column("STATUS"),
    Column("AGE", align_right=True, hide_below=48),
    Column("RUNBOOK"),
)
SESSION_COLUMNS = (
    Column("SESSION", min_width=ID_WIDTH - 1),
    Column("PINNED"),
    Column("SERVED", hide_below=74),
    Column("ACTIVITY"),
    Column("TURNS", align_right=True),
    Column("ACTIVE", align_right=True),
)
_ACTIVITY_STYLES = {Activity.IDLE: MUTED, Activity.BUSY: f"bold {ACTIVE}", Activity.WAITING: WARN}


@dataclass(frozen=True, slots=True)
class RunbookFile:
    """A runbook file is listed with the migration that it describes, or with the error that loading it gave.

    One that names a prompt source is listed with only its runbook, since that source may be down.
    """

    path: Path
    loaded: Migration | Runbook | MigratorError


def runbook_cells(file: RunbookFile) -> tuple[Content, Content]:
    loaded = file.loaded
    if isinstance(loaded, Migration):
        return line(file.path.stem), change_label(loaded).stylize(MUTED)
    if isinstance(loaded, Runbook):
        return line(file.path.stem), line(f"{' or '.join(loaded.old_files)} → {loaded.new}", MUTED)
    return line(f"✗ {file.path.stem}", BAD), line("has a mistake", BAD)


def runbook_banner(selected: RunbookFile | None) -> BannerMessage:
    """Return what the home screen says while no run is open. `selected` is None if another list has the focus."""
    if selected and isinstance(selected.loaded, MigratorError):
        text = f"{selected.path.name} has a mistake."
        return BannerMessage(BannerLevel.ATTENTION, text, {"open": "see it"})
    actions = {"open": "see its plan"} if selected else {}
    return BannerMessage(BannerLevel.INFO, "Pick a runbook. Nothing changes until you start it.", actions)


def run_cells(run: Run) -> tuple[Content, ...]:
    return line(run.id), state_label(run.status), line(_age(run.started_at), MUTED), line(run.runbook.name)


def session_cells(session: SessionRow, names: Mapping[str, str]) -> tuple[Content, ...]:
    activity = line(session.activity, _ACTIVITY_STYLES[session.activity])
    if session.problem:
        activity = line("unreadable", BAD)
    last_active = _age(session.active_at) if session.active_at else "-"
    return (
        line(session.id),
        instructions_label(session.pinned, names),
        _served_cell(session),
        activity,
        line(session.turns),
        line(last_active, MUTED),
    )


def _served_cell(session: SessionRow) -> Content:
    """Show the instructions of the latest turn, as a warning if they are not the pinned ones."""
    if session.unhooked:
        return line("unhooked", BAD)
    if session.served is None:
        return line("-", MUTED)
    return line(session.served[:6], MUTED if session.served == session.pinned else WARN)


def _age(since: float) -> str:
    """Return the time since then in its largest unit only, such as `3h`."""
    return format_duration(time.time() - since).split()[0]


def instructions_label(digest: str | None, names: Mapping[str, str]) -> Content:
    """Show instructions by their name, if one is known, and the start of their digest."""
    if not digest:
        return line("not pinned", MUTED)
    return joined(names.get(digest), line(digest[:6], MUTED), by=" ")


def target_rows(all_targets: Iterable[str], shown: TargetView, names: Mapping[str, str]) -> Iterator[Row]:
    """Yield the shown target with how many sessions are on which instructions, and then the other targets."""
    yield spread(line(shown.name, "bold"), line("sessions", MUTED))
    for digest, count in list(shown.pinned.items())[:3]:
        yield spread(Content("  ") + instructions_label(digest, names), f"{count:,}")
    if len(shown.pinned) > 3:
        yield row(Content("  ") + line(f"and {len(shown.pinned) - 3:,} more", MUTED))
    yield from (note(f"{ramp.run_id}: {ramp}", ACTIVE) for ramp in shown.ramps)
    yield from (note(name) for name in all_targets if name != shown.name)


def welcome_rows(target: str, store: str, *, configured: bool) -> Iterator[Row]:
    """Yield the commands to start with, for a target that has no sessions or runs yet."""

    def command(text: str, why: str) -> Row:
        return fact(line(text, f"bold {ACTIVE}"), line(why, MUTED), width=35)

    yield note("migrator moves live agent conversations to new instructions, and back.", "bold")
    yield from (BLANK, note("To see it work, with no key and no network:", ""))
    yield command("migrator demo", "a staging fleet with live traffic")
    yield from (BLANK, note("To use it on your own agent:", ""))
    if not configured:
        yield command("migrator init", "write migrator.toml and a runbook")
    yield command("migrator import FILE", "load recorded conversations")
    yield command("migrator adopt --instructions FILE", "or set the default, and add the hook")
    if target != "default":
        yield note(f"Add --target {target} to either.")
    yield from (BLANK, note("Sessions appear here as soon as the store has any:"), note(store))
