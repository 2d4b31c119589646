"""Finds what a program's source itself does wrong, by watching the interpreter run it.

The emulator says that the emitted code goes wrong. This says whether the source already did, so it shares no code
with the emulator.
"""
