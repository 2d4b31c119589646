"""Facts on how cann cuts a program into tiles and graphs, as keys of the pattern language."""

from fuzzgen.ir.index import variables
from fuzzgen.ir.nodes import Apply, Load, Retile, View
from fuzzgen.ir.shapes import transposed
from fuzzgen.kernel_facts.facts import Facts, Use, Value, without_aliases
from fuzzgen.kernel_facts.keys import Axis, Key, Vocabulary
from fuzzgen.targets.cann.writing.tilings import DEFAULT, tiling_of_op, tiling_of_value


def _tiling(axis: Axis, facts: Facts) -> int:
    """The last axes are right even if the op has another rank than the tile."""
    point = axis.read or axis.value
    earlier = (each.statement for each in facts.body.placed(Retile) if each.number < point.span[0])
    *_, wanted = DEFAULT, *earlier
    if isinstance(node := point.statement, Apply):
        operands = [facts.values[name].tile for name in node.args]
        tiling = tiling_of_op(wanted, node.op, operands, facts.values[node.name].tile)
    else:
        tiling = tiling_of_value(wanted, axis.value.tile)
    tiling = (1,) * len(axis.value.tile.shape) + tiling
    return (transposed(tiling) if axis.value.made_by == "transpose" and not axis.read else tiling)[axis.number]


def _last_tile(axis: Axis, facts: Facts) -> int:
    return (axis.value.tile.shape[axis.number] - 1) % _tiling(axis, facts) + 1


def _window_chain(value: Value, _: Facts) -> list[Value]:
    chain = [value]
    while chain[-1].made_by in ("alias", "slice", "trim"):
        chain += chain[-1].operands
    return chain


def _is_from_another_graph(read: Use, _: Facts) -> bool:
    source = without_aliases(read.value)
    return source.made_by in ("carry", "result") or source.loops_begun < read.loops_begun


def _has_runtime_extent(value: Value, facts: Facts) -> bool:
    """A load has one at a runtime offset, with a runtime valid shape, or from a tensor that has one."""
    if not isinstance(load := value.statement, Load):
        return False
    views = (each for call in facts.calls for each in call.around if isinstance(each, View))
    is_moving = any(variables(offset) for view in views for offset in view.offsets)
    return is_moving or not facts.parameters[load.tensor].is_static or any(map(variables, load.expressions))


PATTERN_KEYS: Vocabulary = {
    "tile": {
        "window_of": Key("The tile itself, and each one that it is an alias or a part of", _window_chain, "tile", True),
        "runtime_extent": Key("It is a load whose extent is worked out at run time", _has_runtime_extent, bool),
    },
    "read": {
        "from_another_graph": Key(
            "The tile comes from another loop body, or from the far side of a loop", _is_from_another_graph, bool
        ),
    },
    "axis": {
        "tiling": Key("The length of the pieces into which the compiler cuts it", _tiling, int),
        "last_piece": Key("The length of the last of those pieces", _last_tile, int),
    },
}
