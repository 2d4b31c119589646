"""Runs generated modules as a test suite. pytest and `fuzzgen run` are its two fronts."""
