"""A staging fleet to try migrator on: a shop's support desk, live traffic and a simulated model."""

from migrator.demo.environment import Stage, staging

__all__ = ["Stage", "staging"]
