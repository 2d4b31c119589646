"""Works with a board and its files, and needs no compiler: it times models and compares dumps."""
