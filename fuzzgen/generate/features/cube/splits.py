"""Settings of a kernel or a loop that change no value: the split between lanes, queue slots and pipeline stages."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace

from fuzzgen.generate.builder.builder import Builder
from fuzzgen.generate.builder.feature import CaseEditor, Feature, Group, KernelGenerator, KernelRequest, OpGenerator
from fuzzgen.generate.builder.grow import grow, grow_a_little
from fuzzgen.generate.builder.values import combine, fresh, store_in_new_output, unmarked
from fuzzgen.generate.features.control_flow.indices import RUNTIME_SCALARS, runtime_data
from fuzzgen.generate.features.cube.crossings import new_matmul, on_vector_unit
from fuzzgen.generate.features.cube.matmuls import ACCUMULATOR_CASTS, EMPTY_ACCUMULATOR, IMPLICIT_MOVES, MATMUL_BIAS
from fuzzgen.generate.features.cube.mixed import MIXED, MIXED_BLOCKS, READ_BACK, has_matrices, mixed_kernel
from fuzzgen.generate.features.kernels.kernel_styles import new_kernel
from fuzzgen.generate.features.kernels.vector_kernels import vector_kernel
from fuzzgen.ir.case import Case, Kernel, Tensor
from fuzzgen.ir.index import arith
from fuzzgen.ir.nodes import Axis, Loop, Statement
from fuzzgen.ir.types import DType, Invalid, Space, Tile
from fuzzgen.ir.verify import verify
from fuzzgen.ir.walk import defined_names, rewrite
from fuzzgen.ops import FORMS

_AXES: tuple[Axis, ...] = (0, 1)


def _with_first_valid(b: Builder, case: Case, changes: Callable[[Kernel], Iterable[Kernel]]) -> Case:
    """Each kernel becomes the first of its changed forms that the target allows."""
    for position, kernel in enumerate(case.kernels):
        for changed in changes(kernel):
            with suppress(Invalid):
                edited = replace(case, kernels=(*case.kernels[:position], changed, *case.kernels[position + 1 :]))
                verify(edited, FORMS, b.limits)
                case = edited
                break
    return case


def _is_mixed(b: Builder, kernel: Kernel) -> bool:
    types = (b.types.get(name) for name in defined_names(kernel.body))
    return {Space.ACCUMULATOR, Space.VECTOR} <= {tile.space for tile in types if isinstance(tile, Tile)}


def split_kernels(b: Builder, case: Case) -> Case:
    def splits(kernel: Kernel) -> Iterator[Kernel]:
        if _is_mixed(b, kernel) or b.chance(0.15):
            yield from (replace(kernel, split=axis) for axis in b.rng.sample(_AXES, len(_AXES)))

    return _with_first_valid(b, case, splits)


def size_queues(b: Builder, case: Case) -> Case:
    def sizes(kernel: Kernel) -> Iterator[Kernel]:
        if _is_mixed(b, kernel):
            yield from (replace(kernel, slots=slots) for slots in b.rng.sample((1, 2, 3, 4, 8), 2))

    return _with_first_valid(b, case, sizes)


def kernel_for_a_pair(b: Builder, request: KernelRequest) -> Tensor:
    """Adds a mixed kernel that writes all its moves."""
    b.policy.disable((IMPLICIT_MOVES, ACCUMULATOR_CASTS, MATMUL_BIAS, EMPTY_ACCUMULATOR, READ_BACK))
    return mixed_kernel(b, request)


def write_pairs(b: Builder, case: Case) -> Case:
    def pairs(kernel: Kernel) -> Iterator[Kernel]:
        if _is_mixed(b, kernel):
            yield replace(kernel, style="function", pair=b.rng.choice(("same_parameters", "own_parameters")))

    return _with_first_valid(b, case, pairs)


def change_stages(b: Builder, case: Case) -> Case:
    def staged(loop: Statement) -> Statement:
        if isinstance(loop, Loop) and loop.kind == "pipeline":
            return replace(loop, stages=b.rng.choice((1, 3, 3, 4, 4)))
        return loop

    return _with_first_valid(b, case, lambda kernel: [replace(kernel, body=rewrite(kernel.body, staged))])


def pipelined_loop(b: Builder, x: str) -> str:
    """It loads a tile in each iteration, which is what a pipeline overlaps. The stages need not divide their number."""
    count = b.rng.randint(2, 9)
    stop = arith("min", arith("+", runtime_data(b), count // 2), count) if b.maybe(RUNTIME_SCALARS) else count
    with b.loop(stop, b.rng.choice((0, 0, 0, 1)), kind="pipeline", carry=[unmarked(b, x)]) as loop:
        term = grow(b, fresh(b, replace(b.tile(x), marked=False), differs=True), b.rng.randint(0, 2))
        loop.next(unmarked(b, combine(b, loop.value, term)))
    return loop.result


def epilogue_on_a_tail(b: Builder, request: KernelRequest) -> Tensor:
    """Adds, beside the usual kernel, a matmul of a few rows whose result only passes through vector ops."""
    shape = (b.rng.choice((16, 32)), b.rng.choice((32, 64)))
    valid = (b.rng.randint(2, shape[0] - 1), shape[1]) if b.chance(0.7) else (shape[0], b.rng.randint(1, shape[1] - 1))
    with new_kernel(b, shape) as kernel:
        total = new_matmul(b, Tile(shape, DType.FP32, valid))
        store_in_new_output(b, grow_a_little(b, on_vector_unit(b, total)))
    b.add(kernel.call)
    return vector_kernel(b, request)


VECTOR_SPLIT = Feature(
    "vector_split",
    Group.CUBE,
    "`pl.split`: the compiler halves the vector work by rows or by columns",
    lambda facts: facts.kernel.split is not None,
    (MIXED, CaseEditor(split_kernels, turn=3)),
)
SPLIT_TAILS = Feature(
    "split_tails",
    Group.CUBE,
    "`pl.split` of a matmul that is only partly valid",
    lambda facts: facts.kernel.split is not None and any(tile.valid for tile in facts.tiles),
    (KernelGenerator(epilogue_on_a_tail, weight=0.5), *VECTOR_SPLIT.generators[1:]),
)
QUEUE_SLOTS = Feature(
    "queue_slots",
    Group.CUBE,
    "`pl.cross_core_slot`: the depth of the queues between cube and vector unit",
    lambda facts: facts.kernel.slots,
    (MIXED, CaseEditor(size_queues, turn=3)),
)
EXPLICIT_PIPES = Feature(
    "explicit_pipes",
    Group.CUBE,
    "A mixed kernel written as an AIC and an AIV function, with `tpush`, `tpop` and `tfree`",
    lambda facts: facts.kernel.pair,
    (KernelGenerator(kernel_for_a_pair, weight=2.0, fits=has_matrices), CaseEditor(write_pairs, turn=3)),
    likes=(VECTOR_SPLIT, MIXED_BLOCKS),
).as_rare()
PIPELINE_STAGES = Feature(
    "pipeline_stages",
    Group.CONTROL_FLOW,
    "A pipelined loop with one, three or four stages",
    lambda facts: any(loop.stages != 2 for loop in facts.body.of(Loop)),
    (OpGenerator(pipelined_loop, opens="loop"), CaseEditor(change_stages, turn=3)),
)
