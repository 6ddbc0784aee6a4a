"""Scripted conversations with assertions: their types, their files, and how they are run."""
