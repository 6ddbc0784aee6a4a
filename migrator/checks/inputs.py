"""The input of one check: the transcript, both instructions and the settings."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, Self

from migrator.checks.agents import ONE_AGENT, SessionAgents, changed_agents, of_agent, speakers
from migrator.checks.replay_spec import ReplaySpec
from migrator.checks.rule_input import HistoryPair
from migrator.core.check_policy import Probe, ReplayPolicy
from migrator.core.checks import Check, CheckKind
from migrator.core.findings import Decider
from migrator.core.history import History
from migrator.core.instructions import Instructions
from migrator.core.manifests import CONFIG_FACTS
from migrator.core.migration import Migration
from migrator.core.plugins import PluginVersion
from migrator.core.renames import read_only_across
from migrator.core.reports import Level
from migrator.core.sessions import Transcript
from migrator.core.tool_policy import ToolPolicy
from migrator.core.values import JsonObject, digest_of, to_json

Side = Literal["old", "new"]
_CONSONANTS = str.maketrans("0123456789abcdef", "bcdfghjkmnpqvwxz")


@dataclass(frozen=True)
class CheckInput:
    """Everything that one check needs, apart from its models."""

    transcript: Transcript
    old: Instructions
    new: Instructions
    read_only: frozenset[str]
    """The names of the tools that change no state."""
    policy: ReplayPolicy

    old_version: str
    new_version: str
    judge: Decider
    level: Level
    goal: JsonObject

    has_control: bool = True
    """Whether the old instructions are known, and a live model can be asked under them."""
    expect: str | None = None
    accepted: frozenset[str] = frozenset()
    """The ids of the causes that need no decision."""
    probes: tuple[Probe, ...] = ()
    plugins: tuple[PluginVersion, ...] = ()
    """The checks from plug-ins that judge each turn too."""
    high_risk: bool = False
    source: str = "builtin"
    old_handover: str = ""
    new_handover: str = ""
    old_facts: JsonObject = field(default_factory=dict)
    """Facts about the old side for the report's manifest, used where the transcript does not give them."""
    new_facts: JsonObject = field(default_factory=dict)
    """The facts that are known to differ on the new side."""
    assumed_facts: frozenset[str] = frozenset()
    """The names of those `old_facts` that only migrator's config gives."""
    default_model: str | None = None
    """The model that is asked under instructions which name none."""
    is_pinned: bool = False
    """Whether `old` is the session's pin, and not merely what a trace logged."""
    tools: ToolPolicy = field(default_factory=ToolPolicy)
    follows_handoffs: bool = True
    """False for a check that an earlier release stored, whose replies are to the requests of one agent."""

    kind: CheckKind = CheckKind.AFTER_MOVE
    step: int = 0
    attempt: int = 1
    watched: frozenset[int] | None = None
    """The numbers of the real turns that a watch checks."""
    obstacle: str = ""
    """Why the session cannot be checked at all, if it cannot."""
    unplaced: tuple[str, ...] = ()
    """The warnings about what its trace files have and its transcripts lack. With any, the check cannot pass."""

    @classmethod
    def in_run(
        cls,
        migration: Migration,
        check: Check,
        sides: tuple[Instructions, Instructions],
        transcript: Transcript | None,
        stored: JsonObject,
    ) -> Self:
        """Build the input of a run's check. `stored` is kept with its report, so a bundle can build the same one."""
        runbook = migration.runbook
        old, new = sides
        return cls(
            transcript or Transcript(check.session_id, History.of(())),
            old,
            new,
            read_only_across(old, new, migration.read_only_tools),
            runbook.replay,
            old_version=(migration.old_matching(old) or migration.old).label,
            new_version=migration.new.label,
            judge=migration.judge,
            level="evaluation" if runbook.replay.trials > 1 else "system",
            goal=runbook.goal,
            expect=runbook.expect,
            accepted=frozenset(stored.get("accepted", ())),
            probes=tuple(runbook.probes),
            plugins=tuple(migration.checks),
            high_risk=runbook.risk == "high",
            source=migration.source,
            old_handover=stored["old_handover"],
            # Checks that were stored without it are from before notes were carried forward.
            new_handover=stored.get("new_handover", runbook.handover or ""),
            old_facts=migration.agent | {"model": None} | runbook.provenance.old,
            new_facts=migration.agent | runbook.provenance.new,
            assumed_facts=frozenset(CONFIG_FACTS).difference(runbook.provenance.old),
            default_model=migration.agent.get("model"),
            is_pinned=True,
            tools=runbook.tools,
            follows_handoffs=stored.get("follows_handoffs", False),
            kind=check.kind,
            step=check.step,
            attempt=check.attempt,
            watched=frozenset(stored["watched"]) if check.kind is CheckKind.WATCH else None,
            obstacle=stored["obstacle"],
        )

    @property
    def isolates_turns(self) -> bool:
        """Whether each turn is replayed from its recorded history, with no new reply carried forward."""
        return self.kind is CheckKind.WATCH or self.policy.history == "recorded"

    def replay_spec(self, side: Side) -> ReplaySpec:
        """Return how to replay the session under the old or the new instructions."""
        return self._specs[side]

    @cached_property
    def _specs(self) -> dict[Side, ReplaySpec]:
        new = ReplaySpec(
            self.transcript,
            self.new,
            self.harmless_tools,
            handover=self.new_handover,
            isolates_turns=self.isolates_turns,
            only=self.watched,
            recorded_under=self.old,
            resets_tool_choice=self.source == "openai-agents",
            tools=self.tools,
            follows_handoffs=self.follows_handoffs,
        )
        return {
            "new": new,
            "old": replace(new, instructions=self.old, handover=self.old_handover, changed_to=self.new),
        }

    @cached_property
    def team(self) -> SessionAgents:
        if not self.follows_handoffs:
            return ONE_AGENT
        return SessionAgents.of(self.transcript.history, self.old, self.new)

    @property
    def harmless_tools(self) -> frozenset[str]:
        """The read-only tools and the handoffs. An output tool is not one, since its arguments are the answer."""
        handoffs = self.team.handoffs
        return (self.read_only | handoffs.tool_names) - handoffs.outputs

    @cached_property
    def changed_agents(self) -> frozenset[str]:
        return changed_agents(replace(self.old, name=self.team.main), replace(self.new, name=self.team.main))

    @property
    def recording(self) -> History:
        """The recorded history as it is compared: each reply has its agent, and each call its new names."""
        return self.replay_spec("new").recording.history

    def under_new_names(self, history: History) -> History:
        """Translate the calls of a replay under the old instructions, so that both sides have the same causes."""
        return self.replay_spec("new").names.in_history(history)

    def meaningless_line(self, draw: str) -> str:
        """Return a line to end a confirming draw's prompt with, unless the runbook has turned that off.

        At temperature 0 a model gives the same reply each time, and this line makes each draw a fresh one. It has no
        digits, which a model could take for a fact. It is the same when a check is run again from its replies.
        """
        if not self.policy.vary_prompt:
            return ""
        digest = digest_of([self.transcript.session_id, self.step, self.attempt, draw])
        return f"(Ignore this tag: {digest[:10].translate(_CONSONANTS)})"

    def pair(
        self, original: History, candidate: History, side: Side, only: frozenset[int] | None
    ) -> HistoryPair:
        """Build what the rules compare, for a candidate that was made under `side`.

        The prompts are the same for either side, so the rules cannot favour one. Only the tools are the side's own.
        """
        new = self.replay_spec("new")
        old = new.names.in_definitions(self.replay_spec("old").equipped)
        agents = speakers((*original.messages, *candidate.messages)) or [""]
        context = ""
        if self.transcript.context:
            context = to_json(self.transcript.context)
        return HistoryPair(
            original,
            candidate,
            replace(old, prompt=_joined_prompts(old, agents, self.old_handover)),
            replace(
                new.equipped if side == "new" else old,
                prompt=_joined_prompts(new.equipped, agents, self.new_handover),
            ),
            self.harmless_tools,
            context,
            only,
            self.team.handoffs,
            tuple(compaction.summary for compaction in self.transcript.compactions),
        )


def _joined_prompts(instructions: Instructions, agents: list[str], handover: str) -> str:
    """Join the agents' prompts and the handover note. Slots are filled only where they have a default."""
    served = instructions.served({})
    prompts = dict.fromkeys(of_agent(served, agent).prompt for agent in agents)
    return "\n\n".join(filter(None, (*prompts, handover)))
