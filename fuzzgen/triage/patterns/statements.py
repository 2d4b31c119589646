"""The keys for a statement, for a tensor that it uses, and for an index expression."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, get_args

from fuzzgen.ir.case import Role, Tensor
from fuzzgen.ir.communication import Collective, CollectiveKind, TransferKind
from fuzzgen.ir.index import RELATIONS, Arith, Condition, Operator, subexpressions, variables
from fuzzgen.ir.nodes import (
    Apply,
    Call,
    If,
    Jump,
    JumpKind,
    Lanes,
    Loop,
    LoopKind,
    Retile,
    Statement,
    Store,
    View,
    ViewKind,
)
from fuzzgen.ir.types import DType, Tasks
from fuzzgen.kernel_facts.facts import STATEMENT_KINDS, Facts, Placed, kinds_of
from fuzzgen.kernel_facts.keys import Key
from fuzzgen.ops import OPS

_OWN_KINDS = (LoopKind, JumpKind, ViewKind, TransferKind, CollectiveKind)
_ALL_KINDS = (*STATEMENT_KINDS.values(), *(word for kinds in _OWN_KINDS for word in get_args(kinds)), "manual_scope")


class Passed(NamedTuple):
    """A tensor under the name that one statement or one kernel has for it."""

    name: str
    parameter: Tensor | None
    call: Placed[Call] | None = None


def _of(kind: type, meaning: str, get: Callable[[Any], object], holds: Any) -> Key:
    """Makes a key that only one kind of statement has."""
    return Key(meaning, lambda placed, _: get(placed.statement) if isinstance(placed.statement, kind) else None, holds)


def _constant(value: object) -> int | None:
    return value if isinstance(value, int) else None


def _tiles(names: Callable[[Statement], Any], meaning: str) -> Key:
    def get(placed: Placed[Statement], facts: Facts) -> list[object]:
        return [facts.values[name] for name in names(placed.statement) if name in facts.values]

    return Key(meaning, get, "tile", many=True)


def _arm(placed: Placed[Statement], _: Facts) -> int | None:
    parent = placed.around[-1] if placed.around else None
    return int(placed.block is not parent.then) if isinstance(parent, If) else None


def _tensors(placed: Placed[Any], facts: Facts) -> Iterator[Passed]:
    node = placed.statement
    if isinstance(node, Call):
        parameters = facts.case.kernel(node.kernel).tensors
        yield from (Passed(name, each, placed) for name, each in zip(node.tensors, parameters, strict=True))
    elif isinstance(node, View):
        yield Passed(node.tensor, None)
    else:
        yield from (Passed(name, facts.parameters.get(name)) for name in (*node.sources, *node.destinations))


def _is_strided(placed: Placed[Statement], facts: Facts) -> bool:
    view = placed.statement
    return isinstance(view, View) and view.kind != "reshape" and view.shape[1:] != facts.shape_of(view.tensor)[1:]


def _signal_axes(placed: Placed[Statement], facts: Facts) -> int | None:
    signal = placed.statement.signal if isinstance(placed.statement, Collective) else None
    return next((len(each.shape) for each in facts.case.tensors if each.name == signal), None)


def _changes_carries(placed: Placed[Statement], _: Facts) -> bool:
    jump, loop = placed.statement, placed.around[-1] if placed.around else None
    return isinstance(jump, Jump) and isinstance(loop, Loop) and jump.values != tuple(c.name for c in loop.carries)


def _indices(placed: Placed[Statement], _: Facts) -> Iterator[object]:
    return (part for expression in placed.statement.expressions for part in subexpressions(expression))


STATEMENT = {
    "kind": Key(
        "Such as `store`, `if` or `loop`. A loop is also `range`, `while` and so on.",
        lambda placed, _: kinds_of(placed.statement),
        _ALL_KINDS,
        True,
    ),
    "op": _of(Apply, "Its op", lambda node: node.op, OPS),
    "constant": _of(
        Apply, "Its op's float constant", lambda node: node.scalar if isinstance(node.scalar, float) else None, float
    ),
    "scalar": _of(Apply, "Its op's scalar operand", lambda node: node.scalar, "index"),
    "index": Key("Each offset, bound, condition or scalar in it, and each part of one", _indices, "index", many=True),
    "operand": _tiles(lambda node: node.operands, "Each tile that it reads, not counting its blocks"),
    "result": _tiles(lambda node: node.results, "Each tile that it gives"),
    "local": _tiles(lambda node: node.locals, "Each tile that it gives its blocks: a loop's carry, a region's shard"),
    "links": Key(
        "How many values of any type it carries, merges, shards or rejoins",
        lambda placed, _: len(placed.statement.links),
        int,
    ),
    "gives_task": Key(
        "One of its results is a task or a list of tasks",
        lambda placed, facts: any(isinstance(facts.types[name], Tasks) for name in placed.statement.results),
        bool,
    ),
    "tensor": Key("Each tensor that it reads, writes, passes or views", _tensors, "tensor", many=True),
    "inside": Key(
        "Each statement around it", lambda placed, facts: map(facts.placed, placed.around), "statement", many=True
    ),
    "parent": Key(
        "The innermost of those",
        lambda placed, facts: facts.placed(placed.around[-1]) if placed.around else None,
        "statement",
    ),
    "depth": Key("How many statements are around it", lambda placed, _: len(placed.around), int),
    "arm": Key("In which arm of its parent it stands: 0 or 1", _arm, int),
    "contains": Key(
        "Each statement in its blocks, at any depth",
        lambda placed, facts: map(facts.placed, placed.statement.inside),
        "statement",
        many=True,
    ),
    "sibling": Key(
        "Each statement of its own block", lambda placed, facts: map(facts.placed, placed.block), "statement", many=True
    ),
    "empty_arm": _of(If, "An arm of this branch is empty", lambda node: not (node.then and node.orelse), bool),
    "has_else": _of(If, "The second arm is not empty", lambda node: bool(node.orelse), bool),
    "iterations": _of(Loop, "A loop's number of iterations, if that is a constant", lambda node: node.iterations, int),
    "start": _of(Loop, "A loop's start, if that is a constant", lambda node: _constant(node.start), int),
    "stop": _of(Loop, "A loop's stop, if that is a constant", lambda node: _constant(node.stop), int),
    "step": _of(Loop, "A loop's step", lambda node: node.step, int),
    "stages": _of(Loop, "A pipeline's stages", lambda node: node.stages, int),
    "rounds": _of(
        Loop,
        "How often a pipeline fills all its stages, if that is a constant",
        lambda node: node.iterations and node.iterations // node.stages,
        int,
    ),
    "changes_carries": Key("This jump gives the carries new values", _changes_carries, bool),
    "read_back": _of(Store, "The kernel then loads what it stored", lambda node: node.read_back is not None, bool),
    "width": _of(Retile, "The tile width that it sets on `cann`", lambda node: node.columns, int),
    "split": _of(Lanes, "The axis along which a region is split", lambda node: node.axis, int),
    "strided": Key("The rows of this view do not lie next to each other", _is_strided, bool),
    "submitted": _of(Call, "The call names a task or waits for one", lambda node: node.is_submitted, bool),
    "in_cluster": _of(Call, "The call stands in `pl.cluster`", lambda node: node.launch.in_cluster, bool),
    "blocks": _of(Call, "The call's block count", lambda node: node.block_count, "index"),
    "peer": Key("The other rank that it reaches", lambda placed, _: getattr(placed.statement, "peer", None), "index"),
    "ring": _of(Collective, "The allreduce goes round a ring", lambda node: node.ring, bool),
    "has_signal": _of(Collective, "The collective is given a signal", lambda node: node.signal is not None, bool),
    "signal_axes": Key("How many axes the signal of this collective has", _signal_axes, int),
    "argument": Key(
        "Each scalar that a call passes", lambda placed, _: getattr(placed.statement, "scalars", ()), "index", many=True
    ),
}


def _view_of(tensor: Passed, facts: Facts) -> Placed[View] | None:
    return next((each for each in facts.entry.placed(View) if each.statement.name == tensor.name), None)


def _accesses(tensor: Passed, facts: Facts) -> Iterator[Placed[Statement]]:
    name = tensor.parameter.name if tensor.parameter else None
    return (each for each in facts.body.all if name in (*each.statement.sources, *each.statement.destinations))


def _of_parameter(meaning: str, get: Callable[[Tensor], object], holds: Any) -> Key:
    return Key(meaning, lambda tensor, _: tensor.parameter and get(tensor.parameter), holds)


TENSOR = {
    "role": Key(
        "What it is in the orchestration function",
        lambda tensor, facts: next((each.role.value for each in facts.case.tensors if each.name == tensor.name), None),
        [each.value for each in Role],
    ),
    "position": Key(
        "Its position among the tensors of the orchestration function",
        lambda tensor, facts: next(
            (at for at, each in enumerate(facts.case.tensors) if each.name == tensor.name), None
        ),
        int,
    ),
    "name": Key("Its name here, to compare with another", lambda tensor, _: tensor.name, str),
    "parameter": _of_parameter("Its name in the kernel", lambda parameter: parameter.name, str),
    "written": _of_parameter("The kernel writes it", lambda parameter: parameter.role.is_result, bool),
    "shape": _of_parameter("Its shape, to compare with another", lambda parameter: parameter.shape, tuple),
    "dtype": _of_parameter("Its element type", lambda each: each.dtype.value, [each.value for each in DType]),
    "axes": _of_parameter("How many axes it has", lambda parameter: len(parameter.shape), int),
    "dynamic": _of_parameter("The compiler is not told some extent", lambda parameter: not parameter.is_static, bool),
    "window": _of_parameter("The other ranks can reach it", lambda parameter: parameter.is_window, bool),
    "untracked": Key(
        "The call derives no dependency from it",
        lambda tensor, _: bool(tensor.call and tensor.name in tensor.call.statement.untracked),
        bool,
    ),
    "view": Key("The view of the orchestration function that it is", _view_of, "statement"),
    "access": Key("Each statement of the kernel that reads or writes it", _accesses, "statement", many=True),
}


def _origins(index: Any, facts: Facts) -> set[str]:
    names = set(variables(index))
    groups = {
        "kernel_parameter": [each.name for each in facts.kernel.scalars],
        "program_argument": [each.name for each in facts.case.arguments],
    }
    return {word for word, group in groups.items() if not names.isdisjoint(group)}


INDEX = {
    "operator": Key(
        "Its outermost operator",
        lambda index, _: index.op if isinstance(index, Arith | Condition) else None,
        (*get_args(Operator), *RELATIONS, "and", "or"),
    ),
    "left": Key("The left side of that operator", lambda index, _: getattr(index, "left", None), "index"),
    "runtime": Key("It is no constant", lambda index, _: bool(variables(index)), bool),
    "uses": Key("The kinds of scalar in it", _origins, ("kernel_parameter", "program_argument"), many=True),
}
