"""Compiles a program with the cann wheel, and runs it in the wheel's interpreter."""
