"""Implements the store in PostgreSQL.

It keeps no state on a connection between transactions, so it works through a pooler.
"""
