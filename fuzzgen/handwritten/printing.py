"""Prints a compiled program as a module that the runner takes."""

import re

import libcst as cst
from pypto import ir

from fuzzgen.handwritten.syntax import code
from fuzzgen.targets.pl.failures import ENTRY
from fuzzgen.targets.pl.mock.device import Compilation
from fuzzgen.targets.pl.options import OPTIONS

# PyPTO's printer gives these operands by position, where its parser takes `dim`.
_KEYWORD_OPERANDS = {"pl.tensor.gather": {1: "index"}, "pl.tensor.scatter": {1: "index", 2: "src"}}


class _NameOperands(cst.CSTTransformer):
    def leave_Call(self, original_node: cst.Call, updated_node: cst.Call) -> cst.Call:
        arguments = list(updated_node.args)
        for position, name in _KEYWORD_OPERANDS.get(code(updated_node.func), {}).items():
            if position < len(arguments) and arguments[position].keyword is None:
                arguments[position] = arguments[position].with_changes(keyword=cst.Name(name))
        return updated_node.with_changes(args=arguments)


def module_text(compilation: Compilation, entry: str, writable: set[str]) -> str:
    text = ir.python_print(compilation.program, format=False)
    text = re.sub(r"^class \w+:", "class Program:", text, count=1, flags=re.MULTILINE)
    if entry != ENTRY:
        text = re.sub(rf"(\bdef |\bself\.){ENTRY}\b", rf"\g<1>{ENTRY}_", text).replace(f"def {entry}(", f"def {ENTRY}(")
    if any(f"{name}(" in text for name in _KEYWORD_OPERANDS):
        text = cst.parse_module(text).visit(_NameOperands()).code
    options = compilation.options
    is_a5 = options["platform"].startswith("a5") if options["platform"] else options["backend_type"].name == "Ascend950"
    settings = {
        "BACKEND": "a5" if is_a5 else "a2a3",
        "PLANNER": getattr(options["memory_planner"], "name", "PYPTO"),
        "OPTIONS": tuple(name for name in OPTIONS if options.get(name)),
        "WRITABLE": tuple(sorted(writable)),
    }
    return f"{text.strip()}\n\n\n" + "".join(f"{name} = {value!r}\n" for name, value in settings.items())
