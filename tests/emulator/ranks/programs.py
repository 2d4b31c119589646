"""Small programs for several ranks. Every kernel takes an output, a data window and a signal window."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from fuzzgen.emulator.memory import Storage
from fuzzgen.emulator.ranks.host import HOST_FILE, Argument, Dispatch, execute_dispatches
from fuzzgen.emulator.ranks.windows import Domain
from fuzzgen.emulator.tensors import Tensor, dense_strides
from tests.emulator.snippets import Kernel, task, write_module

OUT, DATA, SIGNAL = range(3)
SHAPE = [8, 8]
FENCE = "pto.fence.barrier_all #pto.fence_scope<gm>"
_CELL = "!pto.partition_tensor_view<1x1xi32>"
_ARGUMENTS = ["add_inout(t0)", "add_inout(t1)", "add_inout(t2)", "add_scalar(orch_args.scalar(0))"]


class Steps(Kernel):
    """Its methods return it, so that a kernel reads as one chain."""

    def __init__(self, me):
        floats = np.zeros(SHAPE, np.float32)
        super().__init__(floats, floats, floats.astype(np.int32), scalars=["!pto.ptr<i64>"])
        self.me, self.row = me, self.tile(0, 1, 8)

    def _at(self, tensor, peer, row, col, cols):
        dtype, n = self.dtypes[tensor], len(self.lines)
        pointer, view = f"!pto.ptr<{dtype}>", f"!pto.tensor_view<?x?x{dtype}>"
        part = self._fresh(f"!pto.partition_tensor_view<1x{cols}x{dtype}>")
        self.add(f"""
            %own{n} = pto.load_scalar %arg3[%c{4 + self.me}] : !pto.ptr<i64> -> i64
            %its{n} = pto.load_scalar %arg3[%c{4 + peer}] : !pto.ptr<i64> -> i64
            %bytes{n} = arith.subi %its{n}, %own{n} : i64
            %elements{n} = arith.divsi %bytes{n}, %a4 : i64
            %offset{n} = arith.index_cast %elements{n} : i64 to index
            %peer{n} = pto.addptr %arg{tensor}, %offset{n} : {pointer} -> {pointer}
            %whole{n} = pto.make_tensor_view %peer{n}, shape = [%c8, %c8], strides = [%c8, %c1] : {view}""")
        where = f"offsets = [%c{row}, %c{col}], sizes = [%c1, %c{cols}]"
        self.add(f"{part} = pto.partition_view %whole{n}, {where} : {view} -> {self.types[part]}")
        return part

    def write(self, peer, value, row=0, fence=True):
        self.op("texpands", [self.constant(float(value))], self.row)
        self.op("tstore", [self.row], self._at(DATA, peer, row, 0, 8))
        self.add(FENCE if fence else "")
        return self

    def read(self, peer, row=0):
        """Copies a row of a window to the same row of the output."""
        self.op("tload", [self._at(DATA, peer, row, 0, 8)], self.row)
        self.store(self.row, OUT, f"%c{row}")
        return self

    def put(self, peer, row, atomic="none"):
        """Sends row 0 of its own window."""
        parts = [self._at(DATA, peer, row, 0, 8), self._at(DATA, self.me, 0, 0, 8)]
        types = ", ".join(self.types[name] for name in (*parts, self.row))
        attributes = f"{{atomicType = #pto<atomic_type atomic_{atomic}>}}"
        self.add(f"pto.comm.tput({', '.join(parts)}, buf({self.row}) : {types}) {attributes}\n{FENCE}")
        return self

    def notify(self, peer, value=1, op="atomic_add", cell=0):
        operands = f"{self._at(SIGNAL, peer, 0, cell, 1)}, {self.constant(value, 'i32')} : {_CELL}, i32"
        self.add(f"pto.comm.tnotify({operands}) {{notifyOp = #pto<notify_op {op}>}}")
        return self

    def wait(self, expected=1, cmp="ge", cell=0):
        operands = f"{self._at(SIGNAL, self.me, 0, cell, 1)}, {self.constant(expected, 'i32')} : {_CELL}, i32"
        self.add(f"pto.comm.twait({operands}) {{cmp = #pto<wait_cmp {cmp}>}}")
        return self

    def defer_wait(self, expected=1):
        self.parameters.append("!pto.ptr<i64>")
        operands = f"(%arg4, %arg2, %a0, %a{expected}) : (!pto.ptr<i64>, !pto.ptr<i32>, i64, i64)"
        self.add(f"func.call @pypto_register_counter_completion{operands} -> ()")
        return self


def view(storage, dtype, shape=SHAPE, start=0):
    return Tensor(storage, start, np.dtype(dtype), list(shape), dense_strides(shape))


@dataclass
class Host:
    folder: Path
    ranks: int = 2
    dispatches: list = field(default_factory=list)

    def __post_init__(self):
        self.domain = Domain(range(self.ranks), {"data": 256, "signal": 256, "more": 256})
        self.out = np.zeros((self.ranks, *SHAPE), np.float32)
        self._out = Storage("out", self.out.reshape(-1).view(np.uint8), written=True)

    def window(self, name, rank, shape=SHAPE):
        tensor = view(self.domain.buffers[name][rank], np.int32 if name == "signal" else np.float32, shape)
        return Argument(name, tensor, "inout", copied=None)

    def dispatch(self, *kernels, in_order=True, out=None, copied="inout"):
        """Gives a rank one task for each kernel. Without `in_order`, the tasks do not wait for each other."""
        rank, folder = kernels[0].me, self.folder / f"chip{len(self.dispatches)}"
        for number, kernel in enumerate(kernels):
            write_module(folder / "kernels" / "aiv" / f"k{number}.pto", kernel)
        names = "".join(f"const ChipTensor& t{n} = orch_args.tensor({n}).ref(); " for n in range(3))
        tasks = "".join(task(f"k{number}", *_ARGUMENTS) for number in range(len(kernels)))
        scope = f"PTO2_SCOPE({'' if in_order else 'PTO2ScopeMode::MANUAL'}) {{\n{tasks}}}"
        (folder / "orchestration").mkdir()
        text = f"void aicpu_orchestration_entry(const ChipTaskArgs& orch_args) {{ {names}\n{scope}\n}}\n"
        (folder / "orchestration" / "chip.cpp").write_text(text)
        output = view(self._out, np.float32, start=256 * (rank if out is None else out))
        tensors = [
            Argument("out", output, copied or "inout", copied),
            self.window("data", rank),
            self.window("signal", rank),
        ]
        self.dispatches.append(Dispatch("chip", folder, rank, tensors, [rank]))
        return self

    def run(self, timeline=None):
        (self.folder / HOST_FILE).parent.mkdir(exist_ok=True)
        (self.folder / HOST_FILE).touch()
        contexts = {rank: self.domain.context(rank) for rank in range(self.ranks)}
        execute_dispatches(self.folder, self.dispatches, contexts, "a2a3", timeline=timeline)
        return self.out[:, :, 0]


def run(folder, *kernels):
    """Runs one kernel on each rank. Returns the first column of each rank's output."""
    host = Host(folder, len(kernels))
    for kernel in kernels:
        host.dispatch(kernel)
    return host.run()
