"""Runs the scripts and tests that people wrote for `pl`, checks what they launch, and captures those programs."""
