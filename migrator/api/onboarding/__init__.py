"""What `migrator init` does: it looks at an app's files, and writes what a first migration needs."""
