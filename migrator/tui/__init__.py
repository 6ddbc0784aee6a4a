"""The console is a terminal interface for watching and controlling runs.

It only reads the store and sends commands, both through `migrator.api`, so closing it does not end a run.
"""
