"""The ops that the installed cann offers."""

import importlib
import inspect


def offered_ops() -> dict[str, set[str]]:
    """Each with the names of the functions that write it."""
    functions = inspect.getmembers(importlib.import_module("pypto"), inspect.isfunction)
    return {name: {name} for name, each in functions if each.__module__.startswith("pypto.op") and name[0] != "_"}
