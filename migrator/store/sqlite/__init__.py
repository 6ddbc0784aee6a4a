"""Implements the store in a SQLite file."""
