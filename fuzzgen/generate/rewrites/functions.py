"""Rewrites that move code into a function of its own, or change a function's parameters."""

import ast
import re
from collections.abc import Mapping, Sequence
from itertools import chain
from random import Random
from textwrap import indent

from fuzzgen.generate.rewrites import flow, names, scalars
from fuzzgen.generate.rewrites.sites import STEP, Edit, Function, Site, Source
from fuzzgen.generate.rewrites.value_types import INDEX, STATIC_TENSOR

_LONGEST_REGION = 6
_IN_CORE = ("@pl.function(type=pl.FunctionType.InCore)", "@pl.jit.incore")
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
        site, length = named.site_at(site.statement.lineno), 1
    value, _ = flow.assignment(site.statement) or ("", None)
    types = site.function.types
    operands = {each for each in flow.reads(site.statement) if value in types and types.get(each) == types[value]}
    if operands:
        spare = names.spare_names(site) - site.function.callers_names
        operands = operands & spare if is_spare else operands - spare
    name = site.source.fresh_name("helper", random)
    if not operands or (outlined := _outlined(site, length, name)) is None:
        return None
    first = next(made for made in outlined.functions if made.node.name == name).sites[0]
    choices = sorted(operands.intersection(names.free_names(first)))
    return names.with_name(first, random.choice(choices)) if choices else None


def _outlined(site: Site, longest: int, name: str) -> Source | None:
    function, source = site.function, site.source
    if site.is_launched or function.is_host or not (function.is_method or function.is_jit or not function.decorators):
        return None
    if source.forms.inline_decorators is None and function.decorators:
        # Python runs the helper, and only the compiler's parser can run a loop or a branch of a decorated function.
        return None
    for length in range(min(longest, len(site.block) - site.index), 0, -1):
        run = site.block[site.index : site.index + length]
        if not all(map(_can_move, run)) or _BOUND_TO_ITS_FUNCTION.search(source.lines(run)):
            continue
        inputs, outputs = _interface(site, run)
        if definition := _inline_definition(function, name, inputs, outputs, source.lines(run)):
            edits = source.before(function.node, definition), _calling(site, run, name, inputs, outputs)
            return source.edited(*edits, lineage=source.lineage.with_aliases(outputs if function.decorators else ()))
    return None


def in_core_function(site: Site, random: Random) -> Source | None:
    """Moves the body of a plain `pl.at` scope into an in-core function."""
    function, source, scope = site.function, site.source, site.statement
    if site.header != "pl.at(level=pl.Level.CORE_GROUP)" or not isinstance(scope, ast.With) or not function.decorators:
        return None
    inputs, outputs = _interface(site, [scope])
    types = _types_of(function, inputs + outputs)
    if not types or not outputs or scope.items[0].optional_vars or not source.starts_its_line(scope.body[0]):
        return None
    written = flow.binds(scope).intersection(inputs)
    if set(outputs) != written or not all(types[each].startswith("pl.Tensor") for each in written):
        return None
    # A bare store writes to a tensor without binding its name.
    if any(isinstance(each, ast.Expr) for each in flow.statements(scope.body)):
        return None
    parameters = {each: f"pl.InOut[{types[each]}]" if each in written else types[each] for each in inputs}
    name = source.fresh_name("helper", random)
    definition = _definition(function, _IN_CORE, name, parameters, outputs, source.lines(scope.body))
    return source.edited(source.before(function.node, definition), _calling(site, [scope], name, inputs, outputs))


def _interface(site: Site, run: Sequence[ast.stmt]) -> tuple[list[str], list[str]]:
    """Returns the names that the statements from the site on need, and those that they must give back."""
    read, defined = flow.inputs_and_definitions(run)
    outputs = sorted(flow.binds(*run) & site.read_after(len(run)))
    return sorted((read & site.function.locals) | (set(outputs) - defined)), outputs


def _calling(site: Site, run: Sequence[ast.stmt], name: str, inputs: list[str], outputs: list[str]) -> Edit:
    call = f"{'self.' * site.function.is_method}{name}({', '.join(inputs)})\n"
    return site.source.replacing_lines(run, f"{', '.join(outputs)} = {call}" if outputs else call)


