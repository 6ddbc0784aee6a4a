"""The SQL of the store, with a module for each group of tables."""
