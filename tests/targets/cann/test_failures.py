import pytest

from fuzzgen.targets.cann.running.failures import of_interpreter


@pytest.mark.parametrize(
    ("cause", "verdict"),
    [
        ("std::bad_alloc", "inconclusive"),
        ("DefaultCPUAllocator: can't allocate memory: you tried to allocate 4096 bytes.", "inconclusive"),
        ("index 9 is out of range", "crash"),
    ],
)
def test_an_interpreter_that_runs_out_of_memory_blames_no_pass(cause, verdict):
    assert of_interpreter(f"ADDOpError\nthe listing\n{cause}").verdict == verdict


def test_an_error_code_on_a_line_of_its_own_is_read():
    code = "ASSERT FAILED: ErrCode: FB200A! Enum: ExecuteOperationScene::UNSUPPORTED_OPCODE"
    failure = of_interpreter(f"TANOpError\nthe listing\n{code}\nopcode [TAN] is not registered")
    assert failure.symptom == "the calculator has no TAN (FB200A)"
