"""The home screen's lists: targets, runbooks, runs and live sessions."""

import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from textual.content import Content

from migrator.core.errors import MigratorError
from migrator.core.instructions import PartialInstructions
from migrator.core.runbook import Migration
from migrator.core.runs import Run
from migrator.core.sessions import Activity
from migrator.text import span
from migrator.tui.render.columns import ID_WIDTH, Column
from migrator.tui.render.rows import BLANK, Row, fact, note, row, spread
from migrator.tui.render.runs import change
from migrator.tui.render.text import ACTIVE, BAD, MUTED, WARN, joined, line, word
from migrator.views.sessions import SessionRow, TargetView

RUNBOOK_COLUMNS = (Column("RUNBOOK"), Column("CHANGE", needs=50))
RUN_COLUMNS = (Column("RUN"), Column("STATUS"), Column("AGE", right=True, needs=48), Column("RUNBOOK"))
SESSION_COLUMNS = (
    Column("SESSION", least=ID_WIDTH - 1),
    Column("PINNED"),
    Column("SERVED", needs=74),
    Column("ACTIVITY"),
    Column("TURNS", right=True),
    Column("ACTIVE", right=True),
)
_ACTIVITY = {Activity.IDLE: MUTED, Activity.BUSY: f"bold {ACTIVE}", Activity.WAITING: WARN}


@dataclass(frozen=True, slots=True)
class Shelved:
    """A runbook file, and what came of loading it."""

    path: Path
    loaded: Migration | MigratorError


def runbook_cells(shelved: Shelved) -> tuple[Content, Content]:
    loaded = shelved.loaded
    if isinstance(loaded, Migration):
        return line(shelved.path.stem), change(loaded).stylize(MUTED)
    return line(shelved.path.stem, BAD), line("has a mistake", BAD)


def run_cells(run: Run) -> tuple[Content, ...]:
    return line(run.id), word(run.status), line(_age(run.started_at), MUTED), line(run.runbook.name)


def session_cells(session: SessionRow, names: Mapping[str, str]) -> tuple[Content, ...]:
    return (
        line(session.id),
        named(session.pinned, names),
        _served(session),
        line("unreadable", BAD) if session.problem else line(session.activity, _ACTIVITY[session.activity]),
        line(session.turns),
        line(_age(session.active_at) if session.active_at else "-", MUTED),
    )


def _served(session: SessionRow) -> Content:
    if session.unhooked:
        return line("unhooked", BAD)
    if session.served is None:
        return line("-", MUTED)
    return line(session.served[:6], MUTED if session.served == session.pinned else WARN)


def _age(since: float) -> str:
    return span(time.time() - since).split()[0]


def names_of(target: TargetView, migrations: Iterable[Migration]) -> dict[str, str]:
    """The store knows instructions by digest. Runbooks and runs have the names that people use."""
    sides: list[PartialInstructions] = [
        side for m in migrations for side in (m.old, m.new) if side.prompt is not None
    ]
    return {
        digest: label
        for digest, instructions in target.instructions.items()
        if (label := next((side.label for side in sides if side.matches(instructions)), None))
    }


def named(digest: str | None, names: Mapping[str, str]) -> Content:
    return joined(names.get(digest), line(digest[:6], MUTED), by=" ") if digest else line("not pinned", MUTED)


def targets(all_targets: Iterable[str], shown: TargetView, names: Mapping[str, str]) -> Iterator[Row]:
    yield spread(line(shown.name, "bold"), line("sessions", MUTED))
    for digest, count in list(shown.pinned.items())[:3]:
        yield spread(Content("  ") + named(digest, names), f"{count:,}")
    if len(shown.pinned) > 3:
        yield row(Content("  ") + line(f"and {len(shown.pinned) - 3:,} more", MUTED))
    yield from (note(name) for name in all_targets if name != shown.name)


def getting_started(*, configured: bool, store: str) -> Iterator[Row]:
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
    yield from (BLANK, note(f"Sessions appear here as soon as {store} has any."))
