"""Writes small programs in the form that the compiler emits, from a short spelling of their lines."""

import json
import re
from pathlib import Path

import numpy as np

from fuzzgen.emulator.numeric import name_of
from fuzzgen.emulator.program import execute

_META = {
    "float32": "fp32",
    "float16": "fp16",
    "float8_e4m3fn": "fp8e4m3fn",
    "float8_e8m0fnu": "fp8e8m0",
    "void8": "fp4",
}


def tile_type(rows=8, cols=8, dtype="f32", loc="vec", outer="row", inner="none_box", valid="??", pad=0, compact=False):
    fractal = 1024 if loc == "acc" else 32 if dtype.endswith("E8M0") else 512
    return (
        f"!pto.tile_buf<loc={loc}, dtype={dtype}, rows={rows}, cols={cols}, v_row={valid[0]}, "
        f"v_col={valid[1]}, blayout={outer}_major, slayout={inner}, "
        f"fractal={fractal}, pad={pad}{', compact=1' if compact else ''}>"
    )


def counting(rows=8, cols=8, dtype=np.float32):
    return (np.arange(rows * cols).reshape(rows, cols) + 1).astype(dtype)


class Kernel:
    """A kernel over 2-D tensors. In its lines, `%c7` is the index 7, and `%a7` the address 7."""

    def __init__(self, *tensors, scalars=(), arch="a2a3", name="k", kind="vector", layouts=None):
        self.tensors, self.arch, self.name, self.kind = tensors, arch, name, kind
        self.dtypes = [name_of(tensor.dtype) for tensor in tensors]
        self.parameters = [f"!pto.ptr<{dtype}>" for dtype in self.dtypes] + list(scalars)
        self.lines, self.types, self.valid = [], {}, {}
        for n, (tensor, dtype) in enumerate(zip(tensors, self.dtypes, strict=True)):
            rows, cols = tensor.shape[0], tensor.shape[1] * (2 if "f4" in dtype else 1)
            layout = (layouts or {}).get(n, "dn" if cols == 1 else "nd")
            self.add(
                f"%view{n} = pto.make_tensor_view %arg{n}, shape = [%c{rows}, %c{cols}], "
                f"strides = [%c{cols}, %c1] {{layout = #pto.layout<{layout}>}} : !pto.tensor_view<?x?x{dtype}>"
            )

    def add(self, text):
        self.lines += [line.strip() for line in text.strip().split("\n")]

    def _fresh(self, type, valid=None):
        name = f"%v{len(self.types)}"
        self.types[name], self.valid[name] = type, valid
        return name

    def constant(self, value, type="f32"):
        name = self._fresh(type)
        self.add(f"{name} = arith.constant {value} : {type}")
        return name

    def tile(self, address, rows=8, cols=8, valid=None, **layout):
        valid = valid or (rows, cols)
        name = self._fresh(tile_type(rows, cols, **layout), valid)
        extents = f"valid_row = %c{valid[0]} valid_col = %c{valid[1]}"
        place = "" if address is None else f"addr = %a{address} "
        self.add(f"{name} = pto.alloc_tile {place}{extents} : {self.types[name]}")
        return name

    def subview(self, tile, row, col, rows, cols):
        name = self._fresh(tile_type(rows, cols, valid=(rows, cols)), (rows, cols))
        where = f"{tile}[%c{row}, %c{col}] sizes [{rows}, {cols}]"
        self.add(f"{name} = pto.subview {where} : {self.types[tile]} -> {self.types[name]}")
        return name

    def op(self, name, ins, out, attributes=""):
        types = ", ".join(self.types.get(operand, "index") for operand in ins)
        self.add(f"pto.{name} ins({', '.join(ins)} : {types}) outs({out} : {self.types[out]}) {attributes}")
        return out

    def _part(self, n, tile, row):
        (rows, cols), dtype = self.valid[tile], self.dtypes[n]
        cols *= 2 if "f4" in dtype else 1
        name = self._fresh(f"!pto.partition_tensor_view<{rows}x{cols}x{dtype}>")
        self.add(
            f"{name} = pto.partition_view %view{n}, offsets = [{row}, %c0], sizes = [%c{rows}, %c{cols}] "
            f": !pto.tensor_view<?x?x{dtype}> -> {self.types[name]}"
        )
        return name

    def load(self, n, tile, row="%c0"):
        return self.op("tload", [self._part(n, tile, row)], tile)

    def store(self, tile, n, row="%c0", attributes=""):
        self.op("tstore", [tile], self._part(n, tile, row), attributes)

    def function(self):
        body = "\n".join(self.lines)
        constants = [
            f"%{kind}{value} = arith.constant {value} : {'index' if kind == 'c' else 'i64'}"
            for kind, value in sorted(set(re.findall(r"%([ac])(\d+)\b", body)))
        ]
        parameters = ", ".join(f"%arg{n}: {type}" for n, type in enumerate(self.parameters))
        kind = f"attributes {{pto.kernel_kind = #pto.kernel_kind<{self.kind}>}}"
        return "\n".join([f"func.func @{self.name}({parameters}) {kind} {{", *constants, body, "return", "}"])

    def write(self, folder):
        write_module(folder / "kernels" / "aiv" / f"{self.name}.pto", self)

    def run(self, folder):
        """Run it as the only task. The last tensor is the output."""
        self.write(folder)
        count = len(self.tensors)
        arguments = [f"add_input(t{n})" for n in range(count - 1)] + [f"add_output(t{count - 1})"]
        return run_entry(folder, task(self.name, *arguments), *self.tensors)


def _write(path: Path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def write_module(path, *kernels):
    functions = "\n".join(kernel.function() for kernel in kernels)
    _write(path, f'module attributes {{pto.target_arch = "{kernels[0].arch}"}} {{\n{functions}\n}}\n')


def task(kernel, *calls):
    lines = [f"// Task 0: {kernel}", "CoreTaskArgs p;", *[f"p.{call};" for call in calls]]
    return "\n".join(["{", *lines, "rt_submit_aiv_task(0, p);", "}", ""])


def run_entry(folder, body, *tensors, outputs=1):
    """Run `body`, in which the tensors are t0, t1 and so on. The last `outputs` of them may be written."""
    parameters = [
        {
            "name": f"t{n}",
            "direction": "InOut" if n >= len(tensors) - outputs else "In",
            "shape": list(tensor.shape),
            "dtype": _META.get(tensor.dtype.name, tensor.dtype.name),
        }
        for n, tensor in enumerate(tensors)
    ]
    _write(folder / "compiled_meta.json", json.dumps({"params": parameters}))
    names = "".join(f"const ChipTensor& t{n} = orch_args.tensor({n}).ref(); " for n in range(len(tensors)))
    header = f"void aicpu_orchestration_entry(const ChipTaskArgs& orch_args) {{ {names}"
    _write(folder / "orchestration" / "main.cpp", f"{header}\n{body}\n}}\n")
    return execute(folder, tensors).cost
