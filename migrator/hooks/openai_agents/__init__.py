"""Provides the hook for the OpenAI Agents SDK."""

from migrator.hooks.openai_agents.pinned_runner import PinnedRunner, tool_definitions

__all__ = ["PinnedRunner", "tool_definitions"]
