import textwrap

import pytest

from fuzzgen.emulator.errors import Fault, FaultKind, Malformed, Place, Source, Unsupported
from fuzzgen.targets.driver import Verdict
from fuzzgen.targets.pl.running import failures

PLACE = Place(Source("kernels/aiv/k.pto", ["pto.tsort32 ins(%x)"]), 1, "pto.tsort32")


class InternalError(RuntimeError):
    pass


class ParserTypeError(Exception):
    pass


def check(text, span="/home/me/case.py:12:9"):
    return (
        f"{text} [{span}]\nCheck failed: it != end at /src/ir/pass.cpp:81"
        "\n\nC++ Traceback (most recent call last):\n File pass.cpp, line 81\n"
    )


def report(name):
    return Exception(
        "Verification failed after 'Simplify' for properties {SSAForm}:\nIR Verification Report\n"
        "[1] WARNING - Unused\n  Message: never read\n\n"
        f"[2] ERROR - SSAVerify\n  Message: Variable '{name}' used outside its defining scope\n"
        "  In function 'kernel':\ndef kernel(): ...\n  Location: /home/me/case.py:3:1\n"
    )


def codegen_report(function, text):
    table = "\n".join(f"  {function} | {line}" for line in textwrap.wrap(text, 30))
    return f"2 function(s) failed:\n{table}\n\n  [{function}]\n{check(text)}\n{'=' * 72}\n  [other]\nlater"


@pytest.mark.parametrize(
    ("error", "verdict"),
    [
        (ValueError(check("the step must be positive")), Verdict.REJECTED),
        (NotImplementedError("no lowering yet"), Verdict.REJECTED),
        (ValueError(check("Internal error: no mapping")), Verdict.CRASH),
        (InternalError(check("no mapping")), Verdict.CRASH),
        (AssertionError(), Verdict.CRASH),
        (IndexError("map::at"), Verdict.CRASH),
        (report("x"), Verdict.CRASH),
    ],
)
def test_in_a_pass_only_a_check_for_users_is_a_refusal(error, verdict):
    failure = failures.pass_failure(error, "Simplify")
    assert (failure.verdict, failure.stage) == (verdict, "Simplify")


@pytest.mark.parametrize(
    ("error", "verdict"),
    [
        (ParserTypeError("Cannot reassign 'x'"), Verdict.REJECTED),
        (report("x"), Verdict.REJECTED),
        (InternalError(check("null type")), Verdict.CRASH),
        (ParserTypeError("Failed to parse function 'f': Internal error: null type"), Verdict.CRASH),
    ],
)
def test_in_the_front_end_only_a_broken_invariant_is_a_crash(error, verdict):
    failure = failures.front_end_failure(error)
    assert (failure.verdict, failure.stage) == (verdict, "parse")


def test_copies_of_one_error_share_a_symptom_without_names_numbers_or_paths():
    texts = [
        check("tile.row_sum of v3__ssa_v0 in 'merge' needs 32 bytes, got [16, 3] (FP32) in /tmp/a/b.pto"),
        check("tile.row_sum of t_1 in 'k' needs 64 bytes, got [4, (2, 5), 1] (f16) in /x/y.pto", "k.py:1:2"),
    ]
    symptoms = {failures.pass_failure(InternalError(text), "P").symptom for text in texts}
    assert symptoms == {"internal error: tile.row_sum of in needs bytes got in"}


def test_errors_of_different_ops_have_different_symptoms():
    assert failures.plain_words("bad op 'tile.add'") != failures.plain_words("bad op 'tile.mul'")


def test_a_message_keeps_the_names_and_drops_the_cpp_details():
    failure = failures.pass_failure(InternalError(check("Internal error: no buffer for 'x_1'")), "P")
    assert failure.message == "internal error: no buffer for 'x_1'"


def test_a_check_without_a_text_is_known_by_its_condition():
    assert failures.pass_failure(InternalError(check("")), "P").message.endswith("check failed: it != end")


def test_a_long_message_is_cut():
    assert len(failures.pass_failure(ValueError("word " * 9999), "P").message) < 700


def test_a_verifier_report_is_known_by_its_first_error():
    first, second = (failures.pass_failure(report(name), "Simplify") for name in ("x", "long_name_3"))
    assert first.symptom == second.symptom == "verifier SSAVerify: Variable used outside its defining scope"
    assert first.message == "verifier SSAVerify: Variable 'x' used outside its defining scope"


