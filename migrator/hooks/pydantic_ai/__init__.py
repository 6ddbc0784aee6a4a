"""Provides the hook for Pydantic AI."""

from migrator.hooks.pydantic_ai.capability import PinCapability, tool_definitions

__all__ = ["PinCapability", "tool_definitions"]
