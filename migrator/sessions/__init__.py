"""Works on sessions outside a run: import, adopt, restore, prune and erase."""
