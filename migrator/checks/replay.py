"""Replays a session's turns against a model. No real tool is ever run."""

from collections.abc import Container
from dataclasses import dataclass, field, replace
from typing import Literal

from migrator.checks.pair import STUB
from migrator.core.errors import RejectedError
from migrator.core.history import History, ToolUse, Turn
from migrator.core.instructions import Instructions
from migrator.core.messages import Message, ToolCall
from migrator.core.models import Model, Reply, Request
from migrator.core.sessions import Transcript

_SPARE_CALLS = 6
"""How many more model calls a turn may take than twice its recording did."""
_MOST_CALLS = 12
"""For a turn that has no recording."""


@dataclass(frozen=True, slots=True)
class Script:
    """One way to replay a session."""

    transcript: Transcript
    instructions: Instructions
    read_only: frozenset[str]
    handover: str = ""
    history: Literal["replayed", "recorded"] = "replayed"
    only: Container[int] | None = None
    """The numbers of the turns to replay, if not all. The others are kept as recorded."""


@dataclass(frozen=True, slots=True)
class Take:
    """What came of one replay. Its history ends before a turn that failed."""

    history: History
    stubbed: frozenset[int] = frozenset()
    looped: frozenset[int] = frozenset()
    failures: dict[int, str] = field(default_factory=dict)
    replies: tuple[Reply, ...] = ()


class UnplayableError(Exception):
    """This turn got no whole answer, through no fault of the instructions."""


async def ask(model: Model, request: Request) -> Reply:
    try:
        reply = await model.complete(request)
    except RejectedError as error:
        raise UnplayableError(str(error)) from None
    if reply.finish == "cut_off":
        raise UnplayableError("the reply was cut off")
    return reply


class Results:
    """The recording's tool results, each handed out once."""

    def __init__(self, history: History, read_only: frozenset[str]) -> None:
        self._recorded = [use for use in history.uses if use.result]
        self._unused = list(self._recorded)
        self._read_only = read_only

    def answer(self, call: ToolCall, position: int) -> tuple[Message, bool]:
        """The result, and whether it is a recorded one. Of equal calls, the next from `position` is preferred."""
        use = _nearest(self._unused, call, position)
        if use:
            self._unused.remove(use)
        elif call.name in self._read_only:  # looking twice is harmless; doing twice is not the same thing
            use = _nearest(self._recorded, call, position)
        recorded = use.result.raw if use and use.result else {"content": STUB}
        return Message.parse({**recorded, "role": "tool", "tool_call_id": call.id}), use is not None


def _nearest(uses: list[ToolUse], call: ToolCall, position: int) -> ToolUse | None:
    equal = (use for use in uses if use.call.same_as(call))
    return min(equal, key=lambda use: (use.position < position, abs(use.position - position)), default=None)


async def play(script: Script, model: Model, draw: str = "") -> Take:
    recording = script.transcript.history
    results = Results(recording, script.read_only)
    messages = list(recording.preamble)
    stubbed: set[int] = set()
    looped, failures, replies = set(), {}, []
    for turn in recording.turns:
        if not turn.answered or (script.only is not None and turn.number not in script.only):
            messages += turn.messages
            continue
        isolated = script.history == "recorded"
        before = recording.messages[: turn.position] if isolated else tuple(messages)
        player = _TurnPlayer(script, turn, results)
        try:
            messages += await player.play(model, before, draw)
        except UnplayableError as error:
            failures[turn.number] = str(error)
            break
        replies += player.replies
        if player.stubbed or (stubbed and not isolated):
            stubbed.add(turn.number)
        if player.looped:
            looped.add(turn.number)
    return Take(History.of(messages), frozenset(stubbed), frozenset(looped), failures, tuple(replies))


class _TurnPlayer:
    def __init__(self, script: Script, turn: Turn, results: Results) -> None:
        self._script = script
        self._turn = turn
        self._results = results
        self.stubbed = False
        self.looped = False
        self.replies: list[Reply] = []

    async def play(self, model: Model, before: tuple[Message, ...], draw: str) -> list[Message]:
        script, turn = self._script, self._turn
        instructions = script.instructions.served(
            script.transcript.context_at(turn.position), script.handover
        )
        notes = self._injected_context()
        messages = [turn.messages[0]]
        for _ in range(2 * len(turn.replies) + _SPARE_CALLS):
            messages += notes.pop(0) if notes else ()
            reply = await ask(model, Request(instructions, (*before, *messages), draw=draw))
            self.replies.append(reply)
            messages.append(_with_refusal(reply))
            for call in reply.message.calls:
                result, recorded = self._results.answer(call, turn.position)
                messages.append(result)
                self.stubbed |= not recorded
            if not reply.message.calls or self._at_end_of_recording(messages):
                break
        else:
            self.looped = True
        return messages + [note for group in notes for note in group]

    def _injected_context(self) -> list[list[Message]]:
        """The turn's system messages, grouped by how many replies came before them."""
        groups: list[list[Message]] = [[]]
        for message in self._turn.messages[1:]:
            if message.role == "assistant":
                groups.append([])
            elif message.role == "system":
                groups[-1].append(message)
        return groups

    def _at_end_of_recording(self, messages: list[Message]) -> bool:
        """A recording that stops at a call is over once the replay has made as many, its writes among them."""
        if self._turn.finished:
            return False
        made = [call.name for message in messages for call in message.calls]
        writes = {call.name for call in self._turn.calls} - self._script.read_only
        return len(made) >= len(self._turn.calls) and writes <= set(made)


async def converse(model: Model, request: Request, results: Results) -> Turn:
    """The turn that the request's last message opens, where no recording says how long it should be."""
    messages = list(request.messages)
    for _ in range(_MOST_CALLS):
        reply = _with_refusal(await ask(model, replace(request, messages=tuple(messages))))
        messages += [reply, *(results.answer(call, len(messages))[0] for call in reply.calls)]
        if not reply.calls:
            return History.of(messages).turns[-1]
    raise UnplayableError("the model kept calling tools")


def _with_refusal(reply: Reply) -> Message:
    """An API may refuse through its finish reason alone."""
    if reply.finish == "refusal" and not reply.message.refusal:
        return Message.parse({**reply.message.raw, "refusal": "[stopped by the provider's content filter]"})
    return reply.message
