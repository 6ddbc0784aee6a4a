"""Checks one session: replay, compare, control, trials and probes, in that order and only as needed."""

import asyncio
import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial, reduce
from typing import Any

from migrator.checks.assessment import Assessment, assess
from migrator.checks.control import discount, trials_of
from migrator.checks.judge import Judge
from migrator.checks.pair import Pair
from migrator.checks.probes import run_probe
from migrator.checks.replay import Script, Take, play
from migrator.checks.report import Heading, write_report
from migrator.checks.verdicts import Ruling, critical_findings, rule, rule_on_trials, with_probes
from migrator.core.history import History
from migrator.core.instructions import Instructions
from migrator.core.manifests import Manifest, facts_of, facts_of_history, provenance_of
from migrator.core.models import Model
from migrator.core.reports import Report, Trials, Verdict
from migrator.core.runbook import Probe, ReplayPolicy
from migrator.core.sessions import Transcript
from migrator.core.threads import Workers
from migrator.core.values import JsonObject

log = logging.getLogger("migrator.replay")

_NO_CONTROL = "The trace holds no prompt, so there was no control replay under the old instructions."
_CONTROL_FAILED = "A control replay under the old instructions could not be judged whole, and has no score."
_PLAYED_BACK = (
    "The replies were played back from a recording, so they say nothing about the new instructions."
)
_WATCHED = "These are real turns. Each `original` is a replay of the same turn under the old instructions."


@dataclass(frozen=True, slots=True)
class Subject:
    """A session, and the change that it is checked for."""

    transcript: Transcript
    old: Instructions
    new: Instructions
    read_only: frozenset[str]
    old_handover: str = ""
    new_handover: str = ""
    old_facts: JsonObject = field(default_factory=dict)
    """For the manifest, where the transcript does not say."""
    new_facts: JsonObject = field(default_factory=dict)
    """What is known to differ on the new side."""


