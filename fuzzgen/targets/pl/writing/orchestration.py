"""Writes the statements that only an orchestration function has: calls, tasks, runtime scopes and views."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from typing_extensions import assert_never

from fuzzgen.ir import nodes
from fuzzgen.ir.case import Case, Kernel, Role
from fuzzgen.ir.dataflow import tensor_traffic
from fuzzgen.ir.nodes import Block, BlockNumber, Call, EntryStatement, View
from fuzzgen.ir.types import TensorValue
from fuzzgen.ir.walk import find, rename
from fuzzgen.targets.pl.writing.expressions import SCALAR_TYPES, PlSpeller
from fuzzgen.targets.pl.writing.lanes import optimizations
from fuzzgen.targets.pl.writing.placement import is_written_in_place
from fuzzgen.targets.pl.writing.returned import ReturnedTensors
from fuzzgen.targets.writing.code import Code, Line, Suite, assign, call, suite


def scope_header(kernel: Kernel, **keywords: object) -> str:
    return call(
        "pl.at",
        level="pl.Level.CORE_GROUP",
        windowize=kernel.windowize or None,
        optimizations=optimizations(kernel),
        **keywords,
    )


@dataclass(frozen=True)
class EntryWriter:
    case: Case
    speller: PlSpeller
    returned: ReturnedTensors
    write_block: Callable[[Block], Code]
    write_kernel: Callable[[Kernel, Mapping[str, str]], Code]
    """Takes the names that its tensors have in the orchestration function."""

    def statement(self, statement: EntryStatement) -> Code:
        match statement:
            case nodes.Call():
                code = self._call(statement)
                return [Suite("with pl.cluster()", code)] if statement.launch.in_cluster else code
            case nodes.Barrier(name, after):
                return [assign(name, call("pl.system.task_dummy", deps=_listed(after) or "[]"))]
            case nodes.NoTasks(name, None):
                return [assign(name, "pl.system.task_invalid()")]
            case nodes.NoTasks(name, count):
                return [assign(name, call("pl.array.create", count, "pl.TASK_ID"))]
            case nodes.SetTask(tasks, position, task):
                return [assign(f"{tasks}[{self.speller.index(position)}]", task)]
            case nodes.GetTask(name, tasks, position):
                return [assign(name, f"{tasks}[{self.speller.index(position)}]")]
            case nodes.RuntimeScope(body, manual):
                return [suite("with pl.manual_scope()" if manual else "with pl.scope()", self.write_block(body))]
            case nodes.View():
                return self._view(statement)
            case _:
                assert_never(statement)

    def _view(self, view: View) -> Code:
        body = self.write_block(rename(view.body, {each.value: each.name for each in view.hand_outs}))
        is_written = view.name in tensor_traffic(self.case, self._as_in_the_case(view).body).written
        shape, offsets = list(view.shape), self.speller.indices(view.offsets)
        match view.kind:
            case "reshape":
                before = [assign(view.name, call("pl.reshape", view.tensor, shape))]
                after = assign(view.tensor, call("pl.reshape", view.name, list(self._shape_before(view))))
            case "slice":
                valid = view.valid_columns and self.speller.indices((*shape[:-1], view.valid_columns))
                before = [assign(view.name, call("pl.slice", view.tensor, shape, offsets, valid_shape=valid))]
                after = assign(view.tensor, call("pl.assemble", view.tensor, view.name, offsets))
            case "item":
                before = [assign(view.name, view.tensor + offsets)]
                after = assign(view.tensor + offsets, view.name)
            case "staged":
                created = call("pl.create_tensor", shape, dtype=self.speller.dtype(self._type_of(view.name).dtype))
                before = [assign(view.name, created)] if self.returned.needs_creating(view.name, view.body) else []
                after = assign(view.tensor, call("pl.assemble", view.tensor, view.name, offsets))
        return [*before, *body, after] if is_written else [*before, *body]

    def _as_in_the_case(self, view: View) -> View:
        """Returns it as it was before values were made to share names."""
        return next(each for each in find(self.case.main, View) if each.name == view.name)

    def _type_of(self, name: str) -> TensorValue:
        value = self.speller.types[name]
        assert isinstance(value, TensorValue)
        return value

    def _shape_before(self, view: View) -> tuple[int, ...]:
        own = [tensor.shape for tensor in self.case.tensors if tensor.name == view.tensor]
        return own[0] if own else self._type_of(view.tensor).shape

    def _call(self, node: Call) -> Code:
        kernel, speller = self.case.kernel(node.kernel), self.speller
        in_place = is_written_in_place(kernel, self.case)
        bindings, scalars = [], []
        for parameter, value in zip(kernel.scalars, node.scalars, strict=True):
            text = speller.index(value)
            # A scope uses the parameter's name, and a call takes only names and constants.
            if in_place or not speller.is_simple(value):
                name = parameter.name if in_place else speller.temporary()
                bindings.append(assign(f"{name}: {SCALAR_TYPES[parameter.type]}", text))
                text = name
            scalars.append(text)
        if in_place:
            return [*bindings, *self._scope(node, kernel)]
        return [*bindings, self._function_call(node, kernel, scalars)]

    def _scope(self, node: Call, kernel: Kernel) -> Code:
        """The kernel's body stands in the orchestration function."""
        passed = {parameter.name: name for parameter, name in zip(kernel.tensors, node.tensors, strict=True)}
        body, keywords = self.write_kernel(kernel, passed), self._task_keywords(node)
        if "task_labels" in self.case.variants:
            # The compiler must tell scopes of one name apart.
            keywords["name_hint"] = '"stage"'
        exports = [assign(name, value) for name, value in zip(node.exports, kernel.exports, strict=True)]
        if node.block_count is None:
            header = scope_header(kernel, no_dep_args=_listed(node.untracked), dumps=self._dumps(node), **keywords)
        else:
            header = call(
                "pl.spmd", self.speller.index(node.block_count), optimizations=optimizations(kernel), **keywords
            )
        first = kernel.body[0]
        names_the_task = node.task or (node.block_count is not None and node.after)
        if names_the_task:
            return [Suite(f"with {header} as {node.task or self.speller.temporary()}", body), *exports]
        if node.block_count is not None and isinstance(first, BlockNumber) and first.which == "index":
            return [Suite(f"for {first.name} in {header}", body[1:])]
        return [Suite(f"with {header}", body), *exports]

    def _function_call(self, node: Call, kernel: Kernel, scalars: list[str]) -> Line | Suite:
        passed = {parameter.name: name for parameter, name in zip(kernel.tensors, node.tensors, strict=True)}
        tensors = [name for parameter, name in passed.items() if self.returned.is_passed(kernel, parameter)]
        arguments = [*(f"pl.no_dep({name})" if name in node.untracked else name for name in tensors), *scalars]
        results = [passed[name] for name in self.returned.results_of(kernel)]
        function = kernel.name if "jit" in self.case.variants else f"self.{kernel.name}"
        blocks = None if node.block_count is None else self.speller.index(node.block_count)
        keywords = self._task_keywords(node)
        if node.is_submitted:
            if blocks:
                submit = call("pl.spmd_submit", function, *arguments, core_num=blocks, **keywords)
            else:
                submit = call("pl.submit", function, *arguments, dumps=self._dumps(node), **keywords)
            returned = results[0] if len(results) == 1 else f"({', '.join(results)})"
            return assign([returned, node.task or self.speller.temporary()], submit)
        called = call(function, *arguments)
        line = assign(results, called) if results else Line(called)
        return Suite(f"with {call('pl.spmd', blocks, **keywords)}", [line]) if blocks else line

    def _dumps(self, node: Call) -> str | None:
        """Returns the first input, if the task has one."""
        parameters = self.case.kernel(node.kernel).tensors
        inputs = [name for name, each in zip(node.tensors, parameters, strict=True) if each.role is Role.INPUT]
        return _listed(tuple(inputs[:1])) if "task_labels" in self.case.variants else None

    def _task_keywords(self, node: Call) -> dict[str, object]:
        test = node.predicate
        return {
            "deps": _listed(node.after),
            "sync_start": node.launch.sync_start or None,
            "allow_early_resolve": node.launch.early_resolve or None,
            "predicate": test and f"({node.gate}[{test.element}] {test.relation} {test.constant})",
        }


def _listed(names: tuple[str, ...]) -> str | None:
    return f"[{', '.join(names)}]" if names else None
