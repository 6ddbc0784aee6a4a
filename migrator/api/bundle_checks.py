"""Prepares the checks of a bundle's live replay. What the operator does not give comes from the bundle alone."""

from dataclasses import dataclass, replace
from pathlib import Path

from migrator.checks.inputs import CheckInput
from migrator.core.bundles import BundleContents, BundledSession
from migrator.core.check_policy import ReplayPolicy
from migrator.core.errors import InputError
from migrator.core.instructions import Instructions, PartialInstructions
from migrator.core.migration import Migration
from migrator.core.renames import read_only_across
from migrator.core.runbook import Runbook
from migrator.core.tool_policy import ToolPolicy
from migrator.core.values import JsonObject
from migrator.formats.recorded_settings import read_recorded_settings
from migrator.snapshots.preflight import reason_to_stay


def policy_of_run(migration: Migration, given: JsonObject) -> ReplayPolicy:
    """Returns how a run replayed and judged, but for the options that the operator has `given`."""
    policy = migration.runbook.replay.model_copy(update={"judge": migration.judge} | given)
    if policy.review_above > policy.block_above:
        raise InputError("--review-above must be a score that is not above --block-above, or the run's.")
    return policy


@dataclass(frozen=True, slots=True)
class BundleReplay:
    """A bundle, with the files that the operator gave for its live replay."""

    folder: Path
    contents: BundleContents
    change: PartialInstructions | None
    """What takes the place of the run's `to`."""
    fallback: PartialInstructions | None
    """The old instructions of a session that had none."""
    given_tools: ToolPolicy | None

    @property
    def sessions(self) -> list[BundledSession]:
        """Returns those that have a reply to compare with or, if none has, all of them, which are then inconclusive."""
        sessions = self.contents.sessions
        return [session for session in sessions if session.transcript.history.answered_turns] or sessions

    @property
    def model(self) -> str:
        """Returns the model to ask under instructions that name none: the run's, or the one that a lone session had."""
        configured = str(self.contents.origin.agent.get("model") or "")
        if self.contents.migration:
            return configured
        return read_recorded_settings(self.contents.sessions[0].transcript.record).model or configured

    @property
    def own_runbook(self) -> Runbook | None:
        """Returns the run's runbook, if it is that run's own change that is replayed."""
        if self.contents.migration and not self.change:
            return self.contents.migration.runbook
        return None

    @property
    def tools(self) -> ToolPolicy:
        migration = self.contents.migration
        if self.given_tools:
            return self.given_tools
        if names := self.contents.live_tools:
            problem = f"its run ran {' and '.join(names)} live, and a bundle cannot choose what is run"
            raise InputError.at(
                self.folder, None, problem, hint="Give fixtures or live tools with --tools FILE."
            )
        if migration is None:
            return ToolPolicy()
        return (
            migration.runbook.tools
            if self.own_runbook
            else ToolPolicy(fixtures=migration.runbook.tools.fixtures)
        )

    def sides(self, session: BundledSession) -> tuple[Instructions, Instructions]:
        """Returns a session's old and new instructions. Raises InputError if the new lack a prompt or a model."""
        old = session.instructions
        if self.fallback and not old.prompt:
            old = self.fallback.applied_to(old)
        new = self.change.applied_to(old) if self.change else session.moved_to or old
        if not new.prompt:
            problem = f"it has no prompt for session {session.transcript.session_id}"
            raise InputError.at(self.folder, None, problem, hint="Give one with --from FILE or --to FILE.")
        if not self._names_a_model(new):
            hint = "The config's model is not used for a bundle. Name one under `model` in the file of --to."
            raise InputError.at(self.folder, None, "it names no model", hint=hint)
        return old, new

    def _names_a_model(self, instructions: Instructions) -> bool:
        agents = [instructions, *(agent for agent in instructions.agents.values() if agent.prompt)]
        return bool(self.model) or all(agent.model.get("name") for agent in agents)

    def label(self, new: Instructions) -> str:
        """Returns the name under which reports show the new instructions."""
        if self.change:
            return self.change.label
        return self.contents.migration.new.label if self.contents.migration else new.digest[:12]

    def complete(self, check: CheckInput, session: BundledSession) -> CheckInput:
        """Adds to a trace's check what the bundle says of its session, its target and its run."""
        origin = self.contents.origin
        tools = self.tools
        check = replace(
            check,
            read_only=read_only_across(check.old, check.new, origin.read_only_tools),
            goal=check.goal | tools.goal | {"bundle": self.contents.digest},
            has_control=bool(check.old.prompt) and self._names_a_model(check.old),
            source=origin.source,
            old_handover=session.handover,
            new_handover=session.handover,
            old_facts=origin.agent | {"model": None},
            default_model=self.model or None,
            is_pinned=bool(session.instructions.prompt),
            tools=tools,
            obstacle=_lacks_definitions(check)
            or reason_to_stay(check.transcript, check.old, check.new)
            or "",
        )
        if runbook := self.own_runbook:
            return replace(
                check,
                goal=runbook.goal | {key: value for key, value in check.goal.items() if value is not None},
                expect=check.expect or runbook.expect,
                accepted=check.accepted.union(runbook.accept),
                probes=tuple(runbook.probes),
                high_risk=runbook.risk == "high",
                new_handover=runbook.handover_after(session.handover),
                old_facts=check.old_facts | runbook.provenance.old,
                new_facts=check.new_facts | runbook.provenance.new,
            )
        return check


def _lacks_definitions(check: CheckInput) -> str:
    """Says why a session cannot be replayed, if it called tools and there is no definition of any to send."""
    sides = (check.old, check.new)
    if any(side.tools_of_all_agents or side.no_tools or side.agents for side in sides):
        return ""
    if any(use.call.name not in check.team.handoffs.tool_names for use in check.transcript.history.uses):
        return "the bundle has no definition of the tools that it called; give `tools` in the file of --to"
    return ""