def test_a_codegen_symptom_does_not_move_with_the_word_wrapping():
    symptoms = {
        failures.codegen_failure(codegen_report("k", f"no buffer for '{name}' in a loop-carried value")).symptom
        for name in ("x", "a_much_longer_name")
    }
    assert symptoms == {"codegen failed: no buffer for in loop-carried value"}


@pytest.mark.parametrize(
    ("function", "text", "stage"),
    [
        ("main_incore_0", "no buffer", "kernel codegen"),
        ("main", "no buffer", "orchestration codegen"),
        ("kernel", "ptoas compilation failed: k.pto:3:1: error: no buffer", "assembler"),
    ],
)
def test_a_codegen_failure_names_the_emitter(function, text, stage):
    failure = failures.codegen_failure(codegen_report(function, text))
    assert (failure.verdict, failure.stage) == (Verdict.CRASH, stage)
    assert failure.symptom.endswith(": no buffer")


def test_a_round_trip_failure_is_known_by_its_reason():
    error = RuntimeError("Structural equality failed after pass 'Idle'")
    error.__cause__ = ValueError("assertion failed at: body[2]\n\nx = 1\n\nReason: Kwargs mismatch (1 != 2)")
    failure = failures.round_trip_failure(error, "InitMemRef")
    assert (failure.verdict, failure.stage) == (Verdict.CRASH, "InitMemRef")
    assert failure.symptom == "round trip: Kwargs mismatch"
    assert "body[2]" in failure.message


@pytest.mark.parametrize(
    ("error", "verdict", "symptom"),
    [
        (Fault(FaultKind.OVERLAP, "bytes 0 to 64", PLACE), Verdict.MISMATCH, "overlap"),
        (Unsupported("mode 3 of %x", PLACE), Verdict.INCONCLUSIVE, "unsupported in pto.tsort: mode of"),
        (Malformed("no result", PLACE), Verdict.INCONCLUSIVE, "malformed in pto.tsort: no result"),
    ],
)
def test_of_the_emulators_errors_only_a_fault_is_a_mismatch(error, verdict, symptom):
    failure = failures.emulator_failure(error)
    assert (failure.verdict, failure.symptom) == (verdict, symptom)
    assert failure.message.startswith("kernels/aiv/k.pto:1: ") and "\n" not in failure.message
    assert failure.emitted.endswith("pto.tsort32 ins(%x)")


def test_each_rule_of_the_assembler_has_a_symptom_of_its_own():
    place = Place(Source("k.pto", ()), 3, "pto.tmul")
    error = Fault(FaultKind.ASSEMBLER_RULE, "it does not take this element type (a5, PTO.cpp:9736; 4x16 bf16)", place)
    failure = failures.emulator_failure(error)
    assert failure.symptom == "assembler rule in pto.tmul: it does not take this element type"
    assert failure.names_cause


@pytest.mark.parametrize(
    ("text", "place"),
    [
        (check("no mapping"), "src/ir/pass.cpp:81"),
        ("no\nCheck failed: x at /home/me/src/pypto/include/pypto/ir/a.h:7", "include/pypto/ir/a.h:7"),
        ('no\n\nC++ Traceback:\n File "./src/b.cpp", line 3\n File "./src/core/error.cpp", line 9', "src/b.cpp:3"),
        ("map::at", ""),
    ],
)
def test_the_place_is_the_compilers_own_line(text, place):
    assert failures.pass_failure(InternalError(text), "P").place == place


def raised_by(code):
    try:
        exec(compile(code, "/env/pypto/language/parser.py", "exec"), {"__name__": "pypto.language.parser"})
    except Exception as error:
        return error


def test_an_error_in_a_clean_up_does_not_mask_the_cause():
    error = raised_by("try:\n  raise TypeError('no such view')\nfinally:\n  raise ValueError('0 return variables')")
    failure = failures.front_end_failure(error)
    assert (failure.symptom, failure.place) == ("refused: no such view", "pypto/language/parser.py:2")


def test_a_wrapper_keeps_its_words_and_a_caller_of_native_code_is_no_place():
    error = raised_by("try:\n  int('x')\nexcept ValueError as e:\n  raise TypeError(f'Error in load: {e}') from e")
    failure = failures.front_end_failure(error)
    assert failure.symptom.startswith("refused: Error in load")
    assert (failure.innermost, failure.place) == ("invalid literal for int with base", "")
