"""Says what a search for sessions asks, and when a conversation matches it."""
