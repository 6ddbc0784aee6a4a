"""Each vendor's message codec, once, and the readers of trace files."""
