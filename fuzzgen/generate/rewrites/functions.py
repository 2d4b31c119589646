"""Rewrites that move code into a function of its own, or change a function's parameters."""

import ast
import re
from random import Random
from textwrap import indent

from fuzzgen.generate.rewrites import flow, names, scalars
from fuzzgen.generate.rewrites.sites import STEP, Function, Site, Source
from fuzzgen.generate.rewrites.value_types import INDEX

_LONGEST_REGION = 6
# These must stand first or in one function. A task's id is known only in the scope that submits it.
_BOUND_TO_ITS_FUNCTION = re.compile(
    r"pl\.(func_attr|dump_tag|system\.|(tile\.)?t(push|pop|free)|reserve_buffer|import_peer|ai[cv]_|prefetch|array\.)"
    r"|pl\.(\w*submit|scope|manual_scope|split_aiv)\(|TASK_ID|deps=| as \w+:"
)


def helper(site: Site, random: Random) -> Source | None:
    """Moves some statements into an inline function. They may call another, or stand in one."""
    return _outlined(site, random.randint(1, _LONGEST_REGION), site.source.fresh_name("helper", random))


def assigning_helper(site: Site, random: Random) -> Source | None:
    """Moves some statements or an index expression into an inline function, which assigns to a parameter."""
    return _assigning(site, random, is_spare=True)


def shadowing_helper(site: Site, random: Random) -> Source | None:
    """It does the same with a parameter whose argument the caller still needs, or may not assign to."""
    return _assigning(site, random, is_spare=False)


def _assigning(site: Site, random: Random, is_spare: bool) -> Source | None:
    length = random.randint(1, _LONGEST_REGION)
    if not is_spare and random.random() < 0.7 and (named := scalars.named_scalar(site, random)):
        line, length = site.statement.lineno, 1
        site = next(each for each in named.sites if each.statement.lineno == line)
    value, _ = flow.assignment(site.statement) or ("", None)
    types = site.function.types
    operands = {each for each in flow.reads(site.statement) if value in types and types.get(each) == types[value]}
    if operands:
        operands = operands & names.spare_names(site) if is_spare else operands - names.spare_names(site)
    name = site.source.fresh_name("helper", random)
    if not operands or (outlined := _outlined(site, length, name)) is None:
        return None
    first = next(made for made in outlined.functions if made.node.name == name).sites[0]
    choices = sorted(operands.intersection(names.free_names(first)))
    return names.with_name(first, random.choice(choices)) if choices else None


def _outlined(site: Site, longest: int, name: str) -> Source | None:
    function, source = site.function, site.source
    if site.is_launched or not (function.is_method or ".jit" in function.decorators or not function.decorators):
        return None
    if source.forms.inline_decorators is None and function.decorators:
        # Python runs the helper, and only the compiler's parser can run a loop or a branch of a decorated function.
        return None
    for length in range(min(longest, len(site.block) - site.index), 0, -1):
        run = site.block[site.index : site.index + length]
        if not all(map(_can_move, run)) or _BOUND_TO_ITS_FUNCTION.search(source.lines(run)):
            continue
        read, defined = flow.inputs_and_definitions(run)
        outputs = sorted(flow.binds(*run) & site.read_after(length))
        inputs = sorted((read & function.locals) | (set(outputs) - defined))
        if definition := _definition(function, name, inputs, outputs, source.lines(run)):
            call = f"{'self.' * function.is_method}{name}({', '.join(inputs)})\n"
            line = f"{', '.join(outputs)} = {call}" if outputs else call
            edits = source.before(function.node, definition), source.replacing_lines(run, line)
            return source.edited(*edits, lineage=source.lineage.with_aliases(outputs if function.decorators else ()))
    return None


def _can_move(statement: ast.stmt) -> bool:
    is_condition = flow.called(getattr(statement, "value", None)) == "pl.cond"
    is_empty = isinstance(statement, ast.Pass) or isinstance(getattr(statement, "value", None), ast.Constant)
    return not (flow.leaves(statement) or flow.is_yield(statement) or is_condition or is_empty)


def _definition(function: Function, name: str, inputs: list[str], outputs: list[str], body: str) -> str | None:
    """Returns None if it needs a type that is not known."""
    body = indent(body + (f"return {', '.join(outputs)}\n" if outputs else ""), STEP)
    decorators, types = function.source.forms.inline_decorators, function.types
    if decorators is None:
        return f"def {name}({', '.join(inputs)}):\n{body}\n\n"
    # A type that names a local, such as a valid shape, would mean nothing in the signature.
    if any(each not in types or function.locals & set(re.findall(r"\w+", types[each])) for each in inputs + outputs):
        return None
    of_method, of_jit = decorators
    parameters = [f"{each}: {types[each]}" for each in inputs]
    if not function.is_method:
        # `@pl.jit` works out the types of parameters itself, and only for scalars and for tensors in memory.
        if any(each in function.source.lineage.types or types[each].startswith("pl.Tile") for each in inputs):
            return None
        return f"{of_jit}\ndef {name}({', '.join(parameters)}):\n{body}\n\n"
    results = ", ".join(types[each] for each in outputs)
    returns = f" -> tuple[{results}]" if len(outputs) > 1 else f" -> {results}" * len(outputs)
    return f"{of_method}\ndef {name}({', '.join(['self', *parameters])}){returns}:\n{body}\n"


def constant_argument(site: Site, random: Random) -> Source | None:
    """Makes a constant offset a scalar parameter, which each caller passes."""
    function, source = site.function, site.source
    constants = [each for each in scalars.offsets(site) if isinstance(each, ast.Constant)]
    if not (constants and function.calls and function.parameters) or function.node.args.defaults:
        return None
    if len(re.findall(rf"\b{function.node.name}\b", source.text)) > len(function.calls) + 1:
        return None
    if function.decorators and source.forms.inline_decorators is None:
        return None
    # The two halves of a group get the same arguments.
    if re.search(r"FunctionType\.AI[CV]", function.decorators) or not all(call.args for call in function.calls):
        return None
    constant, name = random.choice(constants), source.fresh_name("start", random)
    annotation = f": {INDEX}" if function.decorators else ""
    return source.edited(
        source.replacing(constant, name),
        source.appending(function.node.args.args[-1], f", {name}{annotation}"),
        *(source.appending(call.args[-1], f", {source.code(constant)}") for call in function.calls),
    )
