"""A compiler fuzzer for PyPTO. The public functions are listed in docs/api.md."""

__version__ = "0.3.0"
