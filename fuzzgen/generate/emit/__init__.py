"""Turns cases into test modules, and reads them back."""
