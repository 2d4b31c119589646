"""Runs the same cases on two builds of a compiler, and says what the change between them did."""
