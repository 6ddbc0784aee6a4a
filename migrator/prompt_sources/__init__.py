"""Reads prompts from git, Langfuse and MLflow, and moves their labels."""
