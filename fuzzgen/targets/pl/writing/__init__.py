"""Writes a case as a pl program."""
