"""Replays a session's turns against a model. No real tool is run, unless the runbook names it as live."""

from dataclasses import dataclass, field, replace

from migrator.checks.agents import can_replay, said_by
from migrator.checks.replay_spec import ReplaySpec as ReplaySpec
from migrator.checks.rule_input import STUB
from migrator.checks.tool_results import ToolResults
from migrator.checks.tool_results import UnplayableError as UnplayableError
from migrator.checks.turn_parts import TurnPart, injected_context, split_turn
from migrator.core.errors import RejectedError
from migrator.core.history import History, HistoryTurn
from migrator.core.instructions import Instructions
from migrator.core.messages import Message
from migrator.core.models import Model, Reply, Request

_SPARE_CALLS = 6
"""How many more model calls a turn may take than twice its recording did."""
_MOST_CALLS = 12
"""How many model calls a turn may take if it has no recording."""


@dataclass(frozen=True, slots=True)
class ReplayResult:
    """The conversation that one replay produced. Its history ends before a turn that failed."""

    history: History
    stubbed: frozenset[int] = frozenset()
    """The turns in or before which a stub stood in for a result."""
    looped: frozenset[int] = frozenset()
    """The turns in which the model kept calling tools until it was stopped."""
    failures: dict[int, str] = field(default_factory=dict)
    """Why a turn could not be replayed, by its number."""
    replies: tuple[Reply, ...] = ()
    copied: dict[int, list[str]] = field(default_factory=dict)
    """The agents whose replies were taken from the recording, since their prompts are not known, by turn."""
    wholly_copied: frozenset[int] = frozenset()
    """The turns in which no other agent spoke, so that the model was not asked."""


async def ask(model: Model, request: Request) -> Reply:
    """Return the model's reply, or raise `UnplayableError` if the request is rejected or the reply is cut off."""
    try:
        reply = await model.complete(request)
    except RejectedError as error:
        raise UnplayableError(str(error)) from None
    if reply.finish == "cut_off":
        raise UnplayableError("the reply was cut off")
    return reply


async def replay(
    spec: ReplaySpec, model: Model, draw: str = "", results: ToolResults | None = None
) -> ReplayResult:
    """Play the session's user messages to the model, turn by turn, and stop at a turn that fails.

    `draw` names this replay, to tell its requests from equal ones in other replays.
    """
    recording = spec.recording.history
    results = results or ToolResults(spec)
    messages = list(recording.preamble)
    played: dict[int, _TurnPlayer] = {}
    stubbed: set[int] = set()
    failures: dict[int, str] = {}
    for turn in recording.turns:
        if not turn.answered or (spec.only is not None and turn.number not in spec.only):
            messages += turn.messages
            continue
        before = recording.messages[: turn.position] if spec.isolates_turns else tuple(messages)
        player = _TurnPlayer(spec, turn, before, model, results, draw)
        try:
            messages += await player.play()
        except UnplayableError as error:
            failures[turn.number] = str(error)
            break
        played[turn.number] = player
        if player.stubbed or (stubbed and not spec.isolates_turns):
            stubbed.add(turn.number)
    return ReplayResult(
        History.of(messages),
        frozenset(stubbed),
        frozenset(number for number, player in played.items() if player.looped),
        failures,
        tuple(reply for player in played.values() for reply in player.replies),
        copied={number: player.copied for number, player in played.items() if player.copied},
        wholly_copied=frozenset(number for number, player in played.items() if not player.replies),
    )


