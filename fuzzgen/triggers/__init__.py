"""Triggers: conditions on a kernel, by which a known bug is recognised and avoided."""
