"""What holds for every case of the `all` config, on a seeded sample."""

import ast
import json
import pickle
from types import ModuleType

import numpy as np
import pytest

from fuzzgen.generate.emit.module import module_text, program_text
from fuzzgen.generate.program import validate
from fuzzgen.ir.dataflow import tensor_traffic
from fuzzgen.ir.nodes import If, Jump, Loop, Store
from fuzzgen.ir.serial import from_json, to_json
from fuzzgen.ir.types import Tile
from fuzzgen.ir.walk import walk
from fuzzgen.oracle.evaluate import covering_tolerances, plain_tolerance
from fuzzgen.run.generated import checked_golden, module_arguments, oracle_arguments, oracle_reference
from tests.cases import sample


@pytest.fixture(params=["pl", "cann"])
def programs(request):
    return sample(request.param)


def test_every_case_verifies_and_evaluates_as_the_generator_did(programs):
    for program in programs:
        again = validate(program.case)
        for name, (value, error) in program.outputs.items():
            assert np.array_equal(again.outputs[name].value, value), program.name
            assert np.all(again.outputs[name].slack == (0 if error is None else error)), program.name


def test_every_case_survives_its_json_round_trip(programs):
    for program in programs:
        text = to_json(program.case)
        again = from_json(json.loads(text), program.name)
        assert (again, to_json(again)) == (program.case, text)


def test_a_program_whose_features_were_asked_for_can_go_to_another_process(programs):
    features = programs[0].features
    assert pickle.loads(pickle.dumps(programs[0])).features == features


def test_every_golden_is_finite_and_not_constant(programs):
    for program in programs:
        assert all(np.isfinite(value).all() and np.ptp(value) for value, _ in program.outputs.values()), program.name


def test_the_torch_golden_of_every_module_agrees_with_the_numpy_evaluation(programs):
    for program in programs:
        imports, settings, text = program_text(program)
        whole = module_text(program, "")
        ast.parse(whole)
        module = ModuleType("golden_only")
        exec(whole.replace(text, "").replace(settings, "").replace(imports, ""), vars(module))
        ours, theirs = oracle_arguments(program), module_arguments(lambda module=module: module)
        assert list(ours) == list(theirs)
        for name, argument in ours.items():
            np.testing.assert_array_equal(np.asarray(theirs[name], float), np.asarray(argument, float))
        golden = checked_golden(program, lambda module=module: module, theirs)
        assert not oracle_reference(program).wrong_elements(ours, ours | golden.expected), program.name


def test_the_plain_tolerances_of_a_module_cover_every_bound(programs):
    for program in programs:
        atol, rtol = covering_tolerances(program.case, program.outputs)
        for output in program.outputs.values():
            assert np.all(plain_tolerance(output.value, atol, rtol) >= output.slack), program.name


def sources(body):
    """The tiles that each tile is made from."""
    made = {}
    for statement in walk(body):
        if isinstance(statement, Loop):
            jumps = [each for each in statement.body if isinstance(each, Jump)]
            for n, carry in enumerate(statement.carries):
                # A loop's result stands for the carry, and a carry that only passes values on needs no result.
                made[carry.name] = (carry.init, carry.next, carry.result, *(jump.values[n] for jump in jumps))
                made[carry.result] = (carry.name,)
        elif isinstance(statement, If):
            made |= {merge.name: (merge.then, merge.orelse) for merge in statement.merges}
        elif statement.links:
            made |= {link.name: link.operands for link in statement.links}
        elif isinstance(statement, Store) and statement.read_back:
            made[statement.read_back] = (statement.value,)
        elif hasattr(statement, "name"):
            made[statement.name] = statement.operands
    return made


def test_every_value_reaches_an_output(programs):
    for program in programs:
        case = program.case
        for kernel in case.kernels:
            made = sources(kernel.body)
            live = [each.value for each in walk(kernel.body) if isinstance(each, Store)]
            for name in live:
                live += set(made[name]) - set(live)
            assert {name for name in made if isinstance(program.types[name], Tile)} == set(live), program.name
        read, _ = tensor_traffic(case)
        assert all(tensor.role.is_result or tensor.is_window or tensor.name in read for tensor in case.tensors), (
            program.name
        )