@dataclass(frozen=True, slots=True)
class Checker:
    policy: ReplayPolicy
    heading: Heading
    judge: Judge | None = None

    async def compare(self, subject: Subject, candidate: Transcript) -> Report:
        """Two recordings."""
        assessment = await self._assess(subject, Take(candidate.history))
        return self._report(subject, assessment, rule(assessment, self.policy), candidate)

    async def replay(self, subject: Subject, agent: Model, probes: Sequence[Probe] = ()) -> Report:
        once = self.policy.trials == 1
        assessment, ruling, trials = await (self._once if once else self._repeatedly)(subject, agent)
        notes = [_NO_CONTROL] if not subject.old.prompt and (ruling.flagged or not once) else []
        if trials and subject.old.prompt and len(trials.control_scores) < self.policy.trials:
            notes.append(_CONTROL_FAILED)
        notes += [_PLAYED_BACK] if self.heading.level == "protocol" else []
        if ruling.verdict is Verdict.BLOCK:
            probes = ()  # they could not make it worse
        results = [await run_probe(probe, self._new(subject), agent) for probe in probes]
        ruling = with_probes(ruling, results)
        return self._report(subject, assessment, ruling, trials=trials, probes=results, notes=notes)

    async def probe(self, subject: Subject, agent: Model, probes: Sequence[Probe]) -> Report:
        results = [await run_probe(probe, self._new(subject), agent) for probe in probes]
        nothing = Assessment(_pair(subject, Take(subject.transcript.history)), ())
        return self._report(subject, nothing, with_probes(None, results), probes=results)

    async def watch(self, subject: Subject, agent: Model, turns: frozenset[int]) -> Report:
        """Real turns served under the new instructions, against a replay of each under the old."""
        script = replace(self._old(subject), history="recorded", only=turns)
        baseline = await play(script, agent, "baseline")
        against = replace(subject, transcript=replace(subject.transcript, history=baseline.history))
        assessment = await self._assess(
            against, Take(subject.transcript.history, baseline.stubbed), only=turns
        )
        ruling = rule(assessment, self.policy)
        if ruling.flagged:
            control = await self._assess(against, await play(script, agent, "control"), "control", only=turns)
            assessment = discount(assessment, control)
            ruling = rule(assessment, self.policy)
        if baseline.failures and not ruling.flagged:
            ruling = replace(ruling, verdict=Verdict.INCONCLUSIVE, reason="a turn could not be replayed")
        return self._report(subject, assessment, ruling, notes=[_WATCHED])

    def unchecked(self, subject: Subject, reason: str) -> Report:
        take = Take(
            History.of(()), failures=dict.fromkeys(range(len(subject.transcript.history.turns) + 1), reason)
        )
        return self._report(
            subject, assess(_pair(subject, take), take), Ruling(Verdict.INCONCLUSIVE, 0, reason)
        )

    async def _once(self, subject: Subject, agent: Model) -> tuple[Assessment, Ruling, Trials | None]:
        first = await self._trial(subject, self._new(subject), agent, "trial 1")
        ruling = rule(first, self.policy)
        if not ruling.flagged or not subject.old.prompt or self.heading.level == "protocol":
            return first, ruling, None
        control = await self._trial(subject, self._old(subject), agent, "control 1")
        assessment = discount(first, control)
        ruling = rule(assessment, self.policy)
        scores = [first.score]
        if ruling.flagged and not critical_findings(assessment):
            # A slip in wording that the change caused will come back. One that chance caused seldom does.
            again = await self._trial(subject, self._new(subject), agent, "trial 2")
            scores.append(again.score)
            if rule(again, self.policy).verdict is Verdict.PASS:
                ruling = replace(
                    ruling, verdict=Verdict.INCONCLUSIVE, reason="a second replay did not repeat the finding"
                )
        return assessment, ruling, trials_of(scores, _whole_scores([control]))

    async def _repeatedly(self, subject: Subject, agent: Model) -> tuple[Assessment, Ruling, Trials | None]:
        numbers = range(1, self.policy.trials + 1)
        tried = [await self._trial(subject, self._new(subject), agent, f"trial {n}") for n in numbers]
        controls = [
            await self._trial(subject, self._old(subject), agent, f"control {n}")
            for n in numbers
            if subject.old.prompt
        ]
        trials = trials_of([trial.score for trial in tried], _whole_scores(controls))
        discounted = [reduce(discount, controls, trial) for trial in tried]
        worst = max(
            discounted, key=lambda trial: (bool(critical_findings(trial)), trial.score, len(trial.unjudged))
        )
        return worst, rule_on_trials(discounted, trials, self.policy), trials

    def _new(self, subject: Subject) -> Script:
        return Script(
            subject.transcript, subject.new, subject.read_only, subject.new_handover, self.policy.history
        )

    def _old(self, subject: Subject) -> Script:
        return Script(
            subject.transcript, subject.old, subject.read_only, subject.old_handover, self.policy.history
        )

    async def _trial(self, subject: Subject, script: Script, agent: Model, draw: str) -> Assessment:
        played = replace(subject, new=script.instructions, new_handover=script.handover)
        return await self._assess(played, await play(script, agent, draw), draw)

    async def _assess(
        self, subject: Subject, take: Take, draw: str = "", only: frozenset[int] | None = None
    ) -> Assessment:
        by_rules = _rules_thread().submit(partial(assess, _pair(subject, take), take, only))
        assessment = await asyncio.wrap_future(by_rules)
        return await self.judge.review(assessment, draw) if self.judge else assessment

    def _report(
        self,
        subject: Subject,
        assessment: Assessment,
        ruling: Ruling,
        candidate: Transcript | None = None,
        **more: Any,
    ) -> Report:
        manifest = _manifest(subject, candidate, assessment, self.heading.goal)
        report = write_report(subject.transcript, self.heading, assessment, ruling, manifest, **more)
        facts = {
            "session": report.session_id,
            "from": report.old_prompt_version,
            "to": report.new_prompt_version,
        }
        facts_of_check = {"score": ruling.score, "verdict": ruling.verdict, **dict(report.coverage)}
        log.info("checked", extra={"facts": facts | facts_of_check})
        return report


@cache
def _rules_thread() -> Workers:
    """On a megabyte of figures the rules take seconds, in which leases and heartbeats must go on."""
    return Workers("migrator-rules", 1)


def _whole_scores(controls: Sequence[Assessment]) -> list[float]:
    """A control that did not run would otherwise count as a clean one."""
    return [control.score for control in controls if not control.unjudged]


def _manifest(
    subject: Subject, candidate: Transcript | None, assessment: Assessment, goal: JsonObject
) -> Manifest:
    """A replay is given what the recording was, so it differs only where it is told to."""
    recorded = {name: fact for name, fact in provenance_of(subject.transcript).items() if fact is not None}
    was, history = subject.old_facts | recorded, facts_of_history(subject.transcript)
    returned = ", ".join(sorted({reply.model for reply in assessment.replies})) or None
    now = provenance_of(candidate) if candidate else was | {"returned_model": returned} | subject.new_facts
    return Manifest.of(
        facts_of(subject.old, subject.old_handover, was) | history,
        facts_of(subject.new, subject.new_handover, now)
        | (facts_of_history(candidate) if candidate else history),
        goal,
    )


def _pair(subject: Subject, take: Take) -> Pair:
    context = subject.transcript.context
    old, new = (
        subject.old.served(context, subject.old_handover),
        subject.new.served(context, subject.new_handover),
    )
    return Pair(subject.transcript.history, take.history, old, new, subject.read_only)
