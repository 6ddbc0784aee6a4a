"""The demo is a made-up shop's support agent to try migrator on, with live traffic and a simulated model."""

from migrator.demo.environment import DemoEnvironment, demo_environment

__all__ = ["DemoEnvironment", "demo_environment"]
