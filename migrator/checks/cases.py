"""One check of a run, with all that it needs but a model. A driver and a bundle both check it the same way."""

from dataclasses import dataclass

from migrator.checks.checker import Checker, Subject
from migrator.checks.judge import Judge
from migrator.checks.report import Heading
from migrator.core.history import History
from migrator.core.instructions import Instructions, read_only_tools
from migrator.core.models import Model
from migrator.core.reports import Report
from migrator.core.runbook import Migration
from migrator.core.runs import Check, CheckKind
from migrator.core.sessions import Transcript
from migrator.core.values import JsonObject


@dataclass(frozen=True, slots=True)
class Case:
    migration: Migration
    check: Check
    old: Instructions
    new: Instructions
    transcript: Transcript | None
    old_handover: str
    watched: frozenset[int] = frozenset()
    obstacle: str = ""
    """Why it cannot be checked at all."""

    @property
    def on_its_snapshot(self) -> bool:
        return self.check.kind in (CheckKind.VERIFY, CheckKind.PROBE)

    @property
    def inputs(self) -> JsonObject:
        """What is stored nowhere else."""
        live = self.transcript.to_data() if self.transcript and not self.on_its_snapshot else None
        return {
            "transcript": live,
            "old_handover": self.old_handover,
            "watched": sorted(self.watched),
            "obstacle": self.obstacle,
        }

    async def checked(self, agent: Model, analyst: Model | None) -> Report:
        migration, runbook = self.migration, self.migration.runbook
        heading = Heading(
            migration.old.label,
            migration.new.label,
            migration.judge,
            "evaluation" if runbook.replay.trials > 1 else "system",
            runbook.goal,
        )
        checker = Checker(
            runbook.replay,
            heading,
            Judge(analyst, runbook.expect, runbook.replay.block_above) if analyst else None,
        )
        subject = Subject(
            self.transcript or Transcript(self.check.session_id, History.of(())),
            self.old,
            self.new,
            read_only_tools(self.new, self.old, listed=migration.read_only_tools),
            self.old_handover,
            runbook.handover or "",
            migration.agent | runbook.provenance.old,
            migration.agent | runbook.provenance.new,
        )
        if self.obstacle:
            return checker.unchecked(subject, self.obstacle)
        match self.check.kind:
            case CheckKind.PROBE:
                return await checker.probe(subject, agent, runbook.probes)
            case CheckKind.WATCH:
                return await checker.watch(subject, agent, self.watched)
        return await checker.replay(subject, agent, runbook.probes)
