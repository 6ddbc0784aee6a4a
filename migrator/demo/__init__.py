"""The demo is a made-up shop's support agent to try migrator on, with live traffic and a simulated model."""

from migrator.demo.environment import DemoEnvironment, staging

__all__ = ["DemoEnvironment", "staging"]
