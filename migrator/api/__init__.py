"""The facade that the CLI, the console and the demo use, and the one place where adapters are wired."""

from migrator.api.migrator import Migrator

__all__ = ["Migrator"]
