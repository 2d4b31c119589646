"""Prints a case for the cann wheel, through templates/cann/."""

import math
from collections.abc import Mapping, Sequence
from itertools import takewhile

from fuzzgen.ir.nodes import Apply, Block, Call, Case, If, Kernel, Load, Loop, Retile, Statement, Store
from fuzzgen.ir.scope import FRACTAL
from fuzzgen.ir.types import DType, Shape, Space, Type
from fuzzgen.ir.walk import tensors_read, tensors_written, use_counts, walk
from fuzzgen.ops import FORMS
from fuzzgen.targets.cann.spelling import ROWS
from fuzzgen.targets.printer import Printer

_DEFAULT_TILING = Retile(32, 32)
_TILE_ELEMENTS = 4096
"""Keeps an op's operands and scratch well inside the 192 KiB buffer."""


class CannPrinter(Printer):
    macros = "cann/program.py.j2"
    namespace = "pypto."

    def __init__(self, case: Case, types: Mapping[str, Type]) -> None:
        super().__init__(case, types)
        self.parsed = True
        """The front end parses the entry and inline functions. Plain functions are traced as they run."""
        self.updated: set[str] = set()
        self._uses: Mapping[str, int] = {}
        self._tiling = _DEFAULT_TILING
        self._in_force: Shape | None = None

    def body(self, kernel: Kernel) -> str:
        self.parsed = kernel.style == "inline"
        self.updated = tensors_read(kernel.body) & tensors_written(kernel.body)
        self._uses = use_counts(kernel.body)
        self._tiling = _DEFAULT_TILING
        text = self.block(kernel.body)
        self.parsed = True
        return text

    def block(self, block: Block, *after: str) -> str:
        # A body is traced once for each path and keeps the tiling of the path before, so each sets its own.
        self._in_force = None
        text = super().block(block, *after)
        self._in_force = None
        return text

    def statement(self, statement: Statement) -> str:
        if isinstance(statement, Retile):
            self._tiling = statement
            return ""
        if isinstance(statement, Apply):
            return self._cube_tiling(statement) + self._op_tiling(statement) + super().statement(statement)
        if isinstance(statement, Load | Store):
            name = statement.name if isinstance(statement, Load) else statement.value
            return self.tiling(name) + super().statement(statement)
        return super().statement(statement)

    def tiling(self, *names: str, whole_rows: bool = False) -> str:
        """The line that sets a vector tile for these values, unless it is set already."""
        tiles = [self.tile(name) for name in names]
        multiple = 32 // min(tile.dtype.size for tile in tiles)
        columns = max(tile.shape[-1] for tile in tiles) if whole_rows else self._tiling.columns
        columns = _round_up(columns, multiple)
        rows = max(1, min(self._tiling.rows, _TILE_ELEMENTS // columns))
        wanted = {1: (rows * columns,), 2: (rows, columns), 3: (1, rows, columns)}[len(tiles[0].shape)]
        if wanted == self._in_force:
            return ""
        self._in_force = wanted
        return f"pypto.set_vec_tile_shapes({', '.join(map(str, wanted))})\n"

    def _op_tiling(self, node: Apply) -> str:
        if ROWS[node.op].text == "{x}":
            return ""
        return self.tiling(*node.args, node.name, whole_rows=ROWS[node.op].whole_rows)

    def _cube_tiling(self, node: Apply) -> str:
        if not node.args or self.tile(node.args[-1]).space is not Space.MATRIX or len(node.args) < 2:
            return ""
        m, k = (min(_round_up(side, FRACTAL), 64) for side in (self._tiling.rows, self._tiling.columns))
        return f"pypto.set_cube_tile_shapes([{m}, {m}], [{k}, {k}], [{k}, {k}])\n"

    def handing_on(self, block: Block, names: Sequence[str], values: Sequence[str]) -> str:
        """The block, then moves of the values into the named tensors. A move empties its source."""
        text = self.block(block)
        # A loop splits a body into separate graphs, and moving a value of an earlier one would take effect there.
        last_graph = takewhile(lambda each: not any(isinstance(s, Loop) for s in walk((each,))), reversed(block))
        made = (each.name for each in last_graph if isinstance(each, Apply) and not FORMS[each.op].view)
        fresh = {name for name in made if self._uses[name] == 1}
        copies, moves = "", []
        for name, value in zip(names, values, strict=True):
            if value not in fresh:
                source, value = value, self.temporary()
                copies += f"{self.tiling(source)}{value} = pypto.clone({source})\n"
            moves.append(f"{name}[:] = {value}")
        if not moves:
            return text
        lines = self.block((), copies + "\n".join(moves))
        return lines if text.strip() == "pass" else f"{text}\n{lines}"

    def condition(self, branch: If) -> str:
        text = self.index(branch.condition)
        return text if self.parsed else f"pypto.cond({text})"

    def options(self, loop: Loop) -> str:
        # Trips run in parallel unless told otherwise.
        ordered = ", submit_before_loop=True" if loop.carries or any(isinstance(s, Call) for s in loop.body) else ""
        return ordered + (", unroll_list=[2, 1]" if loop.kind == "unroll" else "")

    def row(self, node: Apply) -> str:
        return ROWS[node.op].text

    def dtype(self, dtype: DType) -> str:
        return f"pypto.DT_{dtype.value}"


def _round_up(number: int, multiple: int) -> int:
    return math.ceil(number / multiple) * multiple
