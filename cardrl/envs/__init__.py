"""The environments: thin shells around the compiled core, the same for every game."""
