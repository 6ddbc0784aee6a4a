"""Reads what operators write: runbooks, instructions and migrator.toml."""
