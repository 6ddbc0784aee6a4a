"""Defines the turn that a ready-made hook is serving. It says what to change, and notes what was really sent."""

import asyncio
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass, replace

from migrator.core.instructions import Instructions, tool_name
from migrator.core.messages import Message
from migrator.core.renames import argument_names
from migrator.core.templates import fits, starts_with_template
from migrator.core.turn_reports import AgentReport, Observation, TurnNotes, TurnReport
from migrator.formats.app_messages import json_copy
from migrator.hooks.agent_changes import (
    AppAgent,
    Changes,
    changes_for,
    differences,
    missing_tools,
)
from migrator.hooks.agent_pins import AgentPins
from migrator.hooks.log_once import warn_once
from migrator.hooks.signals import TurnSignals
from migrator.hooks.transactions import TurnOutcome
from migrator.hooks.turn import parse_for_transcript
from migrator.hooks.turn_start import TurnStart
from migrator.store.tables.turns import TurnRecord

EndTurn = Callable[[TurnRecord, TurnOutcome], Future[None]]


@dataclass(frozen=True, slots=True)
class HookMode:
    """Which framework a hook is for, and what it does with a turn."""

    framework: str
    shadow: bool = False
    """Whether it only observes, and changes no request."""
    record: bool = False
    """Whether it adds each turn's messages to the built-in source."""


