"""What every layer uses: checks of input, settings, memory, files, progress and users' code."""
