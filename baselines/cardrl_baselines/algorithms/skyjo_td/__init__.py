"""`td`: TD(lambda) on the afterstates of Skyjo."""
