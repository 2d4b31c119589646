"""Picks the op and dtype that a case must contain, from the config keys `ops` and `dtypes`."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cache

from fuzzgen.errors import InputError
from fuzzgen.generate.config.model import Entry
from fuzzgen.generate.features.registry import FEATURES
from fuzzgen.generate.features.vector.dtypes import FEATURE_OF_DTYPE
from fuzzgen.generate.program import Program
from fuzzgen.ir.limits import Row
from fuzzgen.ir.types import DType
from fuzzgen.ops import OPS
from fuzzgen.targets.target import Target

_FOR_A_CATEGORY = {"function": "functions", "reduction": "reductions", "broadcast": "broadcasts"}
_FOR_A_FAMILY = {
    "alias": ("alias",),
    "slice": ("slice",),
    "extract": ("slice",),
    "assemble": ("assemble",),
    "reshape": ("reshape",),
    "transpose": ("transpose",),
    "concat": ("concat",),
    "stack": ("concat", "stack", "assemble"),
    "fillpad": ("fillpad",),
    "padded": ("fillpad",),
    "trim": ("valid_shape",),
    "full": ("functions",),
    "cast": ("casts", "cast_chains"),
    "matmul": ("matmul", "matmul_transposed"),
    "matmul_acc": ("matmul", "matmul_loop", "matmul_transposed"),
    "move": ("mixed_kernel",),
}


@dataclass(frozen=True)
class Wish:
    op: str | None
    dtype: DType | None
    """Of the inputs."""
    backends: tuple[str, ...]
    """Those that can grant it."""
    features: tuple[str, ...]
    """They are on whatever the entry's `features` say."""
    favoured_op: str | None
    """Generators pick it first too, but a case may lack it."""

    def is_granted_by(self, program: Program) -> bool:
        return self.op is None or self.op in program.ops

    def __str__(self) -> str:
        parts = (self.op and f"the op {self.op}", self.dtype and f"inputs of {self.dtype.value}")
        return " and ".join(filter(None, parts))


def wish_for(entry: Entry, instance: int, target: Target, favoured_op: str | None, lost: Collection[str] = ()) -> Wish:
    """The listed ops take turns, and after each round of them the dtypes do. Raises `InputError`.

    An op that the installed compiler has `lost` gets no turn, unless all are lost.
    """
    _refuse_what_the_target_lacks(entry, target)
    ops, dtypes = [op for op in entry.ops.wanted if op not in lost] or entry.ops.wanted, entry.dtypes.wanted
    backends = matching(entry.backend, target.limits)
    op = ops[instance % len(ops)] if ops else None
    dtype = DType(dtypes[instance // max(len(ops), 1) % len(dtypes)].upper()) if dtypes else None
    features = [FEATURE_OF_DTYPE[dtype].name] if dtype in FEATURE_OF_DTYPE else []
    if favoured_op := op or favoured_op:
        backends = [backend for backend in backends if _rows(favoured_op, target, backend)]
        features += _features_for(favoured_op, target, backends[0])
    return Wish(op, dtype, tuple(backends), tuple(features), favoured_op)


def available_ops(entry: Entry, target: Target) -> list[str]:
    """Returns those that need no feature beyond the entry's own."""
    features = entry.features.difference(entry.dtypes.banned)
    backends = matching(entry.backend, target.limits)
    needs = {op: each for backend in reversed(backends) for op, each in _needs(target, backend).items()}
    return sorted(op for op, needed in needs.items() if needed <= features and op not in entry.ops.banned)


@cache
def _needs(target: Target, backend: str) -> dict[str, frozenset[str]]:
    ops = {op for kernel in target.limits[backend].kernels.values() for op in kernel.ops}
    return {op: frozenset(_features_for(op, target, backend)) for op in ops}


def _refuse_what_the_target_lacks(entry: Entry, target: Target) -> None:
    backends = matching(entry.backend, target.limits)
    for op in entry.ops.wanted:
        if not any(_rows(op, target, backend) for backend in backends):
            where = " on ".join(filter(None, (target.name, " or ".join(backends))))
            raise InputError(f"{entry.name}: ops: {where} has no op {op}. Remove it, or choose another target.")
    for name in entry.dtypes.wanted:
        if name != "fp32" and name not in target.features:
            raise InputError(f"{entry.name}: dtypes: fuzzgen writes no {name} for {target.name}. Remove it.")


def matching(wanted: str, offered: Collection[str]) -> list[str]:
    """A target that does not have the wanted option ignores the key."""
    return [each for each in offered if each.lower() == wanted] or list(offered)


def _rows(op: str, target: Target, backend: str) -> dict[str, Row]:
    """Returns them by the style of kernel."""
    return {style: kernel.ops[op] for style, kernel in target.limits[backend].kernels.items() if op in kernel.ops}


def _features_for(op: str, target: Target, backend: str) -> list[str]:
    record, rows = OPS[op], _rows(op, target, backend)
    features = [name for name, feature in FEATURES.items() if op in feature.ops]
    if not features and record.category in _FOR_A_CATEGORY:
        features = [_FOR_A_CATEGORY[record.category]]
    elif not features:
        features = list(_FOR_A_FAMILY.get(record.form.family, ()))
    if "function" not in rows:
        features.append("tensor_level")
    row = next(iter(rows.values()))
    if DType.FP32 not in row.dtypes:
        features += [feature.name for dtype, feature in FEATURE_OF_DTYPE.items() if dtype in row.dtypes][:1]
    if 2 not in row.ranks and record.form.family.startswith("matmul"):
        features.append("matmul_batch")
    return [name for name in features if name in target.features]
