"""Executors carry out a run's jobs, in the driver's own process or on Temporal workers."""
