"""Suggests a runbook's `tools.rename`, where a tool or an argument disappears and a like one appears."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from difflib import SequenceMatcher
from itertools import product

from migrator.core.instructions import Instructions, is_handoff, tool_name
from migrator.core.renames import argument_names
from migrator.core.values import JsonObject
from migrator.rollout.app_abilities import AgentChange, agent_changes

_ALIKE = 0.6
"""Two definitions that score this much, out of 1, are worth suggesting as one and the same."""
_WORD = re.compile(r"[A-Z]?[^\W_A-Z]+|[A-Z]+(?![a-z])")

_Definitions = Mapping[str, JsonObject]
_Likeness = Callable[[str, JsonObject, str, JsonObject], float]


def suggest_renames(changes: Iterable[tuple[Instructions, Instructions]]) -> Iterator[str]:
    """Yields a note with the entries that the runbook's `tools.rename` seems to lack, if there are any."""
    entries: JsonObject = {}
    for old, new in changes:
        for change in agent_changes(old, new):
            entries.update(_missing_entries(change))
    if entries:
        yield (
            "Some tools or arguments look renamed. If they do what they did, say so in the runbook, or else a"
            f" replay counts each call as changed: tools: {json.dumps({'rename': entries}, ensure_ascii=False)}"
        )


def _missing_entries(change: AgentChange) -> Iterator[tuple[str, object]]:
    before = _functions(change.before)
    after = _functions(change.after)
    declared = {
        rename.old: rename for rename in change.renames if rename.old in before and rename.new in after
    }
    names = {name: name for name in before if name in after}
    names |= _pair_up(before, after, {old: rename.new for old, rename in declared.items()}, _tool_likeness)
    for old, new in names.items():
        rename = declared.get(old)
        known = rename.arguments if rename else {}
        arguments = _pair_up(_arguments(before[old]), _arguments(after[new]), known, _argument_likeness)
        if arguments != known:
            yield old, {"to": new, "arguments": arguments}
        elif old != new and not rename:
            yield old, new


def _functions(agent: Instructions) -> _Definitions:
    return {tool_name(tool): tool.get("function", tool) for tool in agent.tools if not is_handoff(tool)}


def _arguments(function: JsonObject) -> _Definitions:
    schemas = {name: function["parameters"]["properties"][name] for name in argument_names(function)}
    return {name: schema for name, schema in schemas.items() if isinstance(schema, dict)}


def _pair_up(
    before: _Definitions, after: _Definitions, known: Mapping[str, str], likeness: _Likeness
) -> dict[str, str]:
    """Adds to the `known` renames a pair for each name that disappears and one that appears, the most alike first."""
    gone = [name for name in before if name not in after]
    added = [name for name in after if name not in before]
    scores = {(old, new): likeness(old, before[old], new, after[new]) for old, new in product(gone, added)}
    pairs = dict(known)
    for old, new in sorted(scores, key=scores.__getitem__, reverse=True):
        if scores[old, new] >= _ALIKE and old not in pairs and new not in pairs.values():
            pairs[old] = new
    return pairs


def _tool_likeness(old_name: str, old: JsonObject, new_name: str, new: JsonObject) -> float:
    """The same description is enough, as are the same name or arguments with some support from the others."""
    names = _similarity(old_name, new_name)
    arguments = _similarity(" ".join(sorted(argument_names(old))), " ".join(sorted(argument_names(new))))
    if not old.get("description") or not new.get("description"):
        return max(names, (names + 2 * arguments) / 3)
    descriptions = _similarity(old["description"], new["description"])
    return (names + arguments + 3 * descriptions) / 5


def _argument_likeness(old_name: str, old: JsonObject, new_name: str, new: JsonObject) -> float:
    """Two arguments of one tool are alike if they have one type, unless their descriptions have nothing in common."""
    if old.get("type") != new.get("type"):
        return 0
    similarity = _similarity(
        f"{old_name} {old.get('description', '')}", f"{new_name} {new.get('description', '')}"
    )
    if old.get("description") and new.get("description") and not similarity:
        return 0
    return _ALIKE + (1 - _ALIKE) * similarity


def _similarity(old: object, new: object) -> float:
    """Returns the share of words that two texts or identifiers have in common."""
    old_words, new_words = ([word.lower() for word in _WORD.findall(str(text))] for text in (old, new))
    if not old_words or not new_words:
        return 0
    return SequenceMatcher(None, old_words, new_words).ratio()
