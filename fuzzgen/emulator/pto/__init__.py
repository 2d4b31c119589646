"""Turns `.pto` text into kernels: flat lists of steps over numbered slots."""

# Importing each of these defines its forms.
from fuzzgen.emulator.pto import accesses, communication, control, handles, pipes, scalars, sync, views

__all__ = ["accesses", "communication", "control", "handles", "pipes", "scalars", "sync", "views"]
