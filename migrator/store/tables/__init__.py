"""Contains the store's SQL, with a module for each group of tables. Each is reached as an attribute of `Tx`."""
