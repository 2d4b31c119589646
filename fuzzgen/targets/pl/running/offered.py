"""The ops that the installed pl offers."""

import importlib

_ALSO_WRITTEN_AS = {
    "adds": "add",
    "subs": "sub",
    "muls": "mul",
    "divs": "div",
    "maximums": "maximum",
    "minimums": "minimum",
    "create": "create_tile",
    "ci": "arange",
}
_LEVELS = ("tile_ops", "tensor_ops")


def offered_ops() -> dict[str, set[str]]:
    """Returns each with the names of the functions that write it."""
    modules = [importlib.import_module(f"pypto.language.op.{level}") for level in _LEVELS]
    names = (name for module in modules for name in module.__all__ if name.islower())
    return {name: {name, _ALSO_WRITTEN_AS.get(name, name)} for name in names}
