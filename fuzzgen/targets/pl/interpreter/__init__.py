"""A reference interpreter: runs PyPTO's IR on NumPy arrays to get the expected results.

PyPTO's own `torch_codegen` is not used, because it ignores SPMD blocks, rounding modes and most valid shapes in
silence. This one refuses what it does not know. It shares no code with the emulator, which it checks.
"""
