"""The slot network with its parts, and how any network is made and called."""
