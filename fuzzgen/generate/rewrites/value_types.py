"""Works out the types of a function's names, as the annotations that pl would take for them."""

import ast
import re
from collections.abc import Callable, Mapping

from fuzzgen.generate.rewrites import flow

INDEX = "pl.Scalar[pl.INDEX]"
INT32 = "pl.Scalar[pl.INT32]"
STATIC_TENSOR = re.compile(r"pl\.Tensor\[\[(?P<sides>\d+(, \d+)*)\], pl\.\w+\]")
_DIRECTED = re.compile(r"pl\.(?:Out|InOut)\[(.*)\]", re.DOTALL)
_COUNTING = ("pl.range", "pl.parallel", "pl.pipeline", "pypto.loop")
_INTEGER_OPERATORS = (ast.Add, ast.Sub, ast.Mult, ast.FloorDiv, ast.Mod, ast.LShift, ast.RShift)


def undirected(annotation: str) -> str:
    found = _DIRECTED.fullmatch(annotation)
    return found[1] if found else annotation


def types_in(function: ast.FunctionDef, hints: Mapping[str, str], code: Callable[[ast.expr], str]) -> dict[str, str]:
    """A name is left out if its type is not known, or if it has several."""
    types = {each.arg: undirected(code(each.annotation)) for each in function.args.args if each.annotation}
    unclear = set()
    for statement in flow.statements(function.body):
        name, found = "", None
        if isinstance(statement, ast.For) and flow.called(statement.iter) in _COUNTING:
            index = statement.target.elts[0] if isinstance(statement.target, ast.Tuple) else statement.target
            name, found = code(index), INDEX
        elif isinstance(statement, ast.AnnAssign):
            name = code(statement.target)
            found = hints.get(name, code(statement.annotation))
        elif assigned := flow.assignment(statement):
            name, value = assigned
            found = hints.get(name) or _type_of(value, types, code)
        if found and types.setdefault(name, found) != found:
            unclear.add(name)
    return {name: found for name, found in types.items() if name not in unclear}


def _type_of(value: ast.expr, types: Mapping[str, str], code: Callable[[ast.expr], str]) -> str | None:
    match flow.called(value), value:
        case _, ast.Name(id=name):
            return types.get(name)
        case "pl.create_tensor", ast.Call(args=[ast.List() as shape], keywords=[ast.keyword(arg="dtype", value=dtype)]):
            return f"pl.Tensor[{code(shape)}, {code(dtype)}]"
        case "pl.read", ast.Call(args=[ast.Name(id=name), *_]) if "pl.INT32" in types.get(name, ""):
            return INT32
    return INDEX if is_runtime_index(value, types) else None


def is_runtime_index(node: ast.AST, types: Mapping[str, str]) -> bool:
    return is_index(node, types) and any(each.id in types for each in flow.mentions([node]))


def is_index(node: ast.AST, types: Mapping[str, str]) -> bool:
    """Says whether it is an integer expression of the type that loop indices have."""
    match node:
        case ast.Constant(value=value):
            return type(value) is int
        case ast.Name(id=name):
            return types.get(name) == INDEX
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            return is_index(operand, types)
        case ast.BinOp(left=left, op=op, right=right):
            return isinstance(op, _INTEGER_OPERATORS) and is_index(left, types) and is_index(right, types)
        case ast.Call(args=[_, ast.Attribute(attr="INDEX")]):
            return flow.called(node) == "pl.cast"
        case ast.Call(args=[left, right]) if flow.called(node).endswith((".min", ".max")):
            return is_index(left, types) and is_index(right, types)
    return False
