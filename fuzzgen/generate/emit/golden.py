"""Writes a case as PyTorch code: the golden, and the first values of the tensors."""

import re
from collections.abc import Collection, Sequence

from typing_extensions import assert_never

from fuzzgen.generate.emit.golden_ranks import MEET, communication, on_peer, waits
from fuzzgen.ir import nodes
from fuzzgen.ir.case import Case, Role, Tensor
from fuzzgen.ir.communication import Collective, NextDispatch, Notify, RankNumber, Transfer, Wait
from fuzzgen.ir.nodes import LANES, Apply, Block, BlockNumber, Call, If, Lanes, Loop, Shard, Statement, View
from fuzzgen.ir.rules.lanes import offsets_of_lane
from fuzzgen.ir.types import DType, Number
from fuzzgen.ir.walk import find
from fuzzgen.ops import OPS
from fuzzgen.oracle import inputs
from fuzzgen.targets.writing.code import Code, Function, Line, Suite, assign, call, suite
from fuzzgen.targets.writing.speller import Speller
from fuzzgen.templating import template

TORCH_DTYPES = {
    DType.FP32: "torch.float32",
    DType.FP16: "torch.float16",
    DType.BF16: "torch.bfloat16",
    DType.FP8: "torch.float8_e4m3fn",
    DType.SCALE: "torch.float8_e8m0fnu",
    DType.INT32: "torch.int32",
    DType.INT16: "torch.int16",
    DType.INT8: "torch.int8",
    DType.INT64: "torch.int64",
}
_HELPERS = ("round_half_away", "narrow", "philox_bytes")
"""Functions that the ops' PyTorch expressions call, and that the template defines."""
_DOCSTRING = Line('"""Takes every tensor as float64, and fills the outputs in place."""')


def golden_text(case: Case, golden: "GoldenWriter") -> str:
    functions = []
    golden.waiting = {each.name for each in case.kernels if waits(each)}
    for kernel in case.kernels:
        parameters = [tensor.name for tensor in kernel.tensors] + [scalar.name for scalar in kernel.scalars]
        body = list(golden.block(kernel.body))
        if find(kernel.body, BlockNumber):
            parameters += ["block_index", "block_count"]
        if kernel.exports:
            body.append(Line(f"return {', '.join(kernel.exports)}"))
        functions.append(Function(f"golden_{kernel.name}", parameters, body))
    parameters = [tensor.name for tensor in case.parameters] + [argument.name for argument in case.arguments]
    scratch = [each for each in case.tensors if each.role is Role.SCRATCH and not each.is_window]
    main = [*(assign(tensor.name, _created(tensor)) for tensor in scratch), *golden.block(case.main)]
    if case.ranks > 1:
        functions, main = [], list(_on_ranks(case, functions, main))
    functions.append(Function("golden", parameters, [_DOCSTRING, *main]))
    expressions = {OPS[node.op].torch for body in case.bodies for node in find(body, Apply)}
    helpers = [helper for helper in _HELPERS if any(re.search(rf"(?<!\.)\b{helper}\b", each) for each in expressions)]
    return template("golden.py.j2").render(functions=functions, helpers=helpers, ranks=case.ranks).strip()


def _on_ranks(case: Case, kernels: Sequence[Function], main: Code) -> Code:
    """The kernels stand inside the function of one rank, so that they know which rank it is."""
    windows, names = [each for each in case.tensors if each.is_window], [each.name for each in case.parameters]
    on_rank = [
        *(Suite(f"def {call(each.name, *each.parameters)}", each.body) for each in kernels),
        *(assign(each.name, f"all_{each.name}[rank]") for each in windows),
        *main,
        MEET,
    ]
    started = call("on_rank", "rank", *(f"{name}[rank]" for name in names))
    return [
        assign("ranks", str(case.ranks)),
        *(assign(f"all_{each.name}", _created(each.on_all(case.ranks))) for each in windows),
        Suite(f"def {call('on_rank', 'rank', *names)}", on_rank),
        Line(f"take_turns([{started} for rank in range(ranks)])"),
    ]


def _created(tensor: Tensor) -> str:
    if tensor.initial_value is None:
        return call("torch.empty", list(tensor.shape), dtype="torch.float64")
    return call("torch.full", list(tensor.shape), tensor.initial_value, dtype="torch.float64")


def first_value(tensor: Tensor) -> str:
    """Returns an expression for the tensor as a PyTorch tensor."""
    dtype = TORCH_DTYPES[tensor.dtype]
    if tensor.fill is None:
        poison = inputs.INTEGER_POISON.get(tensor.dtype, "torch.nan")
        return f"torch.full({list(tensor.shape)}, {poison}, dtype={dtype})"
    drawn = f"torch.from_numpy({inputs.source(tensor)}).float()"
    return drawn if tensor.dtype is DType.FP32 else f"{drawn}.to({dtype})"


def argument_value(tensor: Tensor) -> str:
    """Returns an expression for the tensor as the runner gets it. PyTorch has a type for MX scales only from 2.7."""
    if tensor.dtype is DType.SCALE and tensor.fill:
        return f"{inputs.source(tensor)}.astype(np.float32).astype(ml_dtypes.float8_e8m0fnu)"
    return first_value(tensor)


