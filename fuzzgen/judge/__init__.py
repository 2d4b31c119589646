"""Deciding whether new runs are a regression against old ones, and reporting it."""
