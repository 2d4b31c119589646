"""Makes programs that are valid by construction, and writes them as source."""
