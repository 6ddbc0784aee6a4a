"""Counts the sessions on each file in a runbook's `from`, and finds the nearest instructions to one that has none."""

from collections import Counter

from migrator.core.instructions import Instructions, PartialInstructions, describe_change
from migrator.core.migration import Migration
from migrator.core.plans import Cohort, FromFile, NearMiss
from migrator.core.values import to_json
from migrator.store import Tx

_MOST_COMPARED = 500
"""Only the commonest instructions are compared, since every session may have a prompt of its own."""
_MOST_DIFF_LINES = 10
_LINE_LENGTH = 100
_LEAD = 30
"""How many characters of a long line are shown before its first difference."""


def find_origins(tx: Tx, migration: Migration, cohort: Cohort) -> list[FromFile]:
    """Returns what the target has of each file in `from`. A member that is on several counts for the first."""
    members: Counter[int] = Counter()
    for member in cohort.members:
        members[cohort.from_indexes[member.digest][0]] += 1
    origins = []
    for index, (file, old) in enumerate(zip(migration.runbook.old_files, migration.all_old, strict=True)):
        digests = [digest for digest, indexes in cohort.from_indexes.items() if index in indexes]
        sessions = sum(cohort.sessions_on[digest] for digest in digests)
        nearest = None if digests else _nearest(tx, old, cohort)
        origins.append(FromFile(file, sessions, members[index], nearest))
    return origins


def _nearest(tx: Tx, old: PartialInstructions, cohort: Cohort) -> NearMiss | None:
    """Returns the instructions in use that differ from `old` in the fewest words. The commoner wins a tie."""
    commonest = Counter(cohort.sessions_on).most_common(_MOST_COMPARED)
    in_use = (tx.instructions.get(digest) for digest, _ in commonest)
    nearest = min(in_use, key=lambda current: _distance(old.applied_to(current), current), default=None)
    if nearest is None:
        return None
    wanted = old.applied_to(nearest)
    diff = list(describe_change(wanted, nearest))
    if wanted.name != nearest.name:
        diff.append(f"~ name: {wanted.name} -> {nearest.name or 'unset'}")
    only_spacing = wanted.prompt != nearest.prompt and wanted.prompt.split() == nearest.prompt.split()
    return NearMiss(nearest.digest, cohort.sessions_on[nearest.digest], _shorten(diff), only_spacing)


def _distance(one: Instructions, other: Instructions) -> int:
    words = _words(one)
    words.subtract(_words(other))
    return sum(map(abs, words.values()))


def _words(instructions: Instructions) -> Counter[str]:
    words = Counter(instructions.prompt.split())
    words.update(to_json([instructions.tools, instructions.model]).split(","))
    for agent in instructions.agents.values():
        words.update(_words(agent))
    return words


def _shorten(diff: list[str]) -> list[str]:
    """Cuts a diff to a few short lines. Of a long line it keeps the part where it first differs from the other side."""
    shown = diff[:_MOST_DIFF_LINES]
    lines = []
    for line in shown:
        sign, text = line[0], line[2:]
        opposite = {"-": "+", "+": "-"}.get(sign)
        shared = max((_shared_length(text, other[2:]) for other in diff if other[0] == opposite), default=0)
        if len(text) > _LINE_LENGTH and shared > _LEAD:
            text = "…" + text[shared - _LEAD :]
        if len(text) > _LINE_LENGTH:
            text = text[:_LINE_LENGTH] + "…"
        lines.append(f"{sign} {text}")
    if len(diff) > len(shown):
        lines.append("  ...")
    return lines


def _shared_length(one: str, other: str) -> int:
    differences = (
        index for index, (mine, theirs) in enumerate(zip(one, other, strict=False)) if mine != theirs
    )
    return next(differences, min(len(one), len(other)))
