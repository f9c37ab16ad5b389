"""A game against a person, in the terminal or in a browser."""
