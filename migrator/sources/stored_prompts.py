"""Tells an app's stored copy of its prompt from a system message that is part of the conversation."""

from dataclasses import replace

from migrator.core.compactions import Compaction
from migrator.core.history import History
from migrator.core.sessions import Transcript
from migrator.core.templates import starts_with_template
from migrator.store import Tx


def without_stored_prompt(tx: Tx, target: str, transcript: Transcript) -> Transcript:
    """Move a leading copy of one of the target's prompts to the record, so that it does not follow into a replay.

    Any other system message is context, such as a summary of older turns, and stays.
    """
    messages = transcript.history.messages
    if not messages or messages[0].role != "system":
        return transcript
    text = messages[0].text
    agents = (
        agent for known in tx.instructions.known_to(target) for agent in (known, *known.agents.values())
    )
    if not any(starts_with_template(agent.prompt, text) for agent in agents):
        return transcript
    return replace(
        transcript,
        history=History.of(messages[1:]),
        record={**transcript.record, "stored_prompt": text},
        compactions=tuple(map(_one_earlier, transcript.compactions)),
    )


def _one_earlier(compaction: Compaction) -> Compaction:
    return replace(
        compaction,
        start=max(0, compaction.start - 1),
        end=max(0, compaction.end - 1),
        position=max(0, compaction.position - 1),
    )
