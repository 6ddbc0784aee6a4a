"""What the CLI, the console and the reports show. These are plain values, read at one moment."""
