"""Turns `.pto` text into kernels: flat lists of steps over numbered slots."""
