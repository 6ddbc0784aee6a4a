"""Provides the hook for Google's Agent Development Kit (ADK)."""

from migrator.hooks.adk.plugin import PinPlugin, tool_definitions

__all__ = ["PinPlugin", "tool_definitions"]
