"""Explains why a plan has nothing to work with, and gives the command that leads on from there."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from migrator.config.load_instructions import is_file
from migrator.core.command_lines import command_on
from migrator.core.plans import Cohort, FromFile
from migrator.core.runbook import Runbook
from migrator.store import Tx
from migrator.text import plural

_RECENT_OBSERVATIONS = 50


@dataclass(frozen=True, slots=True)
class WaysOut:
    """What the store and the runbook's place say about the next command."""

    runbook: Runbook
    file: Path
    """The runbook's path, as it was typed."""
    has_observations: bool
    has_observed_tools: bool
    nearest_session: str | None
    """A session on the instructions that are nearest to a `from` which matches none."""

    @classmethod
    def read(cls, tx: Tx, runbook: Runbook, file: Path | None, origins: Sequence[FromFile]) -> "WaysOut":
        nearest = (
            tx.pins.any_session_on(runbook.target, one.nearest.digest) for one in origins if one.nearest
        )
        sightings = tx.turn_reports.observations(runbook.target, _RECENT_OBSERVATIONS)
        return cls(
            runbook,
            file or Path("RUNBOOK"),
            has_observations=bool(sightings),
            has_observed_tools=any(seen.instructions.tools for _, seen in sightings),
            nearest_session=next(filter(None, nearest), None),
        )

    def no_default(self) -> str:
        adopt = self._adopt_from_file()
        if self.has_observations:
            adopt = self._command("adopt", "--observed")
        return f"Target `{self.runbook.target}` has no default instructions: run {adopt}."

    def no_tools(self) -> str:
        problem = (
            "Sessions have tool calls, but the new instructions define no tools, so a replay cannot call any."
        )
        if self.has_observed_tools:
            save = self._command("observed", "--save", self.file.parent / "with-tools.yaml")
            return f"{problem} Run {save}, make your change in what it writes, and set `to: with-tools.yaml`."
        return (
            f"{problem} Make `to` a YAML file with `prompt_file` and `tools`, a JSON file of their definitions."
            f" Then check it: {self._command('plan', self.file)}."
        )

    def empty_cohort(self, cohort: Cohort) -> Iterator[str]:
        """Yields why there is nothing to move, and then what to do about each kind of session that is left alone."""
        if cohort.left_out:
            yield "The runbook's `sessions` leaves out every session that is on `from`, so there is nothing to move."
            yield f"To see what it can choose by: {self._command('sessions', '--json')}."
            return
        files = " or ".join(self.runbook.old_files)
        which = "active session" if cohort.dormant else "session"
        yield f"No {which} of target `{self.runbook.target}` is on {files}, so there is nothing to move."
        if cohort.dormant:
            yield (
                f"Raise `active_within`, or take it out, to move {plural(cohort.dormant, 'idle session')}."
                f" To see when each was active: {self._command('sessions')}."
            )
        elif cohort.already_there and not cohort.on_other_instructions:
            yield f"Every session is on `to` already. To see the runs so far: {self._command('runs')}."
        elif self.nearest_session:
            show = self._command("show", self.nearest_session)
            yield f"To see the instructions that a session is on, and copy them into `from`: {show}."
        elif cohort.on_other_instructions:
            yield f"To see which instructions the sessions are on: {self._command('sessions')}."
        else:
            yield f"It has no session yet, and its default is not `from`. To correct that: {self._adopt_from_file()}."

    def _adopt_from_file(self) -> str:
        name = self.runbook.old_files[0]
        if is_file(self.file.parent / name):  # any other name is a reference to a prompt source
            name = str(self.file.parent / name)
        return self._command("adopt", "--instructions", name)

    def _command(self, *arguments: object) -> str:
        return f"`{command_on(self.runbook.target, *arguments)}`"
