"""Chooses and sets a target's first default, and corrects it for as long as no run has used it."""

from collections import Counter

from migrator.core.audit import Actor
from migrator.core.errors import InputError
from migrator.core.instructions import Instructions, PartialInstructions, normalize_prompt
from migrator.core.migration import Migration
from migrator.core.plans import Cohort
from migrator.core.sessions import Pin
from migrator.store import Tx
from migrator.store.seals import seal_default


def default_instructions(tx: Tx, target: str) -> Instructions | None:
    """Returns the instructions that the target's new sessions get, if it has a default."""
    default = tx.pins.default(target)
    return tx.instructions.get(default.digest) if default else None


def shared_instructions(tx: Tx, target: str, given: PartialInstructions | None) -> Instructions | None:
    """Returns the commonest instructions with the prompt that most of a target's sessions share, if there is one.

    A prompt that only one session has may contain that user's details, so it counts only if a person has `given` it.
    """
    sessions_by_prompt: Counter[int] = Counter()
    commonest_digest: dict[int, str] = {}
    for digest, count in tx.views.count_pins_by_digest(target).items():
        # Only the hash is kept, since every session may have a prompt of its own.
        prompt_hash = hash(normalize_prompt(tx.instructions.get(digest).prompt))
        sessions_by_prompt[prompt_hash] += count
        commonest_digest.setdefault(prompt_hash, digest)
    if not sessions_by_prompt:
        return None
    [(prompt_hash, count)] = sessions_by_prompt.most_common(1)
    instructions = tx.instructions.get(commonest_digest[prompt_hash])
    impersonal = count > 1 or (given is not None and given.matches(instructions))
    if impersonal and 2 * count > sessions_by_prompt.total():
        return instructions
    return None


def default_from_runbook(migration: Migration, cohort: Cohort) -> Instructions | None:
    """Returns the runbook's `from`, if it names a prompt and every session of the target is on it."""
    if cohort.unpinned or len(cohort.changes) != 1:
        return None
    [(digest, (current, _))] = cohort.changes.items()
    if cohort.sessions_on[digest] + cohort.already_there < sum(cohort.sessions_on.values()):
        return None
    old = migration.old_matching(current)
    if old is None or old.prompt is None:
        return None
    return current


def set_first_default(tx: Tx, target: str, instructions: Instructions, actor: Actor) -> Pin:
    """Sets the target's default if it has none, and returns the default, new or existing."""
    return tx.pins.default(target) or _set_default(tx, target, instructions, actor)


def adopt_default(
    tx: Tx, target: str, given: Instructions | PartialInstructions, actor: Actor
) -> tuple[Pin, Pin | None]:
    """Sets the default, or corrects one that no run has used. Returns it, and any default that it replaced.

    Partial instructions keep the other parts of the default that they correct.
    """
    default = tx.pins.default(target)
    if isinstance(given, PartialInstructions):
        given = given.applied_to(default_instructions(tx, target) or Instructions(""))
    if default is None:
        return _set_default(tx, target, given, actor), None
    if given.digest == default.digest:
        return default, None
    with_ramp = next((ramp.run_id for ramp in tx.ramps.not_rolled_back(target)), None)
    if run_id := default.run_id or tx.runs.run_using_default(target, default.digest) or with_ramp:
        raise InputError(
            f"Target `{target}` already has another default, {default.digest[:6]}, and run {run_id} has used it.",
            hint="Change it with a runbook that ends in `switch_default`, so that the change can be rolled back.",
        )
    return _set_default(tx, target, given, actor), default


def _set_default(tx: Tx, target: str, instructions: Instructions, actor: Actor) -> Pin:
    digest = tx.instructions.add(instructions)
    tx.pins.set_default(target, digest, None)
    seal_default(tx, target, digest)
    tx.events.add(tx.now, "adopted", actor, f"{target}: {digest[:6]}", None)
    return Pin(digest)


def pin_to_default(tx: Tx, target: str, session_ids: list[str], at: float) -> int:
    """Pins those of the sessions that have no pin to the default, if there is one. Returns how many."""
    default = tx.pins.default(target)
    if default is None:
        return 0
    pinned = tx.pins.many(target, session_ids)
    unpinned = [session_id for session_id in session_ids if session_id not in pinned]
    tx.pins.add(at, target, unpinned, default)
    return len(unpinned)
