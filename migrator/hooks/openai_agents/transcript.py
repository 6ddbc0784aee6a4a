"""Collects the messages of one turn of an Agents SDK app, for a hook that records."""

from collections.abc import Iterable
from typing import Any

from agents import RunItem, RunState, ToolCallOutputItem
from agents.items import HandoffOutputItem

from migrator.hooks.open_turn import OpenTurn
from migrator.hooks.turn import parse_for_transcript


def new_messages(given: Any) -> list[Any]:
    """Returns what a run's input adds to the conversation. An app may put the earlier turns in front of it."""
    if isinstance(given, str):
        return [{"role": "user", "content": given}]
    if not isinstance(given, list):
        return []
    replies = [index for index, item in enumerate(given) if _is_from_the_model(item)]
    return given[max(replies, default=-1) + 1 :]


def _is_from_the_model(item: object) -> bool:
    return isinstance(item, dict) and (item.get("role") == "assistant" or item.get("type") == "function_call")


class TurnMessages:
    """The input, replies and tool results of a turn.

    Replies are taken as the model gives them, since a run that fails or is cancelled returns none. A result may be
    seen late or twice, so each is placed after its call when the turn ends.
    """

    def __init__(self, given: Any) -> None:
        self._given = given
        self._waiting = _waiting_calls(given)
        self._replies: list[tuple[str, list[Any]]] = []
        self._results: dict[str, Any] = {}

    def add_reply(self, agent_name: str, items: Iterable[Any]) -> None:
        self._replies.append((agent_name, [item.model_dump(exclude_unset=True) for item in items]))

    def add_results(self, items: Iterable[Any]) -> None:
        for item in items:
            match item:
                case {"type": str(kind), "call_id": str(call_id)} if kind.endswith("_output"):
                    self._results[call_id] = item

    def add_run_items(self, items: Iterable[RunItem]) -> None:
        results = (item for item in items if isinstance(item, ToolCallOutputItem | HandoffOutputItem))
        self.add_results(result.to_input_item() for result in results)

    def record_in(self, turn: OpenTurn) -> None:
        turn.record(new_messages(self._given))
        turn.record(self._results_of(self._waiting))
        for agent_name, items in self._replies:
            # Parsed together, the text and the calls of one reply become one message.
            turn.record([message.raw for message in parse_for_transcript(items, "")], agent_name)
            turn.record(self._results_of(item.get("call_id") for item in items))

    def _results_of(self, call_ids: Iterable[str | None]) -> list[Any]:
        return [self._results[call_id] for call_id in call_ids if call_id in self._results]


def _waiting_calls(given: Any) -> list[str | None]:
    """Returns the ids of the calls that a resumed run has still to answer."""
    if not isinstance(given, RunState):
        return []
    return [approval.call_id for approval in given.get_interruptions()]
