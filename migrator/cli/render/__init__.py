"""Formats what commands print for people.

A `render_` function yields lines of plain text, and a `describe_` function returns one string.
"""