class OpenTurn:
    """A turn that a framework is running. Any thread may use it.

    For each model call, a hook asks `changes`, makes them, and then tells `check` what is going to the model.
    """

    def __init__(
        self, start: TurnStart, mode: HookMode, end: EndTurn | None = None, signals: TurnSignals | None = None
    ) -> None:
        """Without `end` it serves only a part of a turn, and its `notes` are passed on to whoever ends that."""
        self.signals = signals or TurnSignals(warn_once)
        self._start = start
        self._mode = mode
        self._end = end
        self._lock = threading.RLock()
        self._ended: Future[None] | None = None
        self._agents: dict[str, AgentReport] = {}
        self._observations: dict[str, Observation] = {}
        self._misnamed: set[str] = set()
        """The agents that have the main agent's prompt, and that the pin leaves out because it has another name."""
        self._pins = AgentPins(start)
        self._messages: list[Message] = []

    @property
    def shadow(self) -> bool:
        return self._mode.shadow

    @property
    def records(self) -> bool:
        return self._mode.record

    @property
    def instructions(self) -> Instructions | None:
        """Returns every agent's instructions with the app's slots filled, or None if the app is to use its own."""
        if self.shadow or self._start.pinned is None:
            return None
        return self._start.served()

    @property
    def known_tools(self) -> frozenset[str]:
        """Returns every name that a tool has had in the store's instructions."""
        known = self._start.known
        names = {tool_name(tool) for one in known for tool in one.tools_of_all_agents}
        return frozenset(names).union(rename.old for one in known for rename in one.renames)

    def is_main(self, name: str, own_prompt: str) -> bool | None:
        """Says whether an agent is the main one, by its name or else by its prompt. Returns None if neither tells."""
        pinned = self._start.pinned
        if pinned and pinned.name:
            return name == pinned.name
        if pinned and name in pinned.agents:
            return False
        if self._is_main_prompt(own_prompt):
            return True
        if any(name in known.agents for known in self._start.known):
            return False
        return None

    def is_known_prompt(self, text: str) -> bool:
        """Whether the text is exactly some agent's prompt in the store, with its slots filled."""
        return any(fits(prompt, text) for prompt in self._start.known_prompts)

    def is_stored_prompt(self, text: str, agent: AppAgent) -> bool:
        """Whether a system message at the start of the history is a copy of a prompt, which the pin must replace.

        A copy of the app's own prompt stays for as long as that prompt is sent, as it would without the hook.
        """
        pinned = self._pins.template_for(agent)
        if self.shadow or pinned is None or not pinned.prompt:
            return False
        if starts_with_template(agent.own.prompt, text):
            return self.changes(agent).prompt is not None
        return self._start.is_copy_of_prompt(text)

    # Serving a model call

    def changes(self, agent: AppAgent) -> Changes:
        """Returns what to change in the agent's request: nothing in shadow mode, or if the pin does not name it."""
        with self.guard(agent.name):
            pinned = self._pins.served_to(agent)
            if pinned is None or self.shadow:
                return Changes()
            for name in missing_tools(agent, pinned):
                warn_once(f"The pinned instructions name a tool {name}, which the app does not have.")
            changes = changes_for(agent, pinned)
            if unfilled := self._pins.unfilled_slots(agent):
                warn_once(
                    f"The prompt has a slot {{{{{min(unfilled)}}}}} that the turn's context does not fill,"
                    f" so {agent.name} keeps the app's own prompt."
                )
                return replace(changes, prompt=None)
            return changes
        return Changes()

    def check(self, agent: AppAgent, sent: Instructions) -> None:
        """Notes what the agent is sending to the model. If that is not the pin, the turn counts as unhooked."""
        with self.guard(agent.name):
            pinned = self._pins.served_to(agent)
            found = differences(agent, pinned, sent) if pinned else []
            report = AgentReport(
                name=agent.name,
                is_main=agent.is_main,
                tools=sorted(agent.own.tool_names | agent.disabled_tools),
                arguments={tool_name(tool): argument_names(tool) for tool in agent.own.tools},
                fixed=dict(agent.fixed),
                api=agent.api or "",
                differences=found,
            )
            self._report(report)
            if pinned is None:
                self._note_if_misnamed(agent)
            if self.shadow:
                self._observe(agent)
            elif found:
                warn_once(
                    f"{agent.name} did not send its pinned {', '.join(found)}. Such turns count as unhooked."
                )

    def missed(self, agent_name: str, reason: str) -> None:
        """Notes that an agent called the model out of the hook's reach, so that the turn counts as unhooked."""
        warn_once(f"{reason} Such turns count as unhooked.")
        self._report(AgentReport(name=agent_name, is_main=False, differences=[reason]))

    @contextmanager
    def guard(self, agent_name: str) -> Iterator[None]:
        """Keeps a fault of the hook's own from reaching the app. The turn then counts as unhooked."""
        try:
            yield
        except Exception as error:  # noqa: BLE001 - the user gets an answer, whatever has gone wrong
            self.missed(agent_name, f"The hook met an unexpected {type(error).__name__}.")

    def _is_main_prompt(self, text: str) -> bool:
        return any(known.prompt and fits(known.prompt, text) for known in self._start.known)

    def _note_if_misnamed(self, agent: AppAgent) -> None:
        pinned = self._start.pinned
        if pinned and pinned.name not in ("", agent.name) and self._is_main_prompt(agent.own.prompt):
            with self._lock:
                self._misnamed.add(agent.name)

    def _report_misnamed(self) -> None:
        """Reports the agents that look like the main one, unless the main one took part in the turn as well."""
        pinned = self._start.pinned
        if pinned is None or any(report.is_main for report in self._agents.values()):
            return
        for name in self._misnamed:
            self.missed(
                name,
                f"`{name}` has the main agent's prompt, but the instructions' `name` is `{pinned.name}`.",
            )

    def _report(self, report: AgentReport) -> None:
        with self._lock:
            if earlier := self._agents.get(report.name):
                merged = {
                    "is_main": earlier.is_main or report.is_main,
                    "tools": sorted({*earlier.tools, *report.tools}),
                    "arguments": earlier.arguments | report.arguments,
                    "api": report.api or earlier.api,
                    "fixed": earlier.fixed | report.fixed,
                    "differences": sorted({*earlier.differences, *report.differences}),
                }
                report = report.model_copy(update=merged)
            self._agents[report.name] = report

    def _observe(self, agent: AppAgent) -> None:
        observation = Observation(
            agent=agent.name,
            is_main=agent.is_main,
            sent=json_copy(agent.own.to_data()),
            slots=self._start.turn.context,
        )
        self._keep_observation(observation)

    def _keep_observation(self, observation: Observation) -> None:
        with self._lock:
            self._observations[f"{observation.agent} {observation.instructions.digest}"] = observation

    # Passing the turn from one process to another

    def notes(self) -> TurnNotes:
        """Returns what has been noted so far of the turn's requests."""
        turn = self._start.turn
        agents = [self._agents[name] for name in sorted(self._agents)]
        report = TurnReport(framework=self._mode.framework, shadow=self.shadow, agents=agents)
        # Shadow mode is there to find differences. They matter once a run has moved the session.
        was_to_be_served = turn.run_id if self.shadow else turn.digest
        return TurnNotes(
            report=report,
            unhooked=report.differs and was_to_be_served is not None,
            slots=self._pins.recovered_slots,
            observations=list(self._observations.values()),
        )

    def add_notes(self, notes: TurnNotes) -> None:
        """Takes in the `notes` of the turn's earlier requests."""
        for report in notes.report.agents:
            self._report(report)
        for observation in notes.observations:
            self._keep_observation(observation)
        self._pins.add_recovered(notes.slots)

    # Recording and ending

    def record(self, messages: Iterable[object], agent_name: str = "") -> None:
        """Adds messages, in any vendor's shape, to the transcript if the hook records. Replies get the agent's name."""
        if not self.records:
            return
        parsed = [message for one in messages for message in self._parse(one)]
        with self._lock:
            self._messages += [_from_agent(message, agent_name) for message in parsed]

    def _parse(self, message: object) -> list[Message]:
        try:
            parsed = parse_for_transcript([message], "")
        except Exception:  # noqa: BLE001 - one odd message must not lose the rest of its turn
            warn_once("A message has a shape that the hook cannot read. It is recorded as a note.")
            return [Message.of("system", "[a message that could not be read]", unread=repr(message))]
        return [one for one in parsed if one.role != "system" or not self._start.is_copy_of_prompt(one.text)]

    def end(self, *, failed: bool = False) -> Future[None]:
        """Ends the turn, which `failed` if it met an error or was cancelled. Only the first call counts."""
        with self._lock:
            if self._ended is None:
                self._ended = self._end_now(failed)
            return self._ended

    async def end_async(self, *, failed: bool = False) -> None:
        await asyncio.wrap_future(self.end(failed=failed))

    def _end_now(self, failed: bool) -> Future[None]:
        assert self._end, "a part of a turn cannot end it"
        self._report_misnamed()
        notes = self.notes()
        turn = as_served(self._start.turn, notes)
        return self._end(turn, TurnOutcome(tuple(self._messages), failed, notes, self.signals.end()))


def as_served(turn: TurnRecord, notes: TurnNotes) -> TurnRecord:
    """Returns the turn as it is stored when it ends. One whose requests differed from its pin was not served that."""
    if notes.report.differs:
        return replace(turn, digest=None, run_id=None)
    return turn


def _from_agent(message: Message, agent_name: str) -> Message:
    if message.role != "assistant" or message.agent or not agent_name:
        return message
    return replace(message, raw=message.raw | {"agent": agent_name})
