"""Tells the main agent from titles and guardrails, among the requests at which the gateway could only guess."""

from collections import Counter
from collections.abc import Sequence

from migrator.core.prompt_ends import prompt_ends, share_an_end
from migrator.core.turn_reports import Observation

Sighting = tuple[str, Observation]
"""A session's id, and what one agent sent in it."""


def without_side_calls(sightings: Sequence[Sighting]) -> list[Sighting]:
    """Keeps, of each session's guesses, those that are like its heaviest.

    A session may have shown only a side call, as when a guardrail stopped it. So a prompt that is mostly outweighed
    is left out everywhere.
    """
    heaviest: dict[str, Observation] = {}
    for session_id, seen in sightings:
        if seen.weight > (heaviest[session_id].weight if session_id in heaviest else []):
            heaviest[session_id] = seen

    def is_outweighed(session_id: str, seen: Observation) -> bool:
        return not share_an_end(prompt_ends(_prompt(seen)), prompt_ends(_prompt(heaviest[session_id])))

    balance: Counter[str] = Counter()
    for session_id, seen in sightings:
        if seen.weight:
            balance[_prompt(seen)] += -1 if is_outweighed(session_id, seen) else 1
    return [
        (session_id, seen)
        for session_id, seen in sightings
        if not seen.weight or (balance[_prompt(seen)] > 0 and not is_outweighed(session_id, seen))
    ]


def _prompt(seen: Observation) -> str:
    return seen.instructions.prompt
