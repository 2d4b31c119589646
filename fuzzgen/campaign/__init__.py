"""Runs many programs in one loop: `fuzz` checks each on one compiler, and `diff` compares two."""
