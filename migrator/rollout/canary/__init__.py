"""Compares what users got on the change with what a control got, and blocks the run if that shows harm."""
