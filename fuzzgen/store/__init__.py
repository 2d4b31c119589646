"""Reads and writes files, and brings what an earlier release stored up to date."""
