"""The keys for a tile, for one read of a tile, and for one axis of a tile."""

from collections.abc import Iterator
from typing import get_args

from fuzzgen.ir.index import Index
from fuzzgen.ir.nodes import Apply, Load, Statement, Store
from fuzzgen.ir.types import DType, Space
from fuzzgen.kernel_facts.facts import Facts, Maker, Placed, Reader, Use, Value, without_aliases
from fuzzgen.kernel_facts.keys import Axis, Key
from fuzzgen.ops import OPS


def _words(*choices: object) -> list[str]:
    return [word for choice in choices for each in get_args(choice) for word in (get_args(each) or (each,))]


def _operand(position: int, meaning: str) -> Key:
    return Key(meaning, lambda value, facts: (value.operands or [None])[position], "tile")


def _ancestors(value: Value, _: Facts) -> Iterator[Value]:
    seen, pending = {value}, list(value.operands)
    while pending:
        if (each := pending.pop()) not in seen:
            seen.add(each)
            pending += each.operands
            yield each


def _first_operands(value: Value, _: Facts) -> Iterator[Value]:
    yield value
    while value.op and value.operands and value.operands[0].tile.space is value.tile.space:
        yield (value := value.operands[0])


def _carried(value: Value, role: Reader) -> Value | None:
    return next((read.value for read in value.inputs if read.read_by == role), None)


def _enclosing(thing: Value | Use, facts: Facts) -> list[Placed[Statement]]:
    return [facts.placed(each) for each in thing.around]


def _axes(value: Value, read: Use | None = None) -> list[Axis]:
    return [Axis(value, -number, read) for number in range(1, len(value.tile.shape) + 1)]


def _is_transposed(read: Use) -> bool:
    """A matmul's operands follow its accumulator."""
    if not isinstance(node := read.statement, Apply) or read.read_by not in ("matmul", "matmul_acc"):
        return False
    side = read.position - (read.read_by == "matmul_acc")
    return side in (0, 1) and OPS[node.op].transposes[side]


def _constant(index: Index) -> int | None:
    return index if isinstance(index, int) else None


def _missing(axis: Axis, _: Facts) -> int:
    tile = axis.value.tile
    return tile.shape[axis.number] - (_constant(tile.extent[axis.number]) or 0)


def _offset(axis: Axis, _: Facts) -> int | None:
    node = (axis.read or axis.value).statement
    offsets = node.offsets if isinstance(node, Apply | Load | Store) else ()
    return _constant(offsets[axis.number]) if len(offsets) >= -axis.number else 0


def _tensor_side(axis: Axis, facts: Facts) -> int | None:
    node = (axis.read or axis.value).statement
    return facts.parameters[node.tensor].shape[axis.number] if isinstance(node, Load | Store) else None


def _source_axis(axis: Axis, _: Facts) -> Axis | None:
    sources = [axis.value] if axis.read else axis.value.operands
    source = without_aliases(sources[0]) if sources else None
    return Axis(source, axis.number) if source and len(source.tile.shape) >= -axis.number else None


_INSIDE = Key("Each loop, branch or region around it", _enclosing, "statement", many=True)
_STATEMENT = Key("Its statement", lambda thing, facts: facts.placed(thing.statement), "statement")

TILE = {
    "made_by": Key(
        "A family of ops, `load`, a loop's `carry` or `result`, or a branch's `merge`",
        lambda value, _: value.made_by,
        _words(Maker),
    ),
    "op": Key("The op that makes it", lambda value, _: value.op, OPS),
    "dtype": Key("Its element type", lambda value, _: value.tile.dtype.value, [each.value for each in DType]),
    "space": Key("Its memory", lambda value, _: value.tile.space.value, [each.value for each in Space]),
    "rank": Key("Its number of axes", lambda value, _: len(value.tile.shape), int),
    "columns": Key("The length of its last axis", lambda value, _: value.tile.shape[-1], int),
    "shape": Key("Its shape, to compare with another", lambda value, _: value.tile.shape, tuple),
    "bytes": Key("Its size", lambda value, _: value.tile.bytes, int),
    "tail": Key("It is only partly valid", lambda value, _: value.tile.valid is not None, bool),
    "marked": Key("Its type may record padding or a layout", lambda value, _: value.tile.marked, bool),
    "axis": Key("Each of its axes", lambda value, _: _axes(value), "axis", many=True),
    "read_by": Key("Each read of it", lambda value, _: value.uses, "read", many=True),
    "uses": Key("How often its name is used", lambda value, facts: facts.use_counts[value.name], int),
    "operand": Key("Each tile that it is made from", lambda value, _: value.operands, "tile", many=True),
    "first_operand": _operand(0, "The first of those. For a merge, the first arm yields it."),
    "last_operand": _operand(-1, "The last of those"),
    "first_operands": Key(
        "The tile, its op's first operand, and so on in one memory. It takes its layout from these.",
        _first_operands,
        "tile",
        many=True,
    ),
    "ancestor": Key("Each tile that it depends on", _ancestors, "tile", many=True),
    "source": Key("The tile itself, or the one that it is an alias of", lambda each, _: without_aliases(each), "tile"),
    "init": Key("A carry's initial value", lambda value, _: _carried(value, "init"), "tile"),
    "next": Key("A carry's next value", lambda value, _: _carried(value, "next"), "tile"),
    "statement": _STATEMENT,
    "inside": _INSIDE,
}

READ = {
    "role": Key(
        "A family of ops, `store`, a loop's `init` or `next`, or a branch's `yield`",
        lambda read, _: read.read_by,
        _words(Reader),
    ),
    "op": Key("The op that reads", lambda read, _: getattr(read.statement, "op", None), OPS),
    "position": Key("Which operand, arm or carry it is, from 0", lambda read, _: read.position, int),
    "transposed": Key("A matmul reads it transposed", lambda read, _: _is_transposed(read), bool),
    "from_outside": Key(
        "The tile was made outside the block that reads it", lambda read, _: read.value.comes_from_outside(read), bool
    ),
    "after_a_loop_began": Key(
        "A loop begins between the making of the tile and this read",
        lambda read, _: read.loops_begun > read.value.loops_begun,
        bool,
    ),
    "tile": Key("The tile that is read", lambda read, _: read.value, "tile"),
    "result": Key(
        "The op's result, the carry or the merge that it goes into",
        lambda read, facts: facts.values.get(read.into),
        "tile",
    ),
    "axis": Key("Each axis of the tile, as it is read", lambda read, _: _axes(read.value, read), "axis", many=True),
    "statement": _STATEMENT,
    "inside": _INSIDE,
}

AXIS = {
    "number": Key("Which axis it is. The last is -1.", lambda axis, _: axis.number, int),
    "side": Key("Its length", lambda axis, _: axis.value.tile.shape[axis.number], int),
    "bytes": Key(
        "That length in bytes", lambda axis, _: axis.value.tile.shape[axis.number] * axis.value.tile.dtype.size, int
    ),
    "valid": Key(
        "Its valid length, if that is a constant", lambda axis, _: _constant(axis.value.tile.extent[axis.number]), int
    ),
    "missing": Key("How much of it may not be valid", _missing, int),
    "offset": Key("The offset of the slice, load or store along it, if that is a constant", _offset, int),
    "tensor_side": Key("The length of the tensor that is loaded or stored", _tensor_side, int),
    "source": Key("The same axis where the first operand, or the tile that is read, was made", _source_axis, "axis"),
}
