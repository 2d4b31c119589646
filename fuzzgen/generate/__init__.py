"""Draws cases that are valid by construction: each statement is checked and evaluated as it is added."""
