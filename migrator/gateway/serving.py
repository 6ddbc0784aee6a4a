"""Gives a request its session's pin, or decides that it passes unchanged."""

from dataclasses import dataclass, replace

from migrator.core.gateway import RequestOutcome
from migrator.core.instructions import Instructions, is_handoff, tool_annotations, tool_name
from migrator.core.model_settings import Api
from migrator.core.prompt_ends import prompt_ends
from migrator.core.templates import AmbiguousSlotsError
from migrator.core.turn_reports import GATEWAY, Part
from migrator.core.values import JsonObject
from migrator.formats.traces.logged_messages import is_other_agents_work
from migrator.gateway import wire
from migrator.gateway.arrivals import Arrival
from migrator.gateway.calls import SessionCall
from migrator.gateway.known_prompts import PromptOwner, agents_by_prompt
from migrator.gateway.relay import HttpRequest, header, without
from migrator.gateway.session_headers import (
    is_marked_retry,
    is_marked_side_call,
    read_session_attributes,
    read_session_id,
)
from migrator.gateway.session_state import Caller
from migrator.gateway.sessions import GatewaySessions
from migrator.hooks.agent_changes import AppAgent, Changes
from migrator.hooks.client_thread import HookRunner
from migrator.hooks.open_turn import HookMode, OpenTurn
from migrator.hooks.transactions import LoadedPin, with_pin
from migrator.hooks.turn import new_turn
from migrator.hooks.turn_start import TurnStart

_RANKS = {"unknown": 0, "guessed": 1, "named": 1, "main": 2}
_KEPT_BY_UPSTREAM = (
    "the upstream keeps a prompt that is sent in `input` with the history; send it as `instructions`"
)
_STARTED_IN_OUTAGE = "The gateway started while the store was away, and knew no prompt."


@dataclass(frozen=True, slots=True)
class PreparedRequest:
    """A request as it goes to the upstream, and how its reply is to be followed."""

    http: HttpRequest
    outcome: RequestOutcome
    rewritten: wire.RewrittenRequest | None = None
    """The parsed request, by which its reply is followed. It is None if the reply is only relayed."""
    call: SessionCall | None = None
    """The request as a part of its session. It is None if the request is no part of a turn."""
    handoffs: frozenset[str] = frozenset()
    """The tools that the pin marks as handoffs."""


@dataclass(frozen=True, slots=True)
class _KnownPrompt:
    match: wire.PromptMatch
    agent: PromptOwner


