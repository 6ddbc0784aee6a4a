"""Provides the hook for Google's Agent Development Kit (ADK)."""

from migrator.hooks.adk.plugin import PinPlugin
from migrator.hooks.adk.tools import tool_definitions

__all__ = ["PinPlugin", "tool_definitions"]
