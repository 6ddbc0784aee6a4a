"""Captures and validates snapshots."""
