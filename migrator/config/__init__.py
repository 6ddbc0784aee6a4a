"""Reads the files that operators write: runbooks, instructions and migrator.toml."""
