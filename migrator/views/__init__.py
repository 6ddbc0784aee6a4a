"""Plain values for the CLI, the console and the reports to show. Each is read from the store at one moment."""
