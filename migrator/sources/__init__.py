"""Reads sessions from where they are kept: migrator's own store, an app's database, or a framework's server."""
