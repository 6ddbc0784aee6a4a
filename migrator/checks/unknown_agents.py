"""Says what a check can claim of a session in which some agents could not be replayed, or never spoke."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from migrator.checks.agents import can_replay, speakers
from migrator.checks.assessment import Assessment, TurnAssessment
from migrator.checks.inputs import CheckInput
from migrator.checks.replay import ReplayResult
from migrator.checks.scoring import ScoredVerdict
from migrator.core.assurance import Assurance
from migrator.core.checks import note_silent_agents
from migrator.core.reports import Verdict
from migrator.text import clip, plural


def turns_to_skip(check: CheckInput, result: ReplayResult) -> frozenset[int]:
    """Return the turns that nothing was replayed of, and whose agents the change leaves as they are."""
    return frozenset(
        number for number in result.wholly_copied if check.changed_agents.isdisjoint(result.copied[number])
    )


def with_skipped(assessment: Assessment, result: ReplayResult, numbers: frozenset[int]) -> Assessment:
    """List the skipped turns in an assessment, apart from those that count."""
    skipped = []
    for turn in assessment.pair.original.turns:
        if turn.number in numbers:
            why = f"Not replayed: it was the turn of {_listed(result.copied[turn.number])}, whose prompt is not known."
            skipped.append(TurnAssessment(turn, None, None, why))
    return replace(assessment, skipped=tuple(skipped), copied=result.copied)


def unjudge_copied(check: CheckInput, assessment: Assessment) -> Assessment:
    """Leave a turn unjudged if the change is to an agent whose part in it was only taken from the recording."""

    def settle(turn: TurnAssessment) -> TurnAssessment:
        agents = check.changed_agents.intersection(assessment.copied.get(turn.was.number, ()))
        if not agents:
            return turn
        why = f"The change is to {_listed(sorted(agents))}, which cannot be replayed without its prompt."
        return replace(turn, likeness=None, summary=why, meaning_assessed=False)

    return assessment.with_turns(map(settle, assessment.turns))


def qualify_verdict(check: CheckInput, assessment: Assessment, outcome: ScoredVerdict) -> ScoredVerdict:
    """Make a verdict say what it does not cover. A session that never met the change is not verified."""
    if assessment.skipped and not assessment.turns:
        return replace(outcome, reason="every turn was that of an agent whose prompt is not known")
    if outcome.verdict is Verdict.INCONCLUSIVE:
        return outcome
    reason = outcome.reason
    assurance = outcome.assurance
    if assessment.skipped and outcome.verdict is Verdict.PASS:
        reason += f"; not replayed: {plural(len(assessment.skipped), 'turn')} of other agents"
    if silent := check.changed_agents - _heard(assessment):
        reason += note_silent_agents(silent, check.team.main)
        if silent == check.changed_agents and assurance is Assurance.VERIFIED:
            assurance = Assurance.SCREENED
    return replace(outcome, reason=reason, assurance=assurance)


def agent_warnings(check: CheckInput, assessment: Assessment) -> Iterator[str]:
    """Yield a warning for each group of agents that the check says less about than it might seem to."""
    copied = sorted({agent for agents in assessment.copied.values() for agent in agents})
    if copied:
        yield f"The replies of {_listed(copied)} were taken from the recording, and are not checked: no prompt is known."
    heard = _heard(assessment)
    if heard and (silent := check.changed_agents - heard):
        yield f"The change to {_listed(sorted(silent))} was not tested: that agent did not speak in the checked turns."
    old = check.replay_spec("old").equipped
    uncontrolled = [agent for agent in sorted(heard) if agent not in copied and not can_replay(old, agent)]
    if uncontrolled and check.has_control:
        yield f"The old prompt of {_listed(uncontrolled)} is not known, so the recording stands in for its control."


def _heard(assessment: Assessment) -> set[str]:
    return {agent for turn in assessment.turns if turn.now for agent in speakers(turn.now.messages)}


def _listed(agents: Iterable[str]) -> str:
    return " and ".join(clip(agent, 60) or "the main agent" for agent in dict.fromkeys(agents))
