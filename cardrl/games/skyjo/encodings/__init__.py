"""The two ways to write what a Skyjo seat knows as a vector."""
