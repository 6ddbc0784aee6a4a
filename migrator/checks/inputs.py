"""The input of one check: the transcript, both instructions and the settings."""

from dataclasses import dataclass, field
from typing import Literal, Self

from migrator.checks.replay import ReplaySpec
from migrator.checks.rule_input import HistoryPair
from migrator.core.checks import Check, CheckKind
from migrator.core.findings import Decider
from migrator.core.history import History
from migrator.core.instructions import Instructions, read_only_tools
from migrator.core.reports import Level
from migrator.core.runbook import Migration, Probe, ReplayPolicy
from migrator.core.sessions import Transcript
from migrator.core.values import JsonObject, digest_of, to_json

Side = Literal["old", "new"]
_CONSONANTS = str.maketrans("0123456789abcdef", "bcdfghjkmnpqvwxz")


@dataclass(frozen=True, slots=True)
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
    high_risk: bool = False
    source: str = "builtin"
    old_handover: str = ""
    new_handover: str = ""
    old_facts: JsonObject = field(default_factory=dict)
    """Facts about the old side for the report's manifest, used where the transcript does not give them."""
    new_facts: JsonObject = field(default_factory=dict)
    """The facts that are known to differ on the new side."""

    kind: CheckKind = CheckKind.AFTER_MOVE
    step: int = 0
    attempt: int = 1
    watched: frozenset[int] | None = None
    """The numbers of the real turns that a watch checks."""
    obstacle: str = ""
    """Why the session cannot be checked at all, if it cannot."""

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
            read_only_tools(new, old, listed=migration.read_only_tools),
            runbook.replay,
            old_version=migration.old.label,
            new_version=migration.new.label,
            judge=migration.judge,
            level="evaluation" if runbook.replay.trials > 1 else "system",
            goal=runbook.goal,
            expect=runbook.expect,
            accepted=frozenset(stored.get("accepted", ())),
            probes=tuple(runbook.probes),
            high_risk=runbook.risk == "high",
            source=migration.source,
            old_handover=stored["old_handover"],
            # Checks that were stored without it are from before notes were carried forward.
            new_handover=stored.get("new_handover", runbook.handover or ""),
            old_facts=migration.agent | runbook.provenance.old,
            new_facts=migration.agent | runbook.provenance.new,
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
        instructions = self.old
        handover = self.old_handover
        if side == "new":
            instructions = self.new
            handover = self.new_handover
        return ReplaySpec(
            self.transcript,
            instructions,
            self.read_only,
            handover=handover,
            isolates_turns=self.isolates_turns,
            only=self.watched,
            recorded_under=self.old,
            resets_tool_choice=self.source == "openai-agents",
        )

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
        tools = self.new.tools if side == "new" else self.old.tools
        context = ""
        if self.transcript.context:
            context = to_json(self.transcript.context)
        return HistoryPair(
            original,
            candidate,
            Instructions(_with_note(self.old.prompt, self.old_handover), self.old.tools),
            Instructions(_with_note(self.new.prompt, self.new_handover), tools),
            self.read_only,
            context,
            only,
        )


def _with_note(prompt: str, handover: str) -> str:
    if not handover:
        return prompt
    return f"{prompt}\n\n{handover}"
