"""Tensors as values of the orchestration function: carried by loops, swapped, chosen by branches, updated again and
again, reused.
"""

from dataclasses import replace

from fuzzgen.generate.builder.builder import Builder
from fuzzgen.generate.builder.feature import Feature, Group, KernelGenerator, KernelRequest
from fuzzgen.generate.features.control_flow.indices import condition_on
from fuzzgen.generate.features.control_flow.scalars import entry_scalar
from fuzzgen.generate.features.kernels.vector_kernels import vector_call
from fuzzgen.generate.features.orchestration.bands import entry_loop_kind
from fuzzgen.generate.features.orchestration.calls import new_scratch, with_half_the_ops
from fuzzgen.generate.features.spelling.syntax import JIT
from fuzzgen.ir.case import Role, Tensor
from fuzzgen.ir.dataflow import call_traffic
from fuzzgen.ir.nodes import Call, If, Loop
from fuzzgen.ir.types import TensorValue, require
from fuzzgen.kernel_facts.facts import Facts


def _computed(b: Builder, request: KernelRequest) -> Tensor:
    """Returns a scratch tensor that a short kernel has filled."""
    scratch = new_scratch(b, request)
    b.add(vector_call(b, replace(request, ops=1), scratch))
    return scratch


def _result_from(b: Builder, request: KernelRequest, *inputs: Tensor) -> Tensor:
    output = request.result(b)
    b.add(vector_call(b, replace(request, inputs=inputs, ops=len(inputs)), output))
    return output


def two_buffers_in_turn(b: Builder, request: KernelRequest) -> Tensor:
    """Each iteration reads the buffer that the one before wrote, and writes the other."""
    buffers = [_computed(b, request).name, new_scratch(b, request).name]
    with b.loop(b.rng.randint(1, 3), carry=buffers) as loop:
        source, destination = map(b.tensor, loop.values)
        b.add(vector_call(b, replace(with_half_the_ops(request), inputs=(source,)), destination))
        loop.next(destination.name, source.name)
    return _result_from(b, request, b.tensor(loop.result))


def updated_in_a_loop(b: Builder, request: KernelRequest) -> Tensor:
    """A kernel updates a scratch tensor in each iteration, under its own name or as a carried value."""
    total = _computed(b, request)
    carry = [total.name] if b.chance(0.4) else []
    kind = "range" if carry else entry_loop_kind(b, independent=False)
    with b.loop(b.rng.randint(2, 3), kind=kind, carry=carry) as loop:
        updated = b.tensor(loop.value) if carry else total
        others = request.inputs[:1] if b.chance(0.5) else ()
        b.add(vector_call(b, replace(with_half_the_ops(request), inputs=(updated, *others)), updated))
    return _result_from(b, request, b.tensor(loop.result) if carry else total)


def one_of_two_tensors(b: Builder, request: KernelRequest) -> Tensor:
    first, second = _computed(b, request), _computed(b, request)
    with b.branch(condition_on(b, entry_scalar(b))) as branch:
        branch.then(first.name)
        branch.otherwise(second.name)
    # The other tensor is read too, or the kernel that filled it would not matter.
    return _result_from(b, request, b.tensor(branch.result), first, second)


def buffer_used_twice(b: Builder, request: KernelRequest) -> Tensor:
    """The second kernel that writes the buffer is told to wait for the one that reads its first contents."""
    buffer, copy = _computed(b, request), new_scratch(b, request)
    require(not b.has(JIT), "under `@pl.jit` only a scope can name its task")
    reader = replace(vector_call(b, replace(request, inputs=(buffer,), ops=1), copy), task=b.name("k"))
    b.add(reader)
    assert reader.task
    b.add(replace(vector_call(b, with_half_the_ops(request), buffer), after=(reader.task,)))
    return _result_from(b, request, buffer, copy)


def _hands_on_a_tensor(kind: type[Loop | If], facts: Facts) -> bool:
    return any(isinstance(facts.types[name], TensorValue) for each in facts.entry.of(kind) for name in each.results)


def updates_scratch_in_a_loop(facts: Facts) -> bool:
    outputs = {tensor.name for tensor in facts.case.results}
    updated = {tensor.name for tensor in facts.kernel.tensors if tensor.role is Role.INOUT} - outputs
    return bool(updated) and any(isinstance(each, Loop) for call in facts.calls for each in call.around)


def _overwrites_what_was_read(facts: Facts) -> bool:
    read: set[str] = set()
    for call in facts.entry.of(Call):
        traffic = call_traffic(call, facts.case)
        if call.kernel == facts.kernel.name and call.after and traffic.written & read:
            return True
        read |= traffic.read
    return False


def _is_static(request: KernelRequest) -> bool:
    return all(tensor.is_static for tensor in request.inputs)


TENSOR_CARRIES = Feature(
    "tensor_carries",
    Group.ORCHESTRATION,
    "A loop of the orchestration function that carries tensors, updates them or swaps them",
    lambda facts: _hands_on_a_tensor(Loop, facts) or updates_scratch_in_a_loop(facts),
    (KernelGenerator(two_buffers_in_turn, 0.4, _is_static), KernelGenerator(updated_in_a_loop, 0.7, _is_static)),
)
TENSOR_CHOICE = Feature(
    "tensor_choice",
    Group.ORCHESTRATION,
    "A branch of the orchestration function that gives one of two tensors",
    lambda facts: _hands_on_a_tensor(If, facts),
    (KernelGenerator(one_of_two_tensors, 0.5, _is_static),),
).as_rare()
WRITE_AFTER_READ = Feature(
    "write_after_read",
    Group.TASKS,
    "A task overwrites what an earlier one read, ordered by a dependency",
    _overwrites_what_was_read,
    (KernelGenerator(buffer_used_twice, 0.6, _is_static),),
).as_rare()
