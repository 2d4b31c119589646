"""An interpreter that notes each task, each access to memory and each doubtful result."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from pypto import ir

from fuzzgen.targets.pl.auditing.flaws import Flaw, Kind, short
from fuzzgen.targets.pl.auditing.memory import Conflicts, Record, Tensor, unread
from fuzzgen.targets.pl.auditing.tasks import Task
from fuzzgen.targets.pl.interpreter.statements import Frame, Interpreter
from fuzzgen.targets.pl.interpreter.table import Access
from fuzzgen.targets.pl.interpreter.team import Core
from fuzzgen.targets.pl.interpreter.values import Arithmetic, Array, InvalidProgram, NoMeaning, Shape, Value, is_float
from fuzzgen.targets.tensors import Arguments, tensors_of

_OUT = "An Out tensor is not copied to the device. Write them first, or declare it pl.InOut."
_CREATED = "A created tensor holds garbage. Write them first, or give it an init_value."
_MAKE_VALUES = ("create", "create_l1", "full", "fillpad", "fillpad_expand", "fillpad_inplace")
"""They make infinities and undefined values on purpose, and their results are often only a start or a scratch tile."""
_MIX_TYPES = ("matmul_", "gemv_", "gather", "mgather", "scatter", "mscatter", "paged", "sort", "sel")
"""They take an accumulator, indices or a mask beside their values."""


def line_of(node: Any) -> str:
    return f"{node.span.filename}:{node.span.begin_line}"


class _WatchedArithmetic(Arithmetic):
    def __init__(self, on_short: Callable[[Value, Sequence[int]], None]) -> None:
        super().__init__()
        self._on_short = on_short

    def take(self, value: Value, extents: Sequence[int]) -> Array:
        if any(wanted > valid for wanted, valid in zip(extents, value.valid, strict=True)):
            self._on_short(value, extents)
        return super().take(value, extents)


class Auditor(Interpreter):
    def __init__(self, program: Any, deadline: float) -> None:
        super().__init__(program, _WatchedArithmetic(self._note_short), deadline)
        self._observer = self._note_access
        self.parameters: dict[str, Tensor] = {}
        self.tiles: dict[str, dict[tuple[str, Shape], None]] = defaultdict(dict)
        """For each line, its ops and the shapes of the tiles that they make."""
        self.calls: dict[Any, str] = {}
        """The line of each op that has made or stored a tile."""
        self._statements: dict[tuple[str, int], str] = {}
        self._blank: dict[int, Value] = {}
        """The tiles that were created with no value, by their `id`."""
        self.stopped_by = ""
        """It says why the run did not end, unless the source is at fault for that."""
        self._flaws: dict[tuple[Kind, str], Flaw] = {}
        self._tensors: dict[int, Tensor] = {}
        self._graph = [Task()]
        self._line, self._assigned, self._core = "", "", Core()
        self._is_manual, self._regions, self._loops = False, 0, 0
        self._accessed: set[int] = set()
        self._parallel: list[tuple[int, Any, Frame]] = []
        self._untracked: set[int] = set()
        self._pending: dict[int, str] = {}
        """The line of each tile that nothing has used yet, by its `id`."""
        self._made, self._used = Counter[str](), Counter[str]()

    def audit(
        self, entry: str, arguments: Arguments, operands: Sequence[Any], undefined: set[str], backend: str
    ) -> list[Flaw]:
        """Runs the program on the arrays, in place. Returns its flaws, the likeliest causes of a failure first."""
        line = line_of(self._program.get_function(entry))
        for name, data in tensors_of(arguments).items():
            self.parameters[name] = self._tensors[_key(data)] = Tensor(name, line, data, _OUT * (name in undefined))
        try:
            self.run(entry, operands)
            self._note_all(self._leftovers())
        except InvalidProgram as error:
            self._note(Kind.INVALID, f"At {short(self._line)}, {error}.")
        except NoMeaning as error:
            self.stopped_by = str(error)
        conflicts = Conflicts(self._graph, writes_back_lines=backend == "a2a3")
        for tensor in self._tensors.values():
            self._note_all(conflicts.of(tensor))
        return sorted(self._flaws.values(), key=lambda flaw: flaw.kind.value)

    def statement_at(self, line: str) -> str:
        """Returns the first line of the statement that has this one. The folder of its file does not count."""
        file, _, number = line.rpartition(":")
        return self._statements.get((Path(file).name, int(number or 0)), "")

    def _leftovers(self) -> Iterator[Flaw]:
        for line, count in (self._made - self._used).items():
            results = "the result" if count == self._made[line] else f"{count} of the {self._made[line]} results"
            yield Flaw(Kind.UNUSED_RESULT, line, f"Nothing uses {results} of {short(line)}.")
        for tensor in self.parameters.values():
            if not tensor.undefined_because and all(record.access is Access.READ for record in tensor.records):
                yield from unread(tensor)

    def _note(self, kind: Kind, text: str) -> None:
        self._flaws.setdefault((kind, self._line), Flaw(kind, self._line, text))

    def _note_all(self, flaws: Iterator[Flaw]) -> None:
        for flaw in flaws:
            self._flaws.setdefault((flaw.kind, flaw.line), flaw)

    def _note_short(self, value: Value, extents: Sequence[int]) -> None:
        text = f"uses {list(extents)} of an operand that has only {list(value.valid)} valid. The rest is undefined"
        self._note(
            Kind.SHORT_OPERAND, f"{short(self._line).capitalize()} {text}: pad it, or give both one valid shape."
        )

    def _note_access(self, access: Access, view: Array, where: Any) -> None:
        self._accessed.add(id(view))
        key, core = _key(view), self._core
        tensor = self._tensors.get(key)
        if tensor is None or tensor.data.itemsize != view.itemsize:
            return
        phase = (core.team.barriers_passed if core.team else 0, self._regions)
        tensor.records.append(Record(access, view, where, self._line, core, phase))
        task, place = self._graph[core.task], (key, (view.ctypes.data, view.shape))
        task.arguments[place] = view, access is not Access.READ or task.arguments.get(place, (view, False))[1]
        task.untracked |= {key} & self._untracked

    def _statement(self, statement: Any, frame: Frame) -> None:
        if not isinstance(statement, ir.SeqStmts):
            self._line = line_of(statement)
        if isinstance(statement, ir.AssignStmt | ir.EvalStmt) and self._line not in self.tiles:
            span = statement.span
            lines = range(span.begin_line, max(span.begin_line, span.end_line) + 1)
            self._statements |= {(Path(span.filename).name, number): self._line for number in lines}
        was_manual, depth = self._is_manual, len(self._parallel)
        if isinstance(statement, ir.AssignStmt):
            self._assigned = statement.var.name_hint
        elif isinstance(statement, ir.RuntimeScopeStmt):
            self._is_manual = statement.manual
        elif isinstance(statement, ir.SplitAivScopeStmt):
            self._regions += 1
        elif isinstance(statement, ir.ForStmt) and statement.kind.name == "Parallel" and not frame.core.task:
            self._loops += 1
            self._parallel.append((self._loops, statement.loop_var, frame))
        try:
            super()._statement(statement, frame)
        finally:
            self._is_manual, self._parallel[depth:] = was_manual, []

    def _new_task(self, node: Any, frame: Frame) -> int:
        name = node.name_hint.removesuffix("_spmd") if isinstance(node, ir.ScopeStmt) else node.op.name
        iterations = {number: self._value(index, outer) for number, index, outer in self._parallel}
        self._graph.append(task := Task(name, self._line, self._is_manual, iterations))
        self._note_order(task, node, frame)
        return super()._new_task(node, frame)

    def _launch(self, node: Any, count: Any, predicate: Any, frame: Frame, run: Callable[[Frame], object]) -> int:
        if frame.core.task:
            self._note_order(self._graph[frame.core.task], node, frame)
        return super()._launch(node, count, predicate, frame, run)

    def _note_order(self, task: Task, node: Any, frame: Frame) -> None:
        attributes = node.attrs
        for ids in self._values([*getattr(node, "deps", ()), *attributes.get("manual_dep_edges", ())], frame):
            task.deps |= set(ids if isinstance(ids, list) else [ids]) - {0}
        by_position = [node.args[position] for position in attributes.get("arg_direction_overrides", ())]
        for tensor in self._values([*by_position, *attributes.get("arg_direction_overrides_vars", ())], frame):
            task.untracked.add(_key(tensor.data))
        if "task_id_var" in attributes:
            task.id_name = attributes["task_id_var"].name_hint

    def _apply(self, name: str, call: Any, operands: list[Any], frame: Frame) -> Any:
        self._core, op = frame.core, name.rpartition(".")[2]
        values = [each for each in operands if isinstance(each, Value)]
        self._used.update(line for each in values if (line := self._pending.pop(id(each), None)))
        if len(types := {each.data.dtype.name: None for each in values}) > 1 and not op.startswith(_MIX_TYPES):
            self._note(Kind.MIXED_TYPES, f"At {short(self._line)}, `{op}` gets both {' and '.join(types)}. Cast one.")
        self._accessed.clear()
        result = super()._apply(name, call, operands, frame)
        is_view = isinstance(result, Value) and result.in_memory and not self._accessed
        if is_view:
            self._note_view(op, call, result)
            return result
        # An op that takes a part of a tensor has reported that itself. It takes its other tensors whole.
        for each in values if name.startswith(("tile.", "tensor.")) and op != "dim" else ():
            if each.in_memory and id(each.data) not in self._accessed:
                self._note_access(Access.READ, each.data, ...)
        if isinstance(result, Value) and not result.in_memory:
            self._note_tile(op, values, result)
        if isinstance(result, Value):
            self.calls[call] = self._line
        return result

    def _as_typed(self, name: str, result: Value, type: Any) -> Value:
        """What only the front end's rule calls valid is no flaw of the source, and the emitted code leaves it out."""
        return result

    def _note_view(self, op: str, call: Any, view: Value) -> None:
        if op == "create":
            reason = _CREATED if call.kwargs.get("init_value") is None else ""
            self._tensors[_key(view.data)] = Tensor(self._assigned, self._line, view.data, reason)
            if call.kwargs.get("manual_dep"):
                self._untracked.add(_key(view.data))
        elif op == "slice" and len(call.args) == 3 and view.valid != view.shape:
            text = f"takes a view of {list(view.shape)}, and only {list(view.valid)} of it is inside the tensor"
            self._note(Kind.CUT_VIEW, f"{short(self._line).capitalize()} {text}.")

    def _note_tile(self, op: str, operands: Sequence[Value], tile: Value) -> None:
        self.tiles[self._line][op, tile.shape] = None
        self._pending.pop(id(tile), None)
        if op.startswith("create"):
            self._blank[id(tile)] = tile
        if op in _MAKE_VALUES:
            return
        self._pending[id(tile)] = self._line
        self._made[self._line] += 1
        if _is_finite(tile):
            return
        if op not in ("assemble", "gather_row") and id(operands[0] if operands else None) in self._blank:
            text = f"`{op}` uses a tile that was created and never given values. Start it with `pl.full`"
            self._note(Kind.NO_VALUE, f"At {short(self._line)}, {text}.")
        elif all(map(_is_finite, operands)):
            text = f"`{op}` makes NaN or infinity out of finite numbers. It overflows, or leaves its domain"
            self._note(Kind.NOT_FINITE, f"At {short(self._line)}, {text}.")


def _is_finite(value: Value) -> bool:
    return not is_float(value.data.dtype) or bool(np.isfinite(value.data).all())


def _key(view: Array) -> int:
    """It is the same for all views of one tensor."""
    return id(view.base if isinstance(view.base, np.ndarray) else view)
