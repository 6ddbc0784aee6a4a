"""Cuts a session into parts that an analyst can take, and joins their summaries."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from migrator.core.history import History, HistoryTurn
from migrator.core.instructions import Instructions
from migrator.core.values import JsonObject
from migrator.formats.model_json import as_data, plain_message
from migrator.snapshots.meaning import Attitude, Meaning, Overview, Promise
from migrator.text import clip

MAX_TURNS = 200
"""In one part. The analyst writes a line for each, and its reply has a limit too."""


@dataclass(frozen=True, slots=True)
class Part:
    """Some consecutive turns, as the document that the analyst is sent."""

    turns: range
    document: JsonObject
    shortened: bool
    """Whether some text was left out to make it fit."""

    @property
    def size(self) -> int:
        return _size(self.document)


def part_from(first: int, instructions: Instructions, history: History, room: float) -> Part:
    """Take as many turns from number `first` as fit in about `room` characters, and at least one."""
    opening: JsonObject = {
        "agent_instructions": instructions.prompt,
        "agent_tools": sorted(instructions.tool_names),
        "before_first_turn": list(map(plain_message, history.preamble)) if first == 1 else [],
    }
    candidates = history.turns[first - 1 : first - 1 + MAX_TURNS]
    turns = [_plain_turn(turn) for turn in candidates]
    if _size({**opening, "turns": turns}) <= room:
        return _part(opening, turns, history, shortened=False)

    shortened = _size(opening) > room / 2
    if shortened:
        opening = _short_opening(opening, int(room / 2))
    room = max(room - _size(opening), room / 2)
    if _size(turns[0]) > room:
        return _part(opening, [_short_turn(candidates[0], int(room))], history, shortened=True)
    fitting = []
    for turn in turns:
        room -= _size(turn)
        if room < 0:
            break
        fitting.append(turn)
    return _part(opening, fitting, history, shortened=shortened)


def _part(opening: JsonObject, turns: list[JsonObject], history: History, *, shortened: bool) -> Part:
    numbers = range(turns[0]["turn"], turns[-1]["turn"] + 1)
    document = {**opening, "turns": turns}
    if len(turns) < len(history.turns):
        document["part"] = f"turns {numbers[0]} to {numbers[-1]} of {len(history.turns)}"
    return Part(numbers, document, shortened)


def _size(value: object) -> int:
    return len(as_data(value).text)


def _plain_turn(turn: HistoryTurn) -> JsonObject:
    return {"turn": turn.number, "messages": list(map(plain_message, turn.messages))}


def _short_opening(opening: JsonObject, room: int) -> JsonObject:
    context = "\n".join(message["text"] for message in opening["before_first_turn"])
    return {
        "agent_instructions": _ends(opening["agent_instructions"], room // 2),
        "agent_tools": [],
        "before_first_turn": [{"role": "system", "text": _ends(context, room // 4)}] if context else [],
    }


def _short_turn(turn: HistoryTurn, room: int) -> JsonObject:
    """Keep the two ends of what the user said, what the tools did, and what the agent said."""
    share = room // 4
    tools = "\n".join(
        f"{clip(str(use.call), 200)} -> {clip(use.result.text, 200) if use.result else 'no result'}"
        for use in turn.uses
    )
    texts = {"user": turn.user_text, "tool": tools, "assistant": turn.reply_text}
    messages = [{"role": role, "text": _ends(text, share)} for role, text in texts.items() if text]
    return {"turn": turn.number, "messages": messages}


def _ends(text: str, most: int) -> str:
    if len(text) <= most:
        return text
    half = max(most // 2, 1)
    return f"{text[:half]} [… left out …] {text[-half:]}"


def join(summaries: Sequence[tuple[Part, Meaning]]) -> Meaning:
    """Join the summaries of a session's parts. What an earlier part left open is kept, and says as of when."""
    meanings = [meaning for _, meaning in summaries]
    last = meanings[-1]
    pending: list[Promise] = []
    questions: list[str] = []
    notes: list[str] = []
    for part, meaning in summaries[:-1]:
        when = f"As of turn {part.turns[-1]}, and perhaps settled since:"
        pending += [
            action.model_copy(update={"description": f"{when} {action.description}", "blocking": False})
            for action in meaning.pending_actions
        ]
        questions += [f"{when} {question}" for question in meaning.conversation_summary.unresolved_questions]
        if meaning.recovery_notes.strip():
            notes.append(f"{when} {meaning.recovery_notes}")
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


def caveats(parts: Sequence[Part]) -> list[str]:
    """Say how what the analyst saw falls short of the whole session."""
    said = []
    if len(parts) > 1:
        said.append(f"the analyst summarized it in {len(parts)} parts, each without sight of the others")
    if shortened := [part.turns[0] for part in parts if part.shortened]:
        said.append(f"the analyst saw only an excerpt of some long text, first at turn {shortened[0]}")
    return said
