"""Shrinks a program while it stays interesting: one engine, with passes for cases and passes for source."""
