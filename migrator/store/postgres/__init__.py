"""The store in PostgreSQL. It keeps nothing on a connection between transactions, so it works through a pooler."""
