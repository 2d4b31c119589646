"""Tells the emulator, from a program's IR, what the emitted code does not say."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from pypto import ir

from fuzzgen.emulator.arguments import Parameter, Signature, element_type
from fuzzgen.emulator.numeric import FP4_PAIR
from fuzzgen.emulator.program import orchestration_files
from fuzzgen.emulator.words import Words
from fuzzgen.targets.pl.dialect import api
from fuzzgen.targets.pl.running.failures import ENTRY


def signature_of(program: Any, folder: Path, backend: str) -> Signature:
    """`program` is as the front end left it, and `folder` is what it was compiled to."""
    functions = {function.name: function for function in program.functions.values()}
    names = (*(file.stem for file in orchestration_files(folder)), ENTRY, *reversed(functions))
    entry = next(functions[name] for name in names if name in functions)
    return Signature(list(map(_parameter, entry.params, entry.param_directions)), backend)


def _parameter(variable: Any, direction: Any) -> Parameter:
    dtype = element_type(str(variable.type.dtype))
    shape = (
        [getattr(extent, "value", -1) for extent in variable.type.shape] if hasattr(variable.type, "shape") else None
    )
    if shape and dtype == FP4_PAIR:
        # The IR counts numbers, and an argument has two in each element. A dynamic extent stays negative.
        shape[-1] //= 2
    return Parameter(variable.name_hint, direction.name, dtype, shape)


def words_of(program: Any) -> Words:
    def is_from_the_program(name: str) -> bool:
        return re.search(rf"\b{name}\b", str(ir.python_print(program, format=False))) is not None

    return replace(api.emitted_words(), is_from_the_program=is_from_the_program)
