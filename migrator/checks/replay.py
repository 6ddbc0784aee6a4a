"""Replays a session's turns against a model. No real tool is ever run."""

from collections.abc import Container, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial

from migrator.checks import rules
from migrator.checks.rule_input import STUB
from migrator.core.errors import RejectedError
from migrator.core.history import History, HistoryTurn, ToolUse
from migrator.core.instructions import Instructions, tool_name
from migrator.core.messages import Message, ToolCall
from migrator.core.models import Model, Reply, Request
from migrator.core.sessions import Transcript
from migrator.core.values import JsonObject, to_json

_SPARE_CALLS = 6
"""How many more model calls a turn may take than twice its recording did."""
_MOST_CALLS = 12
"""How many model calls a turn may take if it has no recording."""


@dataclass(frozen=True, slots=True)
class ReplaySpec:
    """The settings of one replay: which session, under which instructions, and which of its turns."""

    transcript: Transcript
    instructions: Instructions
    read_only: frozenset[str]
    handover: str = ""
    isolates_turns: bool = False
    """Whether each turn is replayed from its recorded history, with no new reply carried forward."""
    only: Container[int] | None = None
    """The numbers of the turns to replay, if not all. The others are kept as recorded."""
    recorded_under: Instructions | None = None
    """The instructions of the recording. With them, calls match as leniently as in the rules; without, only if equal."""
    resets_tool_choice: bool = False
    """Whether a forced `tool_choice` applies to a turn's first call only, as in the Agents SDK."""
    last_line: str = ""
    """A line to add at the end of the prompt."""

    def served_at(self, position: int) -> Instructions:
        """Return the instructions as the model gets them at this message, with slots filled and notes added."""
        notes = "\n\n".join(filter(None, (self.handover, self.last_line)))
        return self.instructions.served(self.transcript.context_at(position), notes)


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


class UnplayableError(Exception):
    """A turn got no complete reply, through no fault of the instructions."""


async def ask(model: Model, request: Request) -> Reply:
    """Return the model's reply, or raise `UnplayableError` if the request is rejected or the reply is cut off."""
    try:
        reply = await model.complete(request)
    except RejectedError as error:
        raise UnplayableError(str(error)) from None
    if reply.finish == "cut_off":
        raise UnplayableError("the reply was cut off")
    return reply


class RecordedResults:
    """Answers a replay's tool calls from the recording. A result is used once, unless its tool is read-only."""

    def __init__(self, spec: ReplaySpec) -> None:
        self._spec = spec
        self._recorded = [use for use in spec.transcript.history.uses if use.result]
        self._unused = list(self._recorded)

    def answer(self, call: ToolCall, position: int, seen: Sequence[Message]) -> Message:
        """Return the recorded result, or else a stub. `seen` is what the model had read before the call."""
        fields: JsonObject = {"content": STUB}
        if self._is_offered(call):
            use = self._find(call, position, seen)
            if use and use.result:
                fields = use.result.raw
        return Message.parse({**fields, "role": "tool", "tool_call_id": call.id})

    def _is_offered(self, call: ToolCall) -> bool:
        spec = self._spec
        if spec.recorded_under is None:
            return True
        return rules.is_offered(call.name, spec.recorded_under, spec.instructions, spec.transcript.history)

    def _find(self, call: ToolCall, position: int, seen: Sequence[Message]) -> ToolUse | None:
        if use := _nearest(self._matching(self._unused, call, seen), position):
            self._unused.remove(use)
            return use
        if call.name in self._spec.read_only:  # a repeated read is harmless, unlike a repeated write
            return _nearest(self._matching(self._recorded, call, seen), position)
        return None

    def _matching(self, uses: list[ToolUse], call: ToolCall, seen: Sequence[Message]) -> list[ToolUse]:
        """Return the recorded calls that equal `call`, or failing that, those that ask for the same thing."""
        spec = self._spec
        same_tool = [use for use in uses if use.call.name == call.name]
        equal = [use for use in same_tool if use.call.same_as(call)]
        if equal or spec.recorded_under is None:
            return equal
        known = cache(partial(rules.known_before, spec.instructions, to_json(spec.transcript.context), seen))
        tool = next((tool for tool in spec.instructions.tools if tool_name(tool) == call.name), None)
        read_only = call.name in spec.read_only
        return [use for use in same_tool if rules.same_call(use.call, call, known, tool, read_only=read_only)]


