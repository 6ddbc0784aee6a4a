"""Contains the widgets that screens are made of. None of them reads the store."""
