"""Notices a source that has none of the sessions that the hook serves. Those never join a cohort, so nothing else would."""

from migrator.rollout.context import RunContext
from migrator.rollout.hook_activity import SERVED_SAMPLE


async def notes_on_absent_sessions(context: RunContext, target: str) -> list[str]:
    """Returns a note if the source has none of the sessions that the hook served last. An app may delete a few."""
    served = await context.store.read(lambda tx: tx.hook_turns.latest_sessions(target, SERVED_SAMPLE))
    if not served or any((await context.source.read_many(served)).values()):
        return []
    return [
        f"The source has none of the sessions that the hook served last, such as {served[0]!r}, so they will not move."
        " Check that the target's `url`, and any `app` or `graph`, say where the app keeps its history."
    ]
