"""demo, and its narration."""

import asyncio
import signal
from collections.abc import Coroutine, Iterable, Iterator
from dataclasses import asdict
from typing import Any, assert_never

import click

from migrator.cli import json_output
from migrator.cli.command import Invocation, command, tell
from migrator.cli.progress import bars
from migrator.cli.render import plans, reports, rollbacks, sessions
from migrator.cli.render.layout import labelled
from migrator.core.errors import Exit
from migrator.core.plans import Plan
from migrator.core.reports import Report
from migrator.demo import staging
from migrator.demo.audit import Audit
from migrator.demo.play import Exhibit, Play
from migrator.text import plural, printable
from migrator.views.runs import RunView
from migrator.views.sessions import SnapshotView

_MOST_AFTERMATH_LINES = 5


@command("demo")
@click.option("--headless", is_flag=True, help="Play both stories without the console.")
async def demo(call: Invocation, headless: bool) -> Exit:
    """Try migrator on a staging fleet with live traffic and a simulated model. No key, no network.

    It works in a temporary folder, and touches no store or config of yours. In a terminal it opens the
    console. Elsewhere it plays a good change, a bad one and a rollback, and exits 3 unless all end as told.
    """
    call.changed = "The staging fleet is gone, and nothing of yours was touched."
    return await _until_signalled(_in_console() if call.interactive and not headless else _headless(call))


async def _in_console() -> Exit:
    from migrator.cli.commands.attach import show_console

    tell("Setting up a staging fleet with a simulated model...")
    async with staging() as stage:
        await show_console(stage.migrator, caveat="simulated model")
    tell("The staging fleet is gone. To start on your own: migrator init")
    return Exit.OK


async def _headless(call: Invocation) -> Exit:
    narration = _Narration(to_stderr=call.as_json)
    async with staging() as stage:
        try:
            ending = await Play(stage, narration).perform()
        finally:
            narration.hide_bar()
    document = {
        "as_told": not ending.surprises,
        "surprises": ending.surprises,
        "model": "simulated",
        "good": json_output.run(ending.good),
        "bad": json_output.run(ending.bad),
        "decided": list(map(json_output.hold, ending.decided)),
        "rollback": asdict(ending.rollback),
        "audit": asdict(ending.audit),
    }
    surprises = [f"NOT AS TOLD. It is not so that {told}." for told in ending.surprises]
    closing = "All ended as told. To take the controls yourself, run `migrator demo` in a terminal."
    call.emit(document, ["", *(surprises or [closing])])
    return Exit.BLOCKED if surprises else Exit.OK


async def _until_signalled(work: Coroutine[Any, Any, Exit]) -> Exit:
    """Lets `work` clean up after SIGTERM or a closed terminal, as it does after Ctrl-C, and then obeys."""
    loop, task = asyncio.get_running_loop(), asyncio.create_task(work)
    received: list[int] = []

    def end(number: int) -> None:
        if not received:  # a second cancellation would cut the cleaning short
            task.cancel()
        received.append(number)

    for number in (signal.SIGTERM, signal.SIGHUP):
        loop.add_signal_handler(number, end, number)
    try:
        return await task
    finally:
        if received:
            loop.remove_signal_handler(received[0])
            signal.raise_signal(received[0])


class _Narration:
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
