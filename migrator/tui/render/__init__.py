"""Contains pure functions that turn data from the store into rows of styled text."""
