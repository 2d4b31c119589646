"""Compiles a program with pl, and runs the result."""
