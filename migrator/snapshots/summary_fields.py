"""Defines the part of a summary that takes understanding, which an analyst writes or code extracts.

These classes' names and docstrings go into the JSON Schema in the analyst's prompt, so they have comments instead.
"""

from typing import Annotated

from pydantic import Field

from migrator.core.snapshots import NOT_BLANK, Priority, Sentiment
from migrator.formats.model_json import ModelAnswer


# Says what the conversation as a whole is about.
class Overview(ModelAnswer):
    primary_intent: str = Field(pattern=NOT_BLANK)
    topics_discussed: list[str]
    unresolved_questions: list[str]


# Describes something that the agent has yet to do.
class Promise(ModelAnswer):
    action_type: str
    description: str
    priority: Priority
    blocking: bool


# Says what the user wants, and how they feel about the conversation.
class Attitude(ModelAnswer):
    explicit_preferences: list[str]
    stated_goals: list[str]
    sentiment: Sentiment
    last_explicit_feedback: str | None


# This is the analyst's whole answer. `conversation_context` has a line for each turn.
class Meaning(ModelAnswer):
    conversation_summary: Overview
    conversation_context: list[Annotated[str, Field(pattern=NOT_BLANK)]] = Field(min_length=1)
    user_intent: str = Field(pattern=NOT_BLANK)
    pending_actions: list[Promise]
    user_state: Attitude
    active_constraints: list[str]
    recovery_notes: str
