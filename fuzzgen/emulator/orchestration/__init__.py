"""Interprets the orchestration C++: the part of the language and the runtime that the compiler uses."""
