"""Finds where a runbook's `sessions` does not fit the target's sessions, as after a slip of the keyboard."""

import json
import re
from collections.abc import Collection, Iterable, Iterator
from difflib import get_close_matches
from heapq import nsmallest

from migrator.core.errors import InputError
from migrator.core.plans import Cohort
from migrator.core.session_filter import SessionFilter
from migrator.store import Tx
from migrator.text import first_few, plural

_TRUTH_WORDS = {
    **dict.fromkeys(("yes", "y", "on", "1"), "true"),
    **dict.fromkeys(("no", "n", "off", "0"), "false"),
}
_WHOLE_DECIMAL = re.compile(r"(-?\d+)\.0+")
_MOST_COMPARED = 5000
_MOST_NAMES_SHOWN = 50


def require_known_attributes(tx: Tx, target: str, names: Iterable[str], given_in: str) -> None:
    """Raises InputError for an attribute that no session has. A misspelt `exclude` would otherwise spare nobody."""
    wanted = list(names)
    known = tx.attributes.names(target) if wanted else []
    for name in wanted:
        if name in known:
            continue
        problem = f"{given_in} names the attribute `{name}`, which no session of target `{target}` has."
        if not known:
            hint = (
                "None has any attribute yet. They come from the hook's `attributes`, or a trace's `metadata`."
            )
            raise InputError(problem, hint=hint)
        hint = f"The known attributes are: {first_few(known, _MOST_NAMES_SHOWN)}."
        if nearest := get_close_matches(name.lower(), known, 1):
            hint += f" The nearest is `{nearest[0]}`."
        raise InputError(problem, hint=hint)


def filter_notes(sessions: SessionFilter, cohort: Cohort) -> Iterator[str]:
    """Yields a warning for each value and id that matches nothing, and for members that `exclude` cannot judge."""
    for key, conditions in (("where", sessions.where), ("exclude", sessions.exclude)):
        for name, values in conditions.items():
            yield from _value_notes(key, name, values, cohort.attribute_values[name])
    if missing := cohort.missing_ids:
        yield f"`ids` lists {plural(len(missing), 'session')} that the target does not have: {first_few(missing, 10)}."
    for name, count in cohort.lacking.items():
        yield f"The cohort includes {plural(count, 'session')} with no `{name}`, which `exclude` therefore does not spare."


def _value_notes(key: str, name: str, values: list[str], in_use: Collection[str]) -> Iterator[str]:
    spelt_otherwise = [one for one in _alike(values, in_use) if one not in values]
    absent = [value for value in values if value not in in_use]
    for value in absent:
        note = f"`{key}` has {name}: {value!r}, which no session has."
        candidates = {*nsmallest(_MOST_COMPARED, in_use), *spelt_otherwise}
        if nearest := get_close_matches(value, candidates, 3, cutoff=0):
            note += f" The nearest values are {', '.join(map(repr, nearest))}."
        yield note
    if spelt_otherwise:
        others = first_few(list(map(repr, spelt_otherwise)))
        yield f"Some sessions have {name}: {others}, which `{key}` does not match, since spelling counts."


def filter_obstacles(sessions: SessionFilter, cohort: Cohort) -> Iterator[str]:
    """Refuses a value that no session has, where some have it in another spelling.

    Such an `exclude` would move the very sessions that it was written to spare. Such a `where` only moves fewer, so it is
    refused just for a truth value, such as `yes`, which YAML reads as text.
    """
    for key, conditions in (("where", sessions.where), ("exclude", sessions.exclude)):
        for name, values in conditions.items():
            in_use = cohort.attribute_values[name]
            for value in values:
                if value in in_use:
                    continue
                meant = [one for one in _alike([value, *value.split(",")], in_use) if one not in values]
                if meant and (key == "exclude" or _meaning(value) in ("true", "false")):
                    yield f"`{key}` has {name}: {value}, which matches no session. Write {name}: {_as_yaml(meant)}."


def _meaning(value: str) -> str:
    """Returns a form that is the same for values that a person would take for one, such as `Yes`, `1.0` and `true`."""
    folded = value.strip().casefold()
    if whole := _WHOLE_DECIMAL.fullmatch(folded):
        folded = whole[1]
    return _TRUTH_WORDS.get(folded, folded)


def _alike(values: Iterable[str], in_use: Collection[str]) -> list[str]:
    """Returns the values in use that mean the same as one of `values`."""
    meanings = set(map(_meaning, values))
    return sorted(one for one in in_use if _meaning(one) in meanings)


def _as_yaml(values: list[str]) -> str:
    """Returns values as a runbook must have them, to be read back as the same text."""
    written = [one if one.isalpha() else json.dumps(one, ensure_ascii=False) for one in values]
    if len(written) == 1:
        return written[0]
    return f"[{', '.join(written)}]"
