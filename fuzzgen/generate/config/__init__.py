"""Configs: what kinds of case to generate, and how many."""
