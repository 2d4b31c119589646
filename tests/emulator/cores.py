"""Small tasks of several cores, for the tests of what runs side by side."""

from contextlib import contextmanager

import numpy as np
import pytest

from fuzzgen.emulator import Fault
from tests.emulator.snippets import Kernel, run_entry, write_module

IDENTITY = "%__pypto_spmd_block_idx: i32, %__pypto_spmd_subblock_idx: i32"


@contextmanager
def raises(kind, text=None):
    with pytest.raises(Fault, match=text) as caught:
        yield caught
    assert caught.value.kind == kind


class Core(Kernel):
    """A kernel that knows its `%block` and its `%lane`."""

    def __init__(self, *tensors, **options):
        super().__init__(*tensors, **options)
        self.add("%block = arith.index_cast %__pypto_spmd_block_idx : i32 to index")
        self.add("%lane = arith.index_cast %__pypto_spmd_subblock_idx : i32 to index")

    def function(self):
        return super().function().replace(") attributes", f", {IDENTITY}) attributes", 1)

    def index(self, operation, left, right):
        name = self._fresh("index")
        self.add(f"{name} = arith.{operation} {left}, {right} : index")
        return name

    @contextmanager
    def only(self, index, value):
        condition = self._fresh("i1")
        self.add(f"{condition} = arith.cmpi eq, {index}, %c{value} : index\nscf.if {condition} {{")
        yield
        self.add("}")

    def set(self, tensor, position, value=1.0):
        self.add(f"pto.store_scalar {self.constant(value)}, %arg{tensor}[{position}] : !pto.ptr<f32>, f32")

    def get(self, tensor, position):
        self.add(f"{self._fresh('f32')} = pto.load_scalar %arg{tensor}[{position}] : !pto.ptr<f32> -> f32")


def zeros(rows=8, cols=8):
    return np.zeros((rows, cols), np.float32)


def mixed(*tensors, arch="a2a3"):
    return Core(*tensors, arch=arch, name="cube", kind="cube"), Core(*tensors, arch=arch, name="vector")


def launch(folder, *kernels, blocks=1, lanes=2, sync_start=False):
    """Run one kernel, or a cube kernel and a vector kernel, as the only task. It may write to every tensor."""
    write_module(folder / "kernels" / "k.pto", *kernels)
    tensors = kernels[0].tensors
    if len(kernels) == 1:
        comment, submit = "// Task 0: k", "rt_submit_aiv_task(0, p);"
    else:
        second = "1" if lanes == 2 else "INVALID_KERNEL_ID"
        comment, submit = "// Group k: mixed", f"MixedKernels m = {{0, 1, {second}}}; rt_submit_task(m, p);"
    lines = [comment, "CoreTaskArgs p;", *[f"p.add_inout(t{n});" for n in range(len(tensors))]]
    lines += [f"p.launch_spec.set_block_num({blocks});", f"p.launch_spec.set_require_sync_start({int(sync_start)});"]
    return run_entry(folder, "\n".join([*lines, submit]), *tensors, outputs=len(tensors))
