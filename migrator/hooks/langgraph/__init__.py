"""Provides the hook for LangGraph."""

from migrator.hooks.langgraph.middleware import PinMiddleware, tool_definitions

__all__ = ["PinMiddleware", "tool_definitions"]
