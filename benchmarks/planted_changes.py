"""Changes of the kinds that a pull request makes by mistake, planted in a compiler as it is imported.

python benchmarks/planted_changes.py TARGET CHANGE -c CODE

This runs the code as Python would, with that change in the installed compiler. No file of the compiler is touched.
"""

import os
import re
import signal
import sys
import time
from functools import partial
from importlib import import_module
from importlib.machinery import SourceFileLoader

CHANGES = {"pl": {}, "cann": {}}


def change_of(target):
    def register(function):
        CHANGES[target][function.__name__.removeprefix(f"{target}_")] = function
        return function

    return register


def wrap(module, name, wrapper):
    """The wrapper gets the original function first."""
    owner = import_module(module)
    setattr(owner, name, partial(wrapper, getattr(owner, name)))


def edit_emitted_code(edit):
    def generate(original, *arguments, **keywords):
        files = original(*arguments, **keywords)
        return {name: edit(text) if name.endswith((".pto", ".cpp")) else text for name, text in files.items()}

    wrap("pypto.ir.compile", "generate", generate)


def drop_pass(name):
    manager = import_module("pypto.ir.pass_manager").PassManager
    original = manager._get_pass_factories

    def factories(*arguments, **keywords):
        return tuple(each for each in original(*arguments, **keywords) if each().get_name() != name)

    manager._get_pass_factories = staticmethod(factories)


def when_emitted_code_has(words, action):
    def edit(text):
        if words in text:
            action()
        return text

    edit_emitted_code(edit)


def segfault(*_, **__):
    os.kill(os.getpid(), signal.SIGSEGV)


def hang(*_, **__):
    time.sleep(3600)


def refuse(*_, **__):
    raise ValueError("this op is not supported here")


@change_of("pl")
def pl_wrong_op():
    edit_emitted_code(lambda text: text.replace("pto.trowsum ", "pto.trowmax "))


@change_of("pl")
def pl_swapped_operands():
    edit_emitted_code(
        partial(re.sub, r"pto\.tsub ins\((%\w+), (%\w+) : (.*?>), (.*?>)\)", r"pto.tsub ins(\2, \1 : \4, \3)")
    )


@change_of("pl")
def pl_wrong_rounding():
    edit_emitted_code(lambda text: text.replace("round_mode FLOOR", "round_mode TRUNC"))


@change_of("pl")
def pl_dropped_pass():
    drop_pass("NormalizeReturnOrder")


@change_of("pl")
def pl_lost_dependency():
    edit_emitted_code(lambda text: text.replace(".add_inout(", ".add_input("))


@change_of("pl")
def pl_doubled_work():
    edit_emitted_code(partial(re.sub, r"(?m)^ *pto\.tload .*\n", r"\g<0>\g<0>"))


@change_of("pl")
def pl_lost_pipelining():
    drop_pass("LowerPipelineLoops")


@change_of("pl")
def pl_more_memory():
    allocation = r"(%\w+) = pto\.alloc_tile addr = (%\w+)(?=.*loc=vec)"
    gap = r"\1_gap = arith.constant 2048 : i64\n\1_at = arith.addi \2, \1_gap : i64\n"
    edit_emitted_code(partial(re.sub, allocation, gap + r"\1 = pto.alloc_tile addr = \1_at"))


@change_of("pl")
def pl_crash():
    when_emitted_code_has("pto.tconcat ", segfault)


@change_of("pl")
def pl_refusal():
    wrap("pypto.ir.op.tile_ops", "transpose", refuse)


@change_of("pl")
def pl_hang():
    when_emitted_code_has("pto.tsel ", hang)


@change_of("cann")
def cann_wrong_op():
    wrap("pypto", "sum", lambda _, *arguments, **keywords: import_module("pypto").amax(*arguments, **keywords))


@change_of("cann")
def cann_swapped_operands():
    wrap("pypto", "where", lambda where, condition, input, other: where(condition, other, input))


@change_of("cann")
def cann_wrong_rounding():
    wrap("pypto", "floor", lambda _, input: import_module("pypto").trunc(input))


@change_of("cann")
def cann_short_constants():
    def shortened(value):
        return float(f"{value:.2g}") if isinstance(value, float) else value

    wrap("pypto", "mul", lambda mul, input, other: mul(input, shortened(other)))


@change_of("cann")
def cann_dropped_pass():
    skipping = {"pg_skip_partition": True}
    wrap("pypto.frontend", "jit", lambda jit, **options: jit(**options | {"pass_options": skipping}))


@change_of("cann")
def cann_doubled_work():
    def twice(assemble, *arguments, **keywords):
        assemble(*arguments, **keywords)
        assemble(*arguments, **keywords)

    wrap("pypto", "assemble", twice)


@change_of("cann")
def cann_smaller_tiles():
    wrap("pypto", "set_vec_tile_shapes", lambda set_shapes, rows, *rest: set_shapes(max(rows // 2, 1), *rest))


@change_of("cann")
def cann_crash():
    wrap("pypto", "concat", segfault)


@change_of("cann")
def cann_refusal():
    wrap("pypto", "transpose", refuse)


@change_of("cann")
def cann_hang():
    wrap("pypto", "gather", hang)


def plant_on_import(change):
    execute = SourceFileLoader.exec_module

    def execute_and_plant(loader, module):
        execute(loader, module)
        if module.__name__ == "pypto":
            change()

    SourceFileLoader.exec_module = execute_and_plant


if __name__ == "__main__":
    _, target, name, _, code = sys.argv
    del sys.path[0]
    plant_on_import(CHANGES[target][name])
    exec(code, {})
