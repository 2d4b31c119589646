"""What a program and its caller see of each other's tensors. No compiler is needed."""

import numpy as np
import pytest
import torch

from fuzzgen.emulator.arguments import Parameter
from fuzzgen.targets.pl.capturing.garbage import count_garbage, fill_with_garbage
from fuzzgen.targets.pl.capturing.simpler import Buffer, TaskArgs, Tensor
from fuzzgen.targets.pl.capturing.staging import stage


def staged(*tensors):
    """Each is the direction in the source, the direction after the passes, and a tensor."""
    given = TaskArgs()
    for *_, tensor in tensors:
        given.add_tensor(tensor)
    parameters = [Parameter(f"t{n}", each[0], np.dtype(np.float32), [8]) for n, each in enumerate(tensors)]
    return stage(parameters, [each[1] for each in tensors], given)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16, torch.float8_e4m3fn])
@pytest.mark.parametrize("part", [np.s_[:1, :2], np.s_[8:], np.s_[:, -1]], ids=["start", "rows", "column"])
def test_no_usual_check_passes_on_float_garbage(dtype, part):
    tensor = torch.zeros(16, 448, dtype=dtype)
    fill_with_garbage(tensor)
    values = tensor.float()[part]
    assert values.isnan().any() and (values.abs() > 100).any() and not (values.abs() < 100).any()


@pytest.mark.parametrize("dtype", [torch.int8, torch.uint8, torch.int16, torch.int32, torch.int64])
def test_integer_garbage_is_no_usual_padding_and_is_counted(dtype):
    tensor = torch.zeros(4096, dtype=dtype)
    fill_with_garbage(tensor)
    assert not {0, 1, -1, torch.iinfo(dtype).min, torch.iinfo(dtype).max} & set(tensor.tolist())
    tensor[:1024] = 0
    assert count_garbage(tensor) == 3072
    assert count_garbage((torch.arange(4096) % 128).to(dtype)) == 0


def test_only_an_output_loses_its_values_and_only_an_input_is_not_copied_back():
    tensors = [torch.ones(8) for _ in range(4)]
    result = staged(*zip(["In", "InOut", "Out", "In"], ["IN", "INOUT", "OUT", "OUT"], tensors, strict=True))
    assert [count_garbage(each) for each in result.arguments.values()] == [0, 0, 8, 8]
    assert (result.undefined, result.not_copied_back) == ({"t2"}, {"t0"})
    assert result.not_copied_in["t3"].tolist() == [1] * 8
    for tensor in result.arguments.values():
        tensor.fill_(5)
    assert [each[0].item() for each in tensors] == [1, 5, 5, 5]


def test_a_tensor_that_is_both_an_output_and_an_input_is_copied_in_first():
    tensor = torch.ones(8)
    assert staged(("Out", "OUT", tensor), ("In", "IN", tensor)).arguments["t1"].tolist() == [1] * 8


def test_device_memory_starts_as_garbage_and_then_keeps_its_values():
    tensor = Buffer(32).tensor([8], torch.float32).values
    assert count_garbage(tensor) == 8
    tensor.fill_(1)
    assert staged(("Out", "OUT", Tensor(tensor))).arguments["t0"].tolist() == [1] * 8
