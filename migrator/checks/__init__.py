"""Replays sessions under new instructions and compares the outcome."""
