"""Cuts a session into parts that fit in the analyst's context, and joins the parts' summaries."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from migrator.core.history import History, HistoryTurn, ToolUse
from migrator.core.instructions import Instructions
from migrator.core.values import JsonObject
from migrator.formats.model_json import json_user_message, simplify_message
from migrator.snapshots.summary_fields import Attitude, Meaning, Overview, Promise
from migrator.text import clip

MAX_TURNS = 200
"""A part has at most this many turns, since the analyst writes a line for each and its reply has a limit too."""


@dataclass(frozen=True, slots=True)
class Part:
    """A part is some consecutive turns, with the document about them that the analyst is sent."""

    turns: range
    document: JsonObject
    shortened: bool
    """True if some text was left out to make it fit."""

    @property
    def size(self) -> int:
        return _size(self.document)


def next_part(first: int, instructions: Instructions, history: History, room: float) -> Part:
    """Take as many turns from number `first` as fit in about `room` characters, and at least one."""
    opening: JsonObject = {
        "agent_instructions": instructions.prompt,
        "agent_tools": sorted(instructions.tool_names),
        "before_first_turn": [],
    }
    if first == 1:
        opening["before_first_turn"] = list(map(simplify_message, history.preamble))
    candidates = history.turns[first - 1 : first - 1 + MAX_TURNS]
    turns = [_plain_turn(turn) for turn in candidates]
    if _size({**opening, "turns": turns}) <= room:
        return _build_part(opening, turns, history, shortened=False)

    shortened = _size(opening) > room / 2
    if shortened:
        opening = _shorten_opening(opening, int(room / 2))
    room = max(room - _size(opening), room / 2)
    if _size(turns[0]) > room:
        return _build_part(opening, [_shorten_turn(candidates[0], int(room))], history, shortened=True)
    fitting = []
    for turn in turns:
        room -= _size(turn)
        if room < 0:
            break
        fitting.append(turn)
    return _build_part(opening, fitting, history, shortened=shortened)


def _build_part(opening: JsonObject, turns: list[JsonObject], history: History, *, shortened: bool) -> Part:
    numbers = range(turns[0]["turn"], turns[-1]["turn"] + 1)
    document = {**opening, "turns": turns}
    if len(turns) < len(history.turns):
        document["part"] = f"turns {numbers[0]} to {numbers[-1]} of {len(history.turns)}"
    return Part(numbers, document, shortened)


def _size(value: object) -> int:
    return len(json_user_message(value).text)


def _plain_turn(turn: HistoryTurn) -> JsonObject:
    return {"turn": turn.number, "messages": list(map(simplify_message, turn.messages))}


def _shorten_opening(opening: JsonObject, room: int) -> JsonObject:
    """Shorten what comes before the turns: the agent's prompt, its tools and any leading messages."""
    preamble = []
    if text := "\n".join(message["text"] for message in opening["before_first_turn"]):
        preamble.append({"role": "system", "text": _cut_middle(text, room // 4)})
    return {
        "agent_instructions": _cut_middle(opening["agent_instructions"], room // 2),
        "agent_tools": [],
        "before_first_turn": preamble,
    }


def _shorten_turn(turn: HistoryTurn, room: int) -> JsonObject:
    """Keep the two ends of what the user said, what the tools did, and what the agent said."""
    share = room // 4
    tools = "\n".join(map(_outline_call, turn.uses))
    texts = {"user": turn.user_text, "tool": tools, "assistant": turn.reply_text}
    messages = [{"role": role, "text": _cut_middle(text, share)} for role, text in texts.items() if text]
    return {"turn": turn.number, "messages": messages}


def _outline_call(use: ToolUse) -> str:
    result = clip(use.result.text, 200) if use.result else "no result"
    return f"{clip(str(use.call), 200)} -> {result}"


def _cut_middle(text: str, max_size: int) -> str:
    if len(text) <= max_size:
        return text
    half = max(max_size // 2, 1)
    return f"{text[:half]} [… left out …] {text[-half:]}"


def join_summaries(summaries: Sequence[tuple[Part, Meaning]]) -> Meaning:
    """Join the summaries of a session's parts. What an earlier part left open is kept, marked with its last turn."""
    meanings = [meaning for _, meaning in summaries]
    last = meanings[-1]
    pending: list[Promise] = []
    questions: list[str] = []
    notes: list[str] = []
    for part, meaning in summaries[:-1]:
        prefix = f"As of turn {part.turns[-1]}, and perhaps settled since:"
        pending += [
            action.model_copy(update={"description": f"{prefix} {action.description}", "blocking": False})
            for action in meaning.pending_actions
        ]
        questions += [
            f"{prefix} {question}" for question in meaning.conversation_summary.unresolved_questions
        ]
        if meaning.recovery_notes.strip():
            notes.append(f"{prefix} {meaning.recovery_notes}")
    states = [meaning.user_state for meaning in meanings]
    feedback = [state.last_explicit_feedback for state in states if state.last_explicit_feedback]
    return Meaning(
        conversation_summary=Overview(
            primary_intent=meanings[0].conversation_summary.primary_intent,
            topics_discussed=_union(meaning.conversation_summary.topics_discussed for meaning in meanings),
            unresolved_questions=questions + last.conversation_summary.unresolved_questions,
        ),
        conversation_context=[line for meaning in meanings for line in meaning.conversation_context],
        user_intent=last.user_intent,
        pending_actions=pending + last.pending_actions,
        user_state=Attitude(
            explicit_preferences=_union(state.explicit_preferences for state in states),
            stated_goals=_union(state.stated_goals for state in states),
            sentiment=last.user_state.sentiment,
            last_explicit_feedback=feedback[-1] if feedback else None,
        ),
        active_constraints=_union(meaning.active_constraints for meaning in meanings),
        recovery_notes=" ".join([*notes, last.recovery_notes]).strip(),
    )


def _union(lists: Iterable[list[str]]) -> list[str]:
    return list(dict.fromkeys(item for items in lists for item in items))


def describe_gaps(parts: Sequence[Part]) -> list[str]:
    """Say how what the analyst saw falls short of the whole session."""
    gaps = []
    if len(parts) > 1:
        gaps.append(f"the analyst summarized it in {len(parts)} parts, each without sight of the others")
    shortened = [part.turns[0] for part in parts if part.shortened]
    if shortened:
        gaps.append(f"the analyst saw only an excerpt of some long text, first at turn {shortened[0]}")
    return gaps
