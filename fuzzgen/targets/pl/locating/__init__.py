"""Finds the first pass that goes wrong."""
