"""Each command is in a module that is named as the command is typed. `root.py` finds it by that name."""
