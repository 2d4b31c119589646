"""One try at a case: it fills each node of the graph with a drawn kernel generator, avoiding known bugs."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from fuzzgen.generate.builder.builder import Builder
from fuzzgen.generate.builder.feature import CaseEditor, KernelGenerator, KernelRequest
from fuzzgen.generate.builder.refusals import Ending, require_interesting
from fuzzgen.generate.config.model import Entry
from fuzzgen.generate.config.size import most_ops
from fuzzgen.generate.features.kernels.vector_kernels import VECTOR_KERNEL
from fuzzgen.generate.program import Program, check_types, validate
from fuzzgen.generate.steering.guard import Guard
from fuzzgen.generate.steering.repairing import Unwanted
from fuzzgen.generate.whole_cases.graph import draw_graph
from fuzzgen.generate.whole_cases.inputs import Inputs
from fuzzgen.ir.case import Case, Role, Tensor
from fuzzgen.ir.nodes import Call
from fuzzgen.ir.walk import find, use_counts
from fuzzgen.kernel_facts.facts import facts_of
from fuzzgen.oracle.evaluate import evaluate, expected_of

_TRIES_FOR_A_NODE = 5
_FEATURE_WEIGHT = 3.0
"""Against 1 for the plain vector kernel. It falls once the case has the feature."""


class Assembly:
    def __init__(self, b: Builder, entry: Entry, options: Case, avoid: Sequence[Unwanted]) -> None:
        """`options` is the case so far, without tensors, kernels or statements."""
        self._builder, self._entry, self._guard = b, entry, Guard(b, entry, options, avoid)
        self._avoids = bool(avoid)
        b.guard = self._guard if avoid else None

    def program(self) -> Program:
        """Raises one of `REFUSALS`."""
        b, entry = self._builder, self._entry
        graph, inputs = draw_graph(b.rng, entry.mode, b.rng.randint(*entry.num_kernels)), Inputs(b, entry)
        results: list[Tensor] = []
        for number, node in enumerate(graph):
            fed, final = [results[source] for source in node.fed_by], number == len(graph) - 1
            if node.is_merge:
                request = KernelRequest(tuple(fed), final, ops=len(fed) - 1 + b.rng.randint(0, 1))
                results.append(self._fill(request, []))
            else:
                tensors = inputs.of_kernel(number, fed, len(fed) + node.own_inputs)
                ops = b.rng.randint(entry.num_ops_range[0], most_ops(entry, len(graph)))
                request = KernelRequest(tensors, final, ops)
                drawable = [each for each in b.policy.generators if isinstance(each, KernelGenerator)]
                results.append(self._fill(request, [each for each in drawable if each.fits(request)]))
            self._forget_all_but({source for later in graph[number + 1 :] for source in later.fed_by}, results)
        return self._finished()

    def _forget_all_but(self, needed: set[int], results: Sequence[Tensor]) -> None:
        """Frees the scratch tensors that feed no later node."""
        kept = {result.name for number, result in enumerate(results) if number in needed}
        tensors = self._builder.tensors.by_name.values()
        dead = [tensor.name for tensor in tensors if tensor.role is Role.SCRATCH and tensor.name not in kept]
        self._builder.block.samples[0].memory.forget(dead)

    def _fill(self, request: KernelRequest, drawable: Sequence[KernelGenerator]) -> Tensor:
        b, generators = self._builder, [VECTOR_KERNEL, *drawable]
        for _ in range(_TRIES_FOR_A_NODE):
            (generator,) = b.rng.choices(generators, [self._weight(each) for each in generators])
            if result := b.attempt(generator.name, partial(self._build, generator, request)):
                return result
            if b.tally.endings[VECTOR_KERNEL.name][Ending.AVOIDED]:
                # The inputs themselves probably lead to the trigger, so one more try must do.
                break
        return self._build(VECTOR_KERNEL, request)

    def _weight(self, generator: KernelGenerator) -> float:
        if generator is VECTOR_KERNEL:
            return 1.0
        b = self._builder
        runs, refusals = b.state.runs[generator.name], b.tally.refusals(generator.name)
        bias = b.policy.generators.get(generator, 0.0)
        return _FEATURE_WEIGHT * generator.weight * bias / (1 + 4 * runs + 2 * refusals)

    def _build(self, generator: KernelGenerator, request: KernelRequest) -> Tensor:
        b = self._builder
        before = len(b.block.statements)
        result = generator.build(b, request)
        if self._avoids:
            called = {call.kernel for call in find(tuple(b.block.statements[before:]), Call)}
            self._guard.repair_called_kernels(self._case(), sorted(called))
        return result

    def _finished(self) -> Program:
        b = self._builder
        if self._avoids:
            # A later call or another option can complete a trigger in an earlier kernel.
            self._guard.repair_called_kernels(
                case := self._case(), [kernel.name for kernel in case.kernels], is_last=True
            )
        case = self._case()
        if self._guard.has_changed_a_called_kernel:
            program = validate(case)
        else:
            program = Program(case, check_types(case), *expected_of(case, b.block.samples[0].memory))
        self._check_outputs(program)
        editors = [each for each in b.policy.generators if isinstance(each, CaseEditor)]
        for editor in sorted(editors, key=lambda each: each.turn):
            program = b.attempt(editor.name, partial(self._edited, editor, program)) or program
        return program

    def _edited(self, editor: CaseEditor, program: Program) -> Program:
        case = editor.build(self._builder, program.case)
        require_interesting(case != program.case, "there is nothing to change")
        types = check_types(case)
        if self._avoids:
            self._guard.refuse_triggers(facts_of(case, types, case.kernels))
        edited = Program(case, types, *evaluate(case, types))
        self._check_outputs(edited)
        return edited

    def _check_outputs(self, program: Program) -> None:
        settings = self._builder.settings
        for output in program.outputs.values():
            require_interesting(settings.constant_inputs or np.ptp(output.value), "an output is constant")
            require_interesting(not settings.exact or not np.any(output.slack), "an output is not exact")

    def _case(self) -> Case:
        b = self._builder
        main = tuple(b.block.statements)
        used = use_counts(main)
        tensors = [tensor for name, tensor in b.tensors.by_name.items() if name in used]
        return replace(
            self._guard.options,
            tensors=tuple(sorted(tensors, key=lambda tensor: tensor.role is not Role.INPUT)),
            kernels=tuple(kernel for name, kernel in b.kernels.items() if name in used),
            main=main,
            arguments=tuple(argument for name, argument in b.arguments.items() if name in used),
        )
