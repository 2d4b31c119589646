"""Kernels with flags, run as if the assembler had written them."""

import shutil

import numpy as np

from fuzzgen.emulator import Fault
from fuzzgen.emulator.pipelines.timeline import Timeline
from fuzzgen.emulator.program import execute
from tests.emulator.cores import Core, launch
from tests.emulator.snippets import counting


class Flagged(Core):
    def __init__(self, rows=8, cols=8, **options):
        super().__init__(counting(4 * rows, cols), np.zeros((4 * rows, cols), np.float32), **options)
        self.shape = rows, cols

    def buffer(self, number):
        return self.tile(number * self.shape[0] * self.shape[1] * 4, *self.shape)

    def set_flag(self, source, target, event=0):
        self.add(f"pto.set_flag[<PIPE_{source}>, <PIPE_{target}>, <EVENT_ID{event}>]")

    def wait_flag(self, source, target, event=0):
        self.add(f"pto.wait_flag[<PIPE_{source}>, <PIPE_{target}>, <EVENT_ID{event}>]")

    def flag(self, source, target):
        self.set_flag(source, target)
        self.wait_flag(source, target)

    def barrier(self, pipe):
        self.add(f"pto.barrier <PIPE_{pipe}>")


def rerun(folder, *tensors, assembled=False, **options):
    """Run what is in `folder` again, and return its timeline."""
    for file in folder.rglob("*.pto"):
        shutil.copy(file, file.with_suffix(".mlir"))
    timeline = Timeline(keep_spans=True)
    execute(folder, tensors, timeline=timeline, assembled=assembled, **options)
    return timeline


def timeline_of(folder, *kernels, assembled=False, **options):
    launch(folder, *kernels, **options)
    return rerun(folder, *kernels[0].tensors, assembled=assembled)


def fault_of(folder, kernel):
    """The first line of the kernel's fault of synchronisation, or None."""
    try:
        timeline_of(folder, kernel, assembled=True)
    except Fault as fault:
        assert fault.kind == "synchronisation"
        return fault.detail.partition("\n")[0]
    return None
