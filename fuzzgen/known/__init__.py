"""Known bugs and checker limits, as data."""