@dataclass(slots=True)
class _TurnPlayer:
    """Replays one turn from agent to agent, and notes whether it met a stub or never stopped calling tools."""

    spec: ReplaySpec
    turn: HistoryTurn
    before: tuple[Message, ...]
    model: Model
    results: ToolResults
    draw: str

    messages: list[Message] = field(default_factory=list)
    replies: list[Reply] = field(default_factory=list)
    copied: list[str] = field(default_factory=list)
    stubbed: bool = False
    looped: bool = False

    async def play(self) -> list[Message]:
        """Return the turn's messages. It starts with the agent that had it in the recording."""
        self.messages.append(self.turn.messages[0])
        to_come = split_turn(self.turn)
        agent: str | None = to_come[0].agent
        while agent is not None:
            part = self._take_part(agent, to_come)
            following = to_come[0].agent if to_come else None
            if can_replay(self.spec.equipped, agent):
                agent = await self._play_part(part, following)
            elif part.messages:
                self.messages += part.messages
                self.copied.append(agent)
                agent = following
            else:  # neither the instructions nor the recording can say what this agent would do
                agent = None
        return self.messages + injected_context(to_come)

    def _take_part(self, agent: str, to_come: list[TurnPart]) -> TurnPart:
        """Remove and return the agent's next recorded part. Of those before it, only injected context is kept."""
        for index, part in enumerate(to_come):
            if part.agent == agent:
                self.messages += injected_context(to_come[:index])
                del to_come[: index + 1]
                return part
        return TurnPart(agent)

    async def _play_part(self, part: TurnPart, following: str | None) -> str | None:
        """Ask one agent until it answers or hands off, and return the agent that goes on, if any does."""
        instructions = self.spec.served_at(self.turn.position, part.agent)
        notes = part.injected_context
        next_agent = None
        while len(self.replies) < 2 * len(self.turn.replies) + _SPARE_CALLS:
            if notes:
                self.messages += notes.pop(0)
            reply, results = await self._ask(instructions, part.agent)
            if not results:
                if part.ends_with_answer:
                    self.messages += part.automatic_return
                    next_agent = following
                break
            if self._at_end_of_recording():
                break
            if next_agent := _handed_to(self.spec, reply, results):
                break
            if following is not None and part.ended_by(reply):  # the app moved on after this call
                next_agent = following
                break
            if _calls_an_output(self.spec, reply):
                break
            instructions = _after_a_call(self.spec, instructions)
        else:
            self.looped = True
        self.messages += (note for group in notes for note in group)
        return next_agent

    async def _ask(self, instructions: Instructions, agent: str) -> tuple[Message, list[Message]]:
        """Add the agent's next reply to the turn, with the results of its calls, and return both."""
        seen = (*self.before, *self.messages)
        reply = await ask(self.model, self.spec.request(instructions, seen, agent, self.draw))
        self.replies.append(reply)
        message = said_by(_with_refusal(reply), agent)
        results = await self.results.answer(message, self.turn.position, seen)
        self.messages += [message, *results]
        self.stubbed |= any(result.text == STUB for result in results)
        return message, results

    def _at_end_of_recording(self) -> bool:
        """Return whether the recording stops at a call, and the replay has made as many, its writes among them."""
        if self.turn.finished:
            return False
        made = [call.name for message in self.messages for call in message.calls]
        writes = {call.name for call in self.turn.calls} - self.spec.read_only
        return len(made) >= len(self.turn.calls) and writes <= set(made)


async def play_new_turn(
    spec: ReplaySpec, model: Model, request: Request, results: ToolResults, agent: str = ""
) -> HistoryTurn:
    """Play a turn that has no recording, opened by the request's last message, until the model answers."""
    seen = request.messages
    instructions = request.instructions
    for _ in range(_MOST_CALLS):
        request = spec.request(instructions, seen, agent, request.draw)
        reply = said_by(_with_refusal(await ask(model, request)), agent)
        answers = await results.answer(reply, len(seen), seen)
        seen = (*seen, reply, *answers)
        if not reply.calls or _calls_an_output(spec, reply):
            return History.of(seen).turns[-1]
        instructions = _after_a_call(spec, instructions)
        if target := _handed_to(spec, reply, answers):
            if not can_replay(spec.equipped, target):
                raise UnplayableError("it was handed to an agent whose prompt is not known")
            agent = target
            instructions = spec.served_at(len(seen), agent)
    raise UnplayableError("the model kept calling tools")


def _calls_an_output(spec: ReplaySpec, reply: Message) -> bool:
    return any(call.name in spec.team.handoffs.outputs for call in reply.calls)


def _handed_to(spec: ReplaySpec, reply: Message, results: list[Message]) -> str | None:
    """Return the agent to which a reply hands the conversation, if it does so by a tool that it is offered."""
    calls = (call for call, result in zip(reply.calls, results, strict=True) if result.text != STUB)
    return next(iter(spec.team.handoffs.route(calls)), None)


def _after_a_call(spec: ReplaySpec, instructions: Instructions) -> Instructions:
    """Return the instructions for the rest of a turn, without `tool_choice` if the framework resets it."""
    if not spec.resets_tool_choice or "tool_choice" not in instructions.model:
        return instructions
    settings = {name: value for name, value in instructions.model.items() if name != "tool_choice"}
    return replace(instructions, model=settings)


def _with_refusal(reply: Reply) -> Message:
    """Return the reply's message, marked as a refusal if the API said so only in its finish reason."""
    if reply.finish == "refusal" and not reply.message.refusal:
        return Message.parse({**reply.message.raw, "refusal": "[stopped by the provider's content filter]"})
    return reply.message
