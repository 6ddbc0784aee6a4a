"""Finds the names that people use for instructions. The store knows them only by digest."""

from collections.abc import Mapping, Sequence

from migrator.core.instructions import Instructions, PartialInstructions
from migrator.core.migration import Migration


def name_instructions(
    by_digest: Mapping[str, Instructions], migrations: Sequence[Migration]
) -> dict[str, str]:
    """Maps each digest to its name in the first of the migrations that has one for it."""
    names = {}
    for digest, instructions in by_digest.items():
        labels = (_name_in(migration, instructions) for migration in migrations)
        if label := next(filter(None, labels), None):
            names[digest] = label
    return names


def _name_in(migration: Migration, instructions: Instructions) -> str | None:
    old = migration.old_matching(instructions)
    # `to` comes first: if it only adds tools or settings, then `from` still matches the result.
    if migration.new.matches(instructions) and (_has_prompt(migration.new) or (old and _has_prompt(old))):
        return migration.new.label
    return old.label if old and _has_prompt(old) else None


def _has_prompt(side: PartialInstructions) -> bool:
    """Whether it says enough to tell instructions apart. Many may share a list of tools or a model."""
    return side.prompt is not None or bool(side.agents)
