"""Rewrites a program's source and keeps its meaning."""
