"""Measurements of speed and strength. Run `python -m benchmarks --help` from a clone."""
