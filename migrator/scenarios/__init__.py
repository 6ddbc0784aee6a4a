"""Loads and runs scenarios, which are scripted conversations with assertions about the replies."""
