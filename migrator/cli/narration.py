"""Prints the headless demo as it plays."""

from collections.abc import Iterable, Iterator
from typing import Any, assert_never

import click

from migrator.cli.progress import progress_bars
from migrator.cli.render.layout import labelled
from migrator.cli.render.plans import render_plan
from migrator.cli.render.reports import render_report
from migrator.cli.render.rollbacks import render_post_rollback_activity
from migrator.cli.render.sessions import render_snapshot
from migrator.cli.render.signals import render_signals
from migrator.core.plans import Plan
from migrator.core.reports import Report
from migrator.core.steps import Watch
from migrator.demo.headless import DemoOutput
from migrator.demo.store_comparison import DemoAudit
from migrator.text import plural, printable
from migrator.views.runs import RunView, StepView
from migrator.views.sessions import SnapshotView
from migrator.views.signals import SignalsView

_MOST_ACTIVITY_LINES = 5


class Narration:
    """The demo's audience on the command line: it prints lines, and in a terminal a bar for the current step."""

    def __init__(self, *, to_stderr: bool) -> None:
        self._to_stderr = to_stderr
        self._bars = progress_bars()
        self._printed_steps: set[tuple[str, int]] = set()
        self._step_on_bar: tuple[str, int] | None = None

    def chapter(self, title: str) -> None:
        self._print(["", title, "=" * len(title)], bold=True)

    def say(self, text: str) -> None:
        self._print(["", text])

    def act(self, text: str) -> None:
        self._print(["", f"> As the operator, the demo {text}."], fg="cyan")

    def show(self, output: DemoOutput) -> None:
        lines = [f"    {line}".rstrip() for line in _render_exhibit(output)]
        if lines:
            self._print(["", *lines])

    def progress(self, view: RunView) -> None:
        """Updates the current step's bar, and prints a line for each step that has ended since the last call."""
        for index, step in enumerate(view.steps):
            key = (view.run.id, index)
            if step.state == "now":
                self._update_bar(key, step, view.read_at)
            elif step.state and key not in self._printed_steps:
                self._printed_steps.add(key)
                self._print_ended_step(step)

    def _update_bar(self, key: tuple[str, int], step: StepView, now: float) -> None:
        if key != self._step_on_bar:
            self.hide_bar()
            self._bars.add_task(f"  {step.step!s:<21}", total=None)
            self._bars.start()
            self._step_on_bar = key
        done, total = step.progress(now)
        self._bars.update(self._bars.task_ids[0], completed=done, total=total or None)

    def _print_ended_step(self, step: StepView) -> None:
        heading = f"  {step.state:<6}{step.step!s:<15} "
        if step.state == "done":
            self._print([f"{heading}{step.brief_note}"], fg="green")
        elif isinstance(step.step, Watch) and not step.tally.total:
            self._print([f"{heading}cut short"], fg="red")
        else:
            self._print([f"{heading}{step.tally}"], fg="red")

    def hide_bar(self) -> None:
        if self._step_on_bar and not self._bars.disable:
            self._bars.stop()
        for task in self._bars.task_ids:
            self._bars.remove_task(task)
        self._step_on_bar = None

    def _print(self, lines: Iterable[str], **style: Any) -> None:
        self.hide_bar()
        click.secho(printable("\n".join(lines)), err=self._to_stderr, **style)


def _render_exhibit(output: DemoOutput) -> Iterable[str]:
    match output:
        case Plan():
            return render_plan(output)
        case Report():
            return render_report(output)
        case SnapshotView():
            return render_snapshot(output)
        case SignalsView():
            return list(render_signals(output))[1:]
        case DemoAudit():
            return _render_audit(output)
        case list():
            lines = list(render_post_rollback_activity(output))
            if len(lines) > _MOST_ACTIVITY_LINES:
                return [*lines[:_MOST_ACTIVITY_LINES], "  ..."]
            return lines
        case _:
            assert_never(output)


def _render_audit(audit: DemoAudit) -> Iterator[str]:
    kept = f"{audit.turns_stored:,} stored word for word, {audit.turns_mixed:,} under two prompts"
    yield from labelled("Turns", f"{audit.turns_sent:,} sent during the demo, {kept}")
    yield from labelled(
        "Moves",
        f"{audit.moves_applied:,} applied, {audit.moves_with_snapshot:,} with a valid stored snapshot",
    )
    on_default = audit.sessions - audit.sessions_off_default
    new = f"{audit.sessions_born:,} of them begun meanwhile"
    yield from labelled(
        "Fleet", f"{plural(audit.sessions, 'session')}, {new}; {on_default:,} on the first prompt"
    )
