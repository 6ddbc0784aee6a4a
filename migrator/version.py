"""The version of migrator."""

__version__ = "0.1.0"
