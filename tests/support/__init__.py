"""Real parts for tests to run against: a model server on loopback, and the installed command."""
