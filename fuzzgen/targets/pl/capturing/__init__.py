"""Puts the emulator in the place of the assembler and the device, so that PyPTO's own Python code runs unchanged."""
