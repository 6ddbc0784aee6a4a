"""Frozen types, Protocols, the state table and errors. No I/O."""
