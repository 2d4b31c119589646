"""Writes a case as a cann program."""
