"""The two ways to write what a Kaboo seat knows as a vector."""
