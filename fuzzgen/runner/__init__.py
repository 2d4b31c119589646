"""Runs cases on the real compiler, each in a child of its own. pytest and `fuzzgen run` are its two fronts."""
