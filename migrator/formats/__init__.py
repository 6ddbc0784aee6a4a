"""Reads and writes other tools' data formats: JSON files, vendors' messages, traces and recordings."""
