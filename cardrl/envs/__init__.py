"""The environments: thin shells around `cardrl.core`, the same for every game."""
