"""Contains one module for each screen and dialog. A screen reads data, gives rows to its widgets and handles keys."""