def _nearest(uses: list[ToolUse], position: int) -> ToolUse | None:
    """Return the first of these calls from `position` on, or else the last before it."""
    return min(uses, key=lambda use: (use.position < position, abs(use.position - position)), default=None)


async def replay(spec: ReplaySpec, model: Model, draw: str = "") -> ReplayResult:
    """Play the session's user messages to the model, turn by turn, and stop at a turn that fails.

    `draw` names this replay, to tell its requests from equal ones in other replays.
    """
    recording = spec.transcript.history
    results = RecordedResults(spec)
    messages = list(recording.preamble)
    stubbed: set[int] = set()
    looped: set[int] = set()
    failures: dict[int, str] = {}
    replies: list[Reply] = []
    for turn in recording.turns:
        if not turn.answered or (spec.only is not None and turn.number not in spec.only):
            messages += turn.messages
            continue
        before = recording.messages[: turn.position] if spec.isolates_turns else tuple(messages)
        player = _TurnPlayer(spec, turn, results)
        try:
            messages += await player.play(model, before, draw)
        except UnplayableError as error:
            failures[turn.number] = str(error)
            break
        replies += player.replies
        if player.stubbed or (stubbed and not spec.isolates_turns):
            stubbed.add(turn.number)
        if player.looped:
            looped.add(turn.number)
    return ReplayResult(History.of(messages), frozenset(stubbed), frozenset(looped), failures, tuple(replies))


class _TurnPlayer:
    """Replays one turn, and notes whether it met a stub or never stopped calling tools."""

    def __init__(self, spec: ReplaySpec, turn: HistoryTurn, results: RecordedResults) -> None:
        self._spec = spec
        self._turn = turn
        self._results = results
        self.stubbed = False
        self.looped = False
        self.replies: list[Reply] = []

    async def play(self, model: Model, before: tuple[Message, ...], draw: str) -> list[Message]:
        """Ask the model until it stops calling tools, and return the turn's messages."""
        turn = self._turn
        instructions = self._spec.served_at(turn.position)
        notes = self._injected_context()
        messages = [turn.messages[0]]
        for _ in range(2 * len(turn.replies) + _SPARE_CALLS):
            if notes:
                messages += notes.pop(0)
            seen = (*before, *messages)
            reply = await ask(model, Request(instructions, seen, draw=draw))
            self.replies.append(reply)
            results = [self._results.answer(call, turn.position, seen) for call in reply.message.calls]
            messages += [_with_refusal(reply), *results]
            self.stubbed |= any(result.text == STUB for result in results)
            if not results or self._at_end_of_recording(messages):
                break
            instructions = _after_a_call(self._spec, instructions)
        else:
            self.looped = True
        return messages + [note for group in notes for note in group]

    def _injected_context(self) -> list[list[Message]]:
        """Return the turn's system messages, grouped by how many replies came before them."""
        groups: list[list[Message]] = [[]]
        for message in self._turn.messages[1:]:
            if message.role == "assistant":
                groups.append([])
            elif message.role == "system":
                groups[-1].append(message)
        return groups

    def _at_end_of_recording(self, messages: list[Message]) -> bool:
        """Return whether the recording stops at a call, and the replay has made as many, its writes among them."""
        if self._turn.finished:
            return False
        made = [call.name for message in messages for call in message.calls]
        writes = {call.name for call in self._turn.calls} - self._spec.read_only
        return len(made) >= len(self._turn.calls) and writes <= set(made)


async def play_new_turn(
    spec: ReplaySpec, model: Model, request: Request, results: RecordedResults
) -> HistoryTurn:
    """Play a turn that has no recording, opened by the request's last message, until the model answers."""
    for _ in range(_MOST_CALLS):
        reply = _with_refusal(await ask(model, request))
        seen = request.messages
        answers = [results.answer(call, len(seen), seen) for call in reply.calls]
        messages = (*seen, reply, *answers)
        if not reply.calls:
            return History.of(messages).turns[-1]
        request = replace(request, instructions=_after_a_call(spec, request.instructions), messages=messages)
    raise UnplayableError("the model kept calling tools")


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
