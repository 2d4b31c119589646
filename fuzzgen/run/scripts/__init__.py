"""Checks, reduces and varies programs that people wrote for the `pl` compiler."""
