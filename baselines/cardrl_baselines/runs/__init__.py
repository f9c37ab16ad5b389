"""What touches files and clocks: configs, run folders, checkpoints, metrics and ranks."""
