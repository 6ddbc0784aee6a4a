"""The part of a summary that takes understanding. An analyst writes it or, with none, code extracts it."""

from typing import Annotated

from pydantic import Field

from migrator.core.snapshots import SAYS_SOMETHING, Priority, Sentiment
from migrator.formats.model_json import Answer


class Overview(Answer):
    primary_intent: str = Field(pattern=SAYS_SOMETHING)
    topics_discussed: list[str]
    unresolved_questions: list[str]


class Promise(Answer):
    action_type: str
    description: str
    priority: Priority
    blocking: bool


class Attitude(Answer):
    explicit_preferences: list[str]
    stated_goals: list[str]
    sentiment: Sentiment
    last_explicit_feedback: str | None


class Meaning(Answer):
    conversation_summary: Overview
    conversation_context: list[Annotated[str, Field(pattern=SAYS_SOMETHING)]] = Field(min_length=1)
    user_intent: str = Field(pattern=SAYS_SOMETHING)
    pending_actions: list[Promise]
    user_state: Attitude
    active_constraints: list[str]
    recovery_notes: str
