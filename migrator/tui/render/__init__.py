"""Pure functions from what the store holds to rows of styled text."""
