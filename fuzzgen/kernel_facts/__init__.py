"""Reads facts off a finished kernel. Features are recognised from them, and so are the triggers of known bugs."""