def _can_move(statement: ast.stmt) -> bool:
    is_condition = flow.called(getattr(statement, "value", None)) == "pl.cond"
    is_empty = isinstance(statement, ast.Pass) or isinstance(getattr(statement, "value", None), ast.Constant)
    return not (flow.leaves(statement) or flow.is_yield(statement) or is_condition or is_empty)


def _inline_definition(function: Function, name: str, inputs: list[str], outputs: list[str], body: str) -> str | None:
    """Returns None if it needs a type that is not known."""
    decorators = function.source.forms.inline_decorators
    if decorators is None:
        return f"def {name}({', '.join(inputs)}):\n{_returning(body, outputs)}\n\n"
    if (types := _types_of(function, inputs + outputs)) is None:
        return None
    # `@pl.jit` works out the types of parameters itself, and only for scalars and for the caller's tensors.
    on_chip = (each in function.source.lineage.types or types[each].startswith("pl.Tile") for each in inputs)
    new_tensors = (types[each].startswith("pl.Tensor") for each in outputs if each not in inputs)
    if function.is_jit and any(chain(on_chip, new_tensors)):
        return None
    return _definition(function, decorators, name, {each: types[each] for each in inputs}, outputs, body)


def _types_of(function: Function, names: list[str]) -> dict[str, str] | None:
    """A type that names a local, such as a valid shape, would mean nothing in a signature."""
    types = {each: function.types.get(each, "") for each in names}
    is_known = all(each and not function.locals & set(re.findall(r"\w+", each)) for each in types.values())
    return types if is_known else None


def _definition(
    caller: Function, decorators: tuple[str, str], name: str, types: Mapping[str, str], outputs: list[str], body: str
) -> str:
    """`types` has those of the parameters."""
    (of_method, of_jit), body = decorators, _returning(body, outputs)
    parameters = [f"{each}: {annotation}" for each, annotation in types.items()]
    if not caller.is_method:
        return f"{of_jit}\ndef {name}({', '.join(parameters)}):\n{body}\n\n"
    results = ", ".join(caller.types[each] for each in outputs)
    returns = f" -> tuple[{results}]" if len(outputs) > 1 else f" -> {results}" * len(outputs)
    return f"{of_method}\ndef {name}({', '.join(['self', *parameters])}){returns}:\n{body}\n"


def _returning(body: str, outputs: list[str]) -> str:
    return indent(body + (f"return {', '.join(outputs)}\n" if outputs else ""), STEP)


def returned_call(site: Site, random: Random) -> Source | None:
    """Writes the call that a function ends with in its `return`."""
    source = site.source
    match site.block[site.index :]:
        case [ast.Assign(targets=[names], value=ast.Call() as call), ast.Return(value=ast.expr() as value)] as pair:
            if source.code(names) == source.code(value) and not flow.is_yield(site.statement):
                return source.edited(source.replacing_lines(pair, f"return {source.code(call)}\n"))
    return None


def bare_annotations(site: Site, random: Random) -> Source | None:
    """A `@pl.jit` function leaves the shapes and dtypes of its static tensors to the call."""
    function, source = site.function, site.source
    if not function.is_jit or function.is_host:
        return None
    annotations = (each.annotation for each in function.parameters.values() if each.annotation)
    edits = [
        source.replacing(each, bare)
        for each in annotations
        if (bare := STATIC_TENSOR.sub("pl.Tensor", source.code(each))) != source.code(each)
    ]
    return source.edited(*edits) if edits else None


def docstring(site: Site, random: Random) -> Source | None:
    """Gives the function a docstring, or writes a string as a comment before the statement."""
    if site.is_launched or not _can_move(site.statement) or "func_attr" in site.source.words:
        return None
    text = random.choice(('"""One step."""', '"""计算一块。\n\nfor i in pl.range(2): return x\n"""'))
    return site.source.edited(site.source.before(site.statement, f"{text}\n"))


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