class RequestServer:
    """Serves the requests of one target."""

    def __init__(
        self, runner: HookRunner, sessions: GatewaySessions, *, shadow: bool, ask_usage: bool
    ) -> None:
        self._runner = runner
        self._sessions = sessions
        self._mode = HookMode(GATEWAY, shadow=shadow, record=True)
        self._ask_usage = ask_usage and not shadow

    async def serve(self, http: HttpRequest, api: Api) -> PreparedRequest:
        """Returns the request as it is to go to the upstream, with its session's pin applied if it has one.

        Raises UnreadableRequestError. If anything is raised, the session is left as it was.
        """
        request = wire.read_request(api, http.body)
        session_id = read_session_id(http.headers, request.session_id)
        if session_id is None:
            return PreparedRequest(http, RequestOutcome.NO_SESSION)
        if is_marked_side_call(http.headers):
            return PreparedRequest(http, RequestOutcome.SIDE_CALL)

        known = _find(request, self._sessions.known.agents)
        call = self._describe(http, request, session_id, known)
        if known is None:
            # The prompt may be the session's alone, or an agent's that the turn has been handed to.
            look = await self._sessions.look(call)
            pinned = filter(None, map(self._sessions.instructions_of, (look.pin, look.session_pin)))
            known = _find(request, agents_by_prompt(pinned) | self._sessions.known.agents)
            call = self._describe(http, request, session_id, known)
            if call.caller.kind == "unknown" and look.is_side_call:
                return PreparedRequest(http, self._outcome_of_unknown_prompt())

        arrival = await self._sessions.arrive(call)
        try:
            served = self._with_pin(http, request, call, known, arrival)
        except Exception:
            await self._sessions.release(call)
            raise
        if served.call is None:
            await self._sessions.release(call)
        return served

    def _outcome_of_unknown_prompt(self) -> RequestOutcome:
        """Returns how to count a request with no known prompt. The app is not at fault if none has been read yet."""
        if self._sessions.known.were_read:
            return RequestOutcome.UNKNOWN_PROMPT
        return RequestOutcome.BEFORE_STORE

    def _describe(
        self, http: HttpRequest, request: wire.ModelRequest, session_id: str, known: _KnownPrompt | None
    ) -> SessionCall:
        attributes = read_session_attributes(http.headers, self._runner.warn)
        record = new_turn(self._runner.target, session_id, None, attributes)
        call = SessionCall(
            replace(record, hook=self._runner.client.version),
            self._caller(request, known),
            [message for message in request.history if not is_other_agents_work(message.raw)],
            is_marked_retry(http.headers),
            request.previous_response_id,
            request.conversation_id,
            prompt=known.match.template if known else "",
        )
        if self._is_guessed_in_outage(call):
            call.caller.kind = "guessed"
        return call

    def _is_guessed_in_outage(self, call: SessionCall) -> bool:
        """Whether a replica that knows no prompt yet takes the call for a turn.

        A guardrail or a title has no tools, and an agent that is used as a tool has no earlier turns.
        """
        if self._mode.shadow or self._sessions.known.were_read:
            return False
        return call.caller.has_tools and call.has_earlier_turns

    def _caller(self, request: wire.ModelRequest, known: _KnownPrompt | None) -> Caller:
        has_tools = bool(request.instructions().tools)
        caller = Caller(kind="unknown", ends=prompt_ends(request.prompt), has_tools=has_tools, weight=[])
        if known:
            caller.kind = "main" if known.agent.name is None else "named"
        elif self._mode.shadow and self._sessions.known.nothing_is_adopted and request.prompt.strip():
            caller.kind = "guessed"
        # A guardrail or a title has no tools, often asks for JSON, is seldom streamed, and has a short prompt.
        signs = (has_tools, not request.wants_json, request.streams)
        caller.weight = [_RANKS[caller.kind], *map(int, signs), len(request.prompt)]
        return caller

    def _with_pin(
        self,
        http: HttpRequest,
        request: wire.ModelRequest,
        call: SessionCall,
        known: _KnownPrompt | None,
        arrival: Arrival,
    ) -> PreparedRequest:
        pinned = self._sessions.instructions_of(arrival.pin)
        turn = self._open_turn(call, arrival, pinned, known)
        is_unserved = call.caller.kind == "guessed" and not self._mode.shadow
        if known:
            rewritten = self._rewrite(request, turn, known, arrival, pinned)
        elif is_unserved:
            rewritten = request.rewrite(None, Changes())
            turn.missed("", _STARTED_IN_OUTAGE)
        else:
            rewritten = request.rewrite(None, Changes())
            if call.caller.kind == "guessed" and not arrival.was_handed_to:
                turn.check(AppAgent("", True, request.instructions(), api=request.api), rewritten.sent)
        http = _with_body(http, rewritten)
        if arrival.is_side_call:
            return PreparedRequest(
                http, RequestOutcome.SIDE_CALL, rewritten if rewritten.edits_reply else None
            )

        call.notes = turn.notes()
        if is_unserved:  # it has no pin to differ from, though its session most likely has one
            call.notes = call.notes.model_copy(update={"unhooked": True})
        elif call.caller.kind == "guessed":
            guess = {"weight": call.caller.weight}
            observations = [one.model_copy(update=guess) for one in call.notes.observations]
            call.notes = call.notes.model_copy(update={"observations": observations})
        outcome = RequestOutcome.OBSERVED if self._mode.shadow else RequestOutcome.SERVED
        if is_unserved:
            outcome = RequestOutcome.BEFORE_STORE
        elif call.caller.kind == "unknown":
            outcome = self._outcome_of_unknown_prompt()
        tools = pinned.tools_of_all_agents if pinned else []
        handoffs = frozenset(tool_name(tool) for tool in tools if is_handoff(tool))
        return PreparedRequest(http, outcome, rewritten, call, handoffs)

    def _open_turn(
        self, call: SessionCall, arrival: Arrival, pinned: Instructions | None, known: _KnownPrompt | None
    ) -> OpenTurn:
        """Gives the call its pin, and returns the turn as the hook serves it."""
        call.arrived_at = arrival.at
        call.caller.was_handed_to = arrival.was_handed_to
        call.turns_before = arrival.turns_before
        call.unopened_pin = arrival.unopened_pin
        call.is_marked_busy = arrival.is_marked_busy
        call.record = replace(call.record, started_at=arrival.at)
        if arrival.pin and pinned:
            call.pin = arrival.pin
            call.record = with_pin(call.record, LoadedPin(arrival.pin, pinned)).turn
        templates = tuple(filter(None, (known.agent.instructions if known else None, pinned)))
        start = TurnStart(call.record, pinned, call.pin.handover if call.pin else "", templates)
        turn = OpenTurn(start, self._mode)
        if arrival.earlier_notes:
            turn.add_notes(arrival.earlier_notes.model_copy(update={"observations": []}))
        return turn

    def _rewrite(
        self,
        request: wire.ModelRequest,
        turn: OpenTurn,
        known: _KnownPrompt,
        arrival: Arrival,
        pinned: Instructions | None,
    ) -> wire.RewrittenRequest:
        agent = self._app_agent(request, known, pinned or known.agent.instructions)
        changes = turn.changes(agent)
        if "prompt" in agent.fixed:
            changes = replace(changes, prompt=None)
        moved = not turn.shadow and arrival.pin is not None and arrival.pin.epoch > 1
        rewritten = request.rewrite(known.match, changes, moved=moved, ask_usage=self._ask_usage)
        turn.check(agent, rewritten.sent)
        return rewritten

    def _app_agent(self, request: wire.ModelRequest, known: _KnownPrompt, pinned: Instructions) -> AppAgent:
        own = request.instructions(known.match)
        handoffs = {tool_name(tool): tool for tool in pinned.tools_of_all_agents if is_handoff(tool)}
        tools = [_marked_like(tool, handoffs.get(tool_name(tool))) for tool in own.tools]
        fixed: dict[Part, str] = {}
        if request.keeps_earlier_prompts(known.match):
            fixed["prompt"] = _KEPT_BY_UPSTREAM
        return AppAgent(
            pinned.name if known.agent.name is None else known.agent.name,
            is_main=known.agent.name is None,
            own=replace(own, tools=tools),
            # A request shows only the tools that the app offers on this call.
            disabled_tools=frozenset(self._sessions.known.adopted_tools(known.agent) - own.tool_names),
            fixed=fixed,
            api=request.api,
        )


def _find(request: wire.ModelRequest, agents: dict[str, PromptOwner]) -> _KnownPrompt | None:
    try:
        match = request.find_prompt(agents)
    except AmbiguousSlotsError:
        return None
    return _KnownPrompt(match, agents[match.template]) if match else None


def _marked_like(tool: JsonObject, handoff: JsonObject | None) -> JsonObject:
    """Marks a tool as a handoff if the pin does, since a request does not say."""
    if handoff is None:
        return tool
    return tool | {"annotations": tool_annotations(handoff)}


def _with_body(http: HttpRequest, rewritten: wire.RewrittenRequest) -> HttpRequest:
    """Returns the request with its new body, and with only those headers changed that must be."""
    headers = http.headers
    if rewritten.body != http.body:
        headers = without(headers, b"content-length")
    if rewritten.edits_reply:
        headers = [*without(headers, b"accept-encoding"), (b"accept-encoding", b"identity")]
    betas = header(headers, b"anthropic-beta")
    if rewritten.beta and rewritten.beta not in betas:
        betas = ",".join(filter(None, (betas, rewritten.beta)))
        headers = [*without(headers, b"anthropic-beta"), (b"anthropic-beta", betas.encode())]
    return replace(http, headers=headers, body=rewritten.body)
