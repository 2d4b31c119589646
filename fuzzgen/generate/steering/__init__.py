"""Keeps the triggers of known bugs out of the cases that are drawn."""
