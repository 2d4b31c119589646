"""Prints a compiled program as a module that the runner takes."""

import re

import libcst as cst
from pypto import ir

from fuzzgen.run.reference import Reference
from fuzzgen.run.scripts.captured import Captured
from fuzzgen.run.scripts.request import PLANNER, Settings
from fuzzgen.targets.pl.capturing.device import Compilation, Launch
from fuzzgen.targets.pl.running.failures import ENTRY
from fuzzgen.targets.pl.writing.options import OPTIONS
from fuzzgen.targets.tensors import copied, tensors_of

_MOST_BYTES = 512 << 20
# PyPTO's printer gives these operands by position, where its parser takes `dim`.
_KEYWORD_OPERANDS = {"pl.tensor.gather": {1: "index"}, "pl.tensor.scatter": {1: "index", 2: "src"}}


class _NameOperands(cst.CSTTransformer):
    def leave_Call(self, original_node: cst.Call, updated_node: cst.Call) -> cst.Call:
        arguments = list(updated_node.args)
        for position, name in _KEYWORD_OPERANDS.get(cst.Module([]).code_for_node(updated_node.func), {}).items():
            if position < len(arguments) and arguments[position].keyword is None:
                arguments[position] = arguments[position].with_changes(keyword=cst.Name(name))
        return updated_node.with_changes(args=arguments)


def captured_from(launch: Launch, reference: Reference | None = None) -> Captured | None:
    """Returns None if the runner could not run it again. A launch that is one of several entries is such a case."""
    if launch.compilation is None or launch.before is None or launch.host or launch.folder.parent.name == "next_levels":
        return None
    if sum(tensor.nbytes for tensor in tensors_of(launch.before).values()) > _MOST_BYTES:
        return None
    source = module_text(launch.compilation, launch.entry, launch.writable)
    return Captured(launch.entry, source, copied(launch.before), reference)


def settings_of(compilation: Compilation) -> Settings:
    options = compilation.options
    return {PLANNER: getattr(options[PLANNER], "name", "PYPTO"), **{name: bool(options.get(name)) for name in OPTIONS}}


def module_text(compilation: Compilation, entry: str, writable: set[str]) -> str:
    text = ir.python_print(compilation.program, format=False)
    text = re.sub(r"^class \w+:", "class Program:", text, count=1, flags=re.MULTILINE)
    if entry != ENTRY:
        text = re.sub(rf"(\bdef |\bself\.){ENTRY}\b", rf"\g<1>{ENTRY}_", text).replace(f"def {entry}(", f"def {ENTRY}(")
    if any(f"{name}(" in text for name in _KEYWORD_OPERANDS):
        text = cst.parse_module(text).visit(_NameOperands()).code
    options = settings_of(compilation)
    settings = {
        "BACKEND": compilation.backend,
        "PLANNER": options[PLANNER],
        "OPTIONS": tuple(name for name in OPTIONS if options.get(name)),
        "WRITABLE": tuple(sorted(writable)),
    }
    return f"{text.strip()}\n\n\n" + "".join(f"{name} = {value!r}\n" for name, value in settings.items())