class GoldenWriter(Speller):
    waiting: Collection[str] = ()
    """The kernels that wait for other ranks."""

    def dtype(self, dtype: DType) -> str:
        return TORCH_DTYPES[dtype]

    def row(self, node: Apply) -> str:
        return OPS[node.op].torch

    def block(self, block: Block, carried: Sequence[str] = ()) -> Code:
        """`carried` are the names that a jump in the block assigns to."""
        return [line for statement in block for line in self.statement(statement, carried)]

    def statement(self, statement: Statement, carried: Sequence[str]) -> Code:
        match statement:
            case nodes.Apply():
                return self.op(statement, self.row(statement))
            case nodes.Load(name, tensor, offsets, shape, valid):
                tensor = on_peer(tensor, statement.peer, self)
                return [assign(name, f"{tensor}[{self.window(offsets, valid or shape)}].clone()")]
            case nodes.Store(value, tensor, offsets, atomic):
                elements = f"{on_peer(tensor, statement.peer, self)}[{self.window(offsets, self.tile(value).extent)}]"
                written = Line(f"{elements} += {value}") if atomic else assign(elements, value)
                return [written, *(assign(name, value) for name in statement.results)]
            case nodes.Read(name, tensor, offsets):
                number = "int" if self.types[name] is Number.INDEX else "float"
                return [assign(name, call(number, tensor + self.indices(offsets)))]
            case nodes.Write(scalar, tensor, offsets):
                return [assign(tensor + self.indices(offsets), self.index(scalar))]
            case nodes.Rows(name, tensor, axis):
                return [assign(name, f"{tensor}.shape[{axis}]" if axis else call("len", tensor))]
            case nodes.Let(name, value):
                return [assign(name, self.index(value))]
            case nodes.BlockNumber(name, which):
                return [assign(name, f"block_{which}")]
            case nodes.Retile() | nodes.SetTask():
                return []
            case nodes.Barrier(name) | nodes.NoTasks(name) | nodes.GetTask(name):
                return _no_task(name)
            case nodes.RuntimeScope(body):
                return self.block(body)
            case nodes.View():
                return self._view(statement)
            case nodes.Loop():
                return self._loop(statement)
            case nodes.Jump(kind, condition, values):
                return [Suite(f"if {self.index(condition)}", [*_assign_all(carried, values), Line(kind)])]
            case nodes.If():
                return self._branch(statement)
            case nodes.Lanes():
                return self._lanes(statement)
            case nodes.Call():
                return self._call(statement)
            case RankNumber() | Notify() | Wait() | Transfer() | Collective() | NextDispatch():
                return communication(statement, self)
            case _:
                assert_never(statement)

    def _call(self, node: Call) -> Code:
        function, arguments = f"golden_{node.kernel}", [*node.tensors, *map(self.index, node.scalars)]
        if node.kernel in self.waiting:
            function = f"yield from {function}"
        code: Code
        if node.block_count is not None:
            count = self.index(node.block_count)
            code = [
                Suite(f"for block_index in range({count})", [Line(call(function, *arguments, "block_index", count))])
            ]
        elif node.exports:
            code = [assign(node.exports, call(function, *arguments))]
        else:
            code = [Line(call(function, *arguments))]
        if predicate := node.predicate:
            code = [Suite(f"if {node.gate}[{predicate.element}] {predicate.relation} {predicate.constant}", code)]
        return [*code, *_no_task(node.task)]

    def _view(self, view: View) -> Code:
        """PyTorch's views share their tensor's memory, so nothing is written back."""
        if view.kind == "reshape":
            elements = call(f"{view.tensor}.view", list(view.shape))
        elif view.kind == "item":
            elements = view.tensor + self.indices(view.offsets)
        else:
            elements = f"{view.tensor}[{self.window(view.offsets, view.shape)}]"
        handed_out = [assign(each.name, each.value) for each in view.hand_outs]
        return [assign(view.name, elements), *self.block(view.body), *handed_out]

    def _loop(self, loop: Loop) -> Code:
        names = [carry.name for carry in loop.carries]
        body = [*self.block(loop.body, names), *_assign_all(names, [carry.next for carry in loop.carries])]
        return [
            *_assign_all(names, [carry.init for carry in loop.carries]),
            suite(f"for {loop.index} in range({self.bounds(loop)})", body),
            *_assign_all(loop.results, names),
        ]

    def _lanes(self, lanes: Lanes) -> Code:
        if lanes.is_automatic:
            return self.block(lanes.body)
        shards = [assign(each.name, self._shard(lanes, each)) for each in lanes.shards]
        parts = [assign(f"{each.name}_parts", "[]") for each in lanes.rejoins]
        kept = [Line(f"{each.name}_parts.append({each.value})") for each in lanes.rejoins]
        join = "{}_parts[0]" if lanes.axis is None else f"torch.cat({{}}_parts, {lanes.axis})"
        joined = [assign(each.name, join.format(each.name)) for each in lanes.rejoins]
        return [
            *parts,
            suite(f"for {lanes.index} in range({LANES})", [*shards, *self.block(lanes.body), *kept]),
            *joined,
        ]

    def _shard(self, lanes: Lanes, shard: Shard) -> str:
        shape = self.tile(shard.name).shape
        return f"{shard.value}[{self.window(offsets_of_lane(lanes.axis, lanes.index, shape), shape)}]"

    def _branch(self, branch: If) -> Code:
        then = [*self.block(branch.then), *_assign_all(branch.results, [merge.then for merge in branch.merges])]
        orelse = [*self.block(branch.orelse), *_assign_all(branch.results, [merge.orelse for merge in branch.merges])]
        first_arm = suite(f"if {self.index(branch.condition)}", then)
        return [first_arm, suite("else", orelse)] if branch.orelse or branch.merges else [first_arm]


def _no_task(name: str | None) -> Code:
    """The golden runs its calls in order, so a task's name only has to exist."""
    return [assign(name, "None")] if name else []


def _assign_all(names: Sequence[str], values: Sequence[str]) -> Code:
    return [assign(names, ", ".join(values))] if names else []
