"""Takes a session's snapshot, and decides whether it is good enough for the session to move."""
