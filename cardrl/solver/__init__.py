"""The exact solver: the whole tree of a small game, and its sequence form."""
