"""Draws one whole case from a config entry."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from random import Random

import numpy as np

from fuzzgen.config.model import Entry
from fuzzgen.errors import InputError
from fuzzgen.generate.draft import Draft
from fuzzgen.generate.graph import Sources, plan
from fuzzgen.generate.moves import MOVES
from fuzzgen.generate.policy import draw_policy
from fuzzgen.generate.stages import STAGES
from fuzzgen.generate.stages.vector import Request, Stage, plain_stage
from fuzzgen.ir.nodes import Call, Case, Read, Role, Tensor
from fuzzgen.ir.types import DType, Invalid, Shape, require
from fuzzgen.ir.walk import use_counts, walk
from fuzzgen.oracle.evaluate import results, tolerance
from fuzzgen.program import Program
from fuzzgen.targets.target import Target
from fuzzgen.traits.case import Trigger, traits_by_kernel, triggers
from fuzzgen.traits.features import RESPELLINGS

_FOCUSED_TRIES, _CHOOSY_TRIES, _CASE_TRIES = 10, 30, 45
"""After so many tries a case lets go of its focus, then of steering and of fitting the tolerance, then gives up."""
_STAGE_TRIES = 5
_PLAIN = Stage(plain_stage, ())
_STAGE_WEIGHT = 3.0
"""Against 1 for the plain stage, until the case has one."""
_COMMON = frozenset({"for_loop", *RESPELLINGS})
"""Letting one of these go does not help: other features make loops too, and respellings are already fixed."""
_CUBE = ("matmul", "matmul_loop", "matmul_branch", "matmul_transposed", "matmul_batch", "mixed_kernel")
_BY_ROWS = ("gather_rows", "scatter_rows", "segments", "moe_finalize", "moe_re_routing")


def generate(
    entry: Entry, instance: int, target: Target, avoid: Sequence[Trigger] = (), focus: Sequence[str] = ()
) -> Program:
    """The case depends on nothing but the arguments. It has no trigger of `avoid`, unless the entry forces one."""
    rng = Random(f"{entry.seed}/{entry.name}/{instance}")
    reason = None
    with np.errstate(all="ignore"):
        for attempt in range(_CASE_TRIES):
            choosy = attempt < _CHOOSY_TRIES
            try:
                program = _Author(
                    rng, entry, target, avoid if choosy else (), focus if attempt < _FOCUSED_TRIES else ()
                ).write()
                require(not choosy or _within_tolerance(program), "a correct compiler could exceed atol and rtol")
                return program
            except Invalid as error:
                reason = error
    raise InputError(f"{entry.name}: no valid case in {_CASE_TRIES} tries. The last one failed because {reason}.")


def _within_tolerance(program: Program) -> bool:
    case, outputs = program.case, program.outputs.values()
    derived = case.atol is None and case.rtol is None
    return derived or all(np.all(output.slack <= tolerance(case, output)) for output in outputs)


class _Author:
    def __init__(
        self, rng: Random, entry: Entry, target: Target, avoid: Sequence[Trigger], focus: Sequence[str]
    ) -> None:
        policy = draw_policy(rng, entry, target, focus)
        backend = _option(rng, entry.backend, list(target.limits))
        self.draft = Draft(rng, policy, target.limits[backend], MOVES)
        self.draft.forgo(trait for trigger in avoid if len(trigger) == 1 for trait in trigger)
        self.entry, self.avoid = entry, avoid
        self.options = Case(
            entry.name,
            target.name,
            (),
            (),
            (),
            backend=backend,
            planner=_option(rng, entry.planner, target.planners),
            respellings=tuple(name for name in RESPELLINGS if self.draft.has(name)),
            description=entry.description,
            atol=entry.atol,
            rtol=entry.rtol,
        )
        halves_and_integers = [each for each in DType if self.draft.maybe(each.value.lower())]
        self.dtype = rng.choice(halves_and_integers or [DType.FP32])
        listed = entry.input_shapes_list
        self.shape = entry.shape or (listed[0][0] if listed else self._any_shape())
        self.shared: dict[tuple[int, Shape], Tensor] = {}

    def write(self) -> Program:
        draft, rng, entry = self.draft, self.draft.rng, self.entry
        count = rng.randint(*entry.num_kernels)
        stages = plan(rng, entry.mode, count)
        made: list[Tensor] = []
        for number, sources in enumerate(stages):
            merging = number >= count
            inputs = self._inputs(number, sources, made, merging)
            ops = len(inputs) - 1 + rng.randint(0, 1) if merging else rng.randint(*entry.num_ops_range)
            made.append(self._stage(Request(inputs, number == len(stages) - 1, ops), merging))
        case = self._case()
        outputs = results(case, draft.memory)
        for output in outputs.values():
            require(draft.policy.constant_inputs or np.ptp(output.value), "an output is constant")
        program = Program(case, draft.types, outputs)
        self._steer(program.traits if self.avoid else [])
        return program

    def _any_shape(self) -> Shape:
        draft, rng = self.draft, self.draft.rng
        rows, columns = rng.choice((8, 16, 16, 32, 32, 48, 64)), rng.choice((8, 16, 32, 32, 64))
        if draft.has(*_CUBE):
            rows, columns = max(rows, 16), max(columns, 32)
        elif draft.maybe("tails"):
            rows, columns = rows + rng.randint(1, 7), max(columns, 16) + rng.choice((0, 0, 4, 11))
        if draft.has(*_BY_ROWS):
            return min(rows, 16), max(columns, 16)
        if self.dtype.size == 2 or draft.has("casts", "fp16", "bf16"):
            columns = max(columns, 16)
        if draft.maybe("matmul_batch", 0.8) or draft.maybe("rank3"):
            return rng.randint(2, 3), min(rows, 32), min(columns, 32)
        return (rows * columns // 4,) if draft.maybe("rank1") else (rows, columns)

    def _inputs(self, number: int, sources: Sources, made: list[Tensor], merging: bool) -> tuple[Tensor, ...]:
        listed = () if merging else self.entry.input_shapes_list[number : number + 1]
        shapes = listed[0] if listed else (self.shape,) * len(sources)
        fed = [made[source] for source in sources if source is not None]
        if not listed and self.draft.has(*_BY_ROWS):
            shapes = shapes[:1]
        own = [self._input(position, shape) for position, shape in enumerate(shapes) if position >= len(fed)]
        return (*fed, *own)

    def _input(self, position: int, shape: Shape) -> Tensor:
        """Outside `sequential` mode, kernels share the inputs that they have in the same place."""
        if self.entry.mode == "sequential" or (position, shape) not in self.shared:
            dynamic = self.draft.maybe("dynamic_dims", 0.7) and shape[0] > 1
            self.shared[position, shape] = self.draft.input(shape, self.dtype, dynamic=dynamic)
        return self.shared[position, shape]

    def _stage(self, request: Request, merging: bool) -> Tensor:
        draft = self.draft
        stages = [_PLAIN, *(stage for stage in STAGES if not merging and draft.has(*stage.features))]
        for _ in range(_STAGE_TRIES):
            (stage,) = draft.rng.choices(stages, [self._weight(stage) for stage in stages])
            with suppress(Invalid):
                return self._build(stage, request)
            draft.refusals[stage.build.__name__] += 1
        return self._build(_PLAIN, request)

    def _build(self, stage: Stage, request: Request) -> Tensor:
        draft, earlier = self.draft, len(self.draft.kernels)
        undo = draft.checkpoint()
        try:
            result = stage.build(draft, request)
            if self.avoid:
                case = self._case()
                self._steer(traits_by_kernel(case, draft.types, case.kernels[earlier:]))
        except Invalid:
            undo()
            raise
        draft.counts[stage.build.__name__] += 1
        return result

    def _weight(self, stage: Stage) -> float:
        if not stage.features:
            return 1.0
        leaning = max(self.draft.policy.weights.get(feature, 0.0) for feature in stage.features)
        made, refused = (counts[stage.build.__name__] for counts in (self.draft.counts, self.draft.refusals))
        return _STAGE_WEIGHT * stage.weight * leaning / (1 + 4 * made + 2 * refused)

    def _steer(self, kernels: Sequence[frozenset[str]]) -> None:
        for trigger in self.avoid:
            if any(triggers(trigger, traits) for traits in kernels):
                # Drawing again from the same features would mostly give the same trigger.
                culprits = sorted(trigger & self.draft.policy.on - _COMMON)
                self.draft.forgo(self.draft.rng.sample(culprits, min(len(culprits), 1)))
                raise Invalid("every kernel drawn had the trigger of a known bug")

    def _case(self) -> Case:
        draft = self.draft
        main = tuple(draft.main)
        used = {name for each in walk(main) if isinstance(each, Call) for name in each.tensors}
        used.update(each.tensor for each in walk(main) if isinstance(each, Read))
        tensors = sorted(
            (each for each in draft.tensors.values() if each.name in used),
            key=lambda each: each.role is not Role.INPUT,
        )
        uses = use_counts(main)
        arguments = tuple(argument for argument in draft.arguments.values() if uses[argument.name])
        return replace(
            self.options,
            tensors=tuple(tensors),
            kernels=tuple(draft.kernels.values()),
            main=main,
            arguments=arguments,
        )


def _option(rng: Random, wanted: str, offered: Sequence[str]) -> str:
    """A target that does not have the option ignores the key."""
    return rng.choice([each for each in offered if each.lower() == wanted] or offered)
