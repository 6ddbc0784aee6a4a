"""Prints the headless demo."""

from collections.abc import Iterable, Iterator
from typing import Any, assert_never

import click

from migrator.cli.progress import bars
from migrator.cli.render import plans, reports, rollbacks, sessions
from migrator.cli.render.layout import labelled
from migrator.core.plans import Plan
from migrator.core.reports import Report
from migrator.demo.audit import Audit
from migrator.demo.play import Exhibit
from migrator.text import plural, printable
from migrator.views.runs import RunView
from migrator.views.sessions import SnapshotView

_MOST_AFTERMATH_LINES = 5


class Narration:
    """Lines that stay, and in a terminal a bar for the step under way."""

    def __init__(self, *, to_stderr: bool) -> None:
        self._to_stderr = to_stderr
        self._bars = bars()
        self._told: set[tuple[str, int]] = set()
        self._on_bar: tuple[str, int] | None = None

    def chapter(self, title: str) -> None:
        self._print(["", title, "=" * len(title)], bold=True)

    def say(self, text: str) -> None:
        self._print(["", text])

    def act(self, text: str) -> None:
        self._print(["", f"> As the operator, the demo {text}."], fg="cyan")

    def show(self, exhibit: Exhibit) -> None:
        if lines := [f"    {line}".rstrip() for line in _lines(exhibit)]:
            self._print(["", *lines])

    def progress(self, view: RunView) -> None:
        for index, step in enumerate(view.steps):
            key = view.run.id, index
            if step.state == "now":
                if key != self._on_bar:
                    self.hide_bar()
                    self._bars.add_task(f"  {step.step!s:<21}", total=None)
                    self._bars.start()
                    self._on_bar = key
                done, total = step.progress(view.read_at)
                self._bars.update(self._bars.task_ids[0], completed=done, total=total or None)
            elif step.state and key not in self._told:
                self._told.add(key)
                note, colour = (step.note, "green") if step.state == "done" else (step.tally, "red")
                self._print([f"  {step.state:<6}{step.step!s:<16}{note}"], fg=colour)

    def hide_bar(self) -> None:
        if self._on_bar and not self._bars.disable:
            self._bars.stop()
        for task in self._bars.task_ids:
            self._bars.remove_task(task)
        self._on_bar = None

    def _print(self, lines: Iterable[str], **style: Any) -> None:
        self.hide_bar()
        click.secho(printable("\n".join(lines)), err=self._to_stderr, **style)


def _lines(exhibit: Exhibit) -> Iterable[str]:
    match exhibit:
        case Plan():
            return plans.plan(exhibit)
        case Report():
            return reports.report(exhibit)
        case SnapshotView():
            return sessions.snapshot(exhibit)
        case Audit():
            return _counts(exhibit)
        case list():
            lines = list(rollbacks.aftermath(exhibit))
            more = ["  ..."] if len(lines) > _MOST_AFTERMATH_LINES else []
            return lines[:_MOST_AFTERMATH_LINES] + more
        case _:
            assert_never(exhibit)


def _counts(found: Audit) -> Iterator[str]:
    kept = f"{found.turns_stored:,} stored word for word, {found.turns_mixed:,} under two prompts"
    yield from labelled("Turns", f"{found.turns_sent:,} sent during the demo, {kept}")
    yield from labelled(
        "Moves",
        f"{found.moves_applied:,} applied, {found.moves_with_snapshot:,} with a valid stored snapshot",
    )
    back = found.sessions - found.sessions_off_default
    born = f"{found.sessions_born:,} of them born meanwhile"
    yield from labelled("Fleet", f"{plural(found.sessions, 'session')}, {born}; {back:,} on the first prompt")
