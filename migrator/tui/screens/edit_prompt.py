"""Takes the operator from a blocked run to an editor, and on to a rehearsal of the sessions that failed."""

import asyncio
from contextlib import ExitStack, suppress
from pathlib import Path

from textual.app import SuspendNotSupported

from migrator.api import editor
from migrator.core.errors import MigratorError
from migrator.core.plans import Plan
from migrator.core.runs import Run
from migrator.text import plural
from migrator.tui.render import plans
from migrator.tui.render.rows import fact, note, section
from migrator.tui.screens.app_interface import ScreenHost
from migrator.tui.screens.confirm_dialog import ConfirmDialog

_MOST_DIFF_LINES = 4


async def edit_prompt(app: ScreenHost, run: Run) -> bool:
    """Give the terminal to the operator's editor, and return whether the prompt was changed."""
    files = app.migrator.repeats.prompt_files(run)
    editor.editor_command(files)  # with no editor, say so without leaving the screen
    changed = await _run_editor(app, files)
    if not changed:
        app.report(f"{files[0]} is unchanged.")
    return changed


async def _run_editor(app: ScreenHost, files: list[Path]) -> bool:
    with app.batch_update(), ExitStack() as stack:
        with suppress(SuspendNotSupported):
            stack.enter_context(app.suspend())
        editing = asyncio.create_task(asyncio.to_thread(editor.edit, files))
        # Its error is raised only afterwards, since Textual does not take the terminal back after an exception.
        await asyncio.wait([editing])
    return editing.result()


async def offer_rehearsal(app: ScreenHost, run: Run) -> str:
    """Plan a rehearsal of the run's failed sessions on its runbook as it is now, and ask whether to start it."""
    repeats = app.migrator.repeats
    page = app.page
    migration = await app.migrator.load_in_background(repeats.runbook_of(run), run.target)
    plan = await repeats.plan(run, migration)
    if plan.obstacles:
        raise MigratorError(plan.obstacles[0])
    # A dialog must not open over another one, or under the fingers of someone who has moved on.
    if app.screen is not page:
        return "The rehearsal was not started, since you left the screen."
    app.clear_notifications()  # "Planning the rehearsal…" is no longer true
    app.call_later(app.push_screen, _confirm_rehearsal(app, plan))
    return ""


def _confirm_rehearsal(app: ScreenHost, plan: Plan) -> ConfirmDialog:
    def open_run(run: Run) -> None:
        app.call_later(app.navigator.open_run, run.id)

    migration = plan.migration
    rehearsed = len(plan.cohort.members)
    rows = [
        fact("Sessions", f"{rehearsed:,} that failed in {migration.repeats}"),
        fact("Estimate", plans.describe_estimate(plan)),
    ]
    if left_out := len(migration.runbook.sessions.ids) - rehearsed:
        rows.append(fact("Left out", f"{plural(left_out, 'session')} not on {migration.old_label} now"))
    diff = list(plans.changed_line_rows(plan.cohort.changes.values()))
    if len(diff) > _MOST_DIFF_LINES:
        diff[_MOST_DIFF_LINES:] = [note(f"And {plural(len(diff) - _MOST_DIFF_LINES, 'more line')}.")]
    return ConfirmDialog(
        f"Rehearse {migration.runbook.name} again?",
        [*rows, *section("What changes now", diff)],
        {"rehearse": "Replay copies of them. No session changes."},
        lambda _, reason: app.commands.send(app.commands.start(plan, reason, open_run)),
    )
