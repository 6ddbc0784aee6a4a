"""A project whose `default` target is in production, with a staging target beside it."""

CONFIG = "production = true\n[targets.staging]\n[targets.qa]"
COPY = ("copy", "--from", "default", "--target", "staging")
