"""Turns a failing program into a finding, or shows that a known bug is its cause."""
