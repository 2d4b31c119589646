"""Builds a case one statement at a time, checking and evaluating each, and takes back what does not work."""
