"""Runs generated modules as a test suite, for both pytest and `fuzzgen run`."""
