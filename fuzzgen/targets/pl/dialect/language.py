"""The words of pl that fuzzgen depends on."""

from collections.abc import Iterator
from pathlib import Path

from fuzzgen.ir.case import Case, Style
from fuzzgen.targets.dialect.language import Language
from fuzzgen.targets.dialect.words import Use
from fuzzgen.targets.pl.dialect.emitted import emitted_words
from fuzzgen.targets.pl.writing.options import CONTEXT_OPTIONS, MEMORY_PLANNERS, OPTION_OF_FEATURE

FULL_CHECKS = "run PyPTO's verifiers round each pass"
ROUND_TRIP = "check that the IR is the same after printing and parsing"
WITHOUT_A_PASS = "leave out a pass to see whether it is to blame"
TORCH_CODEGEN = "run the IR between passes with PyPTO's torch_codegen"
DIRECTIONS = "copy a script's tensors in and out as the runtime would"
LAUNCHES = "run the launches of a script or a test"

_PASSES = "pypto.pypto_core.passes"
_TORCH_CODEGEN = "pypto.debug.torch_codegen:TorchCodegen"


def settings_use(planner: str, options: tuple[str, ...]) -> Iterator[Use]:
    """A compiler with only one planner has no name for it."""
    if planner != MEMORY_PLANNERS[0]:
        yield Use(f"passes.MemoryPlanner.{planner}")
        yield Use("passes.PassContext", keywords=("memory_planner",))
    for option in options:
        yield Use("passes.PassContext" if option in CONTEXT_OPTIONS else "ir.compile", keywords=(option,))


def row_key(op: str, style: Style) -> str:
    return f"{'tile' if style == 'function' else 'tensor'}.{op}"


def _overload(key: str, name: str) -> tuple[str, str] | None:
    """`pl.add` calls `pl.tile.add` or `pl.tensor.add`."""
    if name.count(".") != 1:
        return None
    on_tiles, on_tensors = name.replace(".", ".tile."), name.replace(".", ".tensor.")
    return (on_tiles, on_tensors) if key.startswith("tile.") else (on_tensors, on_tiles)


def _implied(case: Case) -> Iterator[Use]:
    yield from settings_use(case.planner, tuple(OPTION_OF_FEATURE[name] for name in case.options))
    if "jit" in case.variants:
        yield Use("pl.JITFunction.compile")


def _refusal(statements: str) -> str:
    from fuzzgen.targets.pl.dialect.probing import refusal

    return refusal(statements)


LANGUAGE = Language(
    folder=Path(__file__).parent,
    roots={
        "pl": "pypto.language",
        "pld": "pypto.language.distributed",
        "ir": "pypto.ir",
        "passes": _PASSES,
        "backend": "pypto.backend",
        "runtime": "pypto.runtime",
    },
    api=(
        Use("ir.compile", 1, ("output_dir", "platform", "skip_ptoas")),
        Use("ir.structural_equal", 2),
        Use("passes.PassContext", 1),
        Use("passes.CallbackInstrument", 0, ("before_pass", "after_pass")),
        Use("passes.Pass.get_name"),
        Use("backend.reset_for_testing", 0),
        Use("runtime.RunConfig", 0, ("platform",)),
    ),
    optional=("ir.PassManager", *(f"passes.MemoryPlanner.{name}" for name in MEMORY_PLANNERS)),
    abilities={
        FULL_CHECKS: tuple(
            f"{_PASSES}:{name}"
            for name in (
                "get_structural_properties",
                "IRPropertySet.difference",
                "IRPropertySet.union_with",
                "Pass.get_produced_properties",
                "Pass.get_required_properties",
                "PropertyVerifierRegistry.verify_or_throw",
            )
        ),
        ROUND_TRIP: (f"{_PASSES}:run_verifier", f"{_PASSES}:IRPropertySet", "pypto.ir:make_roundtrip_instrument"),
        WITHOUT_A_PASS: ("pypto.ir:PassManager._get_pass_factories", f"{_PASSES}:create_program_pass"),
        DIRECTIONS: ("pypto.backend.pto_backend:_run_ptoas",),
        TORCH_CODEGEN: tuple(f"{_TORCH_CODEGEN}.{name}" for name in ("visit_yield_stmt", "_visit_expr_str", "_emit")),
    },
    row_key=row_key,
    overload=_overload,
    implied=_implied,
    refusal=_refusal,
    emitted_words=emitted_words,
    instruction=rb"pto\.[a-z_\d]+\b",
)
