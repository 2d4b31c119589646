"""Findings: what is known of one failure, as data, as a folder and as an issue."""
