"""Runs a program with one op changed, in the ways in which people commonly get an op wrong."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from pypto import ir

from fuzzgen.targets.pl.interpreter.statements import Frame, Interpreter
from fuzzgen.targets.pl.interpreter.table import OPS, Call
from fuzzgen.targets.pl.interpreter.values import Arithmetic, NoMeaning
from fuzzgen.targets.tensors import Arguments, Tensors, tensors_of

_EASILY_CONFUSED = (
    ("add", "sub", "mul", "div"),
    ("maximum", "minimum"),
    ("sum", "max", "min"),
    ("row", "col"),
    ("sqrt", "rsqrt", "recip"),
    ("exp", "log"),
    ("sin", "cos"),
)
_ASYMMETRIC = ("sub", "div", "matmul", "concat")
_SWITCHES = {
    "matmul": ("a_trans", "b_trans"),
    "matmul_acc": ("a_trans", "b_trans"),
    "assemble": ("atomic",),
    "store": ("atomic",),
}


@dataclass(frozen=True)
class _Slip:
    words: str
    """They follow "if line 7"."""
    op: str
    """It is empty if the op is left out."""
    swaps: bool = False
    attributes: Mapping[str, Any] = field(default_factory=dict)


class _Mended(Interpreter):
    def __init__(self, program: Any, deadline: float, call: Any, slip: _Slip) -> None:
        super().__init__(program, Arithmetic(), deadline)
        self._changed, self._slip = call, slip

    def _apply(self, name: str, call: Any, operands: list[Any], frame: Frame) -> Any:
        slip = self._slip
        if call is not self._changed:
            return super()._apply(name, call, operands, frame)
        if slip.swaps:
            operands[:2] = operands[1], operands[0]
        context = Call(self._arithmetic, call.type, frame.in_kernel, frame.core)
        return OPS[slip.op](context, *operands, **call.kwargs | slip.attributes) if slip.op else operands[0]


def mended_runs(
    program: Any, entry: str, arguments: Callable[[], Arguments], calls: Mapping[Any, str], deadline: float
) -> Iterator[tuple[str, str, Tensors]]:
    """`calls` has the line of each. Yields a line, a change and the results, until the CPU time is `deadline`."""
    for call, line in calls.items():
        for slip in _slips(call):
            if time.process_time() > deadline:
                return
            with suppress(NoMeaning):
                _Mended(program, deadline, call, slip).run(entry, list((results := arguments()).values()))
                yield line, slip.words, tensors_of(results)


def _slips(call: Any) -> Iterator[_Slip]:
    name, attributes = call.op.name, call.kwargs
    level, _, op = name.partition(".")
    # `adds` is `add` with a number.
    words = (op[:-1] if op.endswith("s") and f"{level}.{op[:-1]}" in OPS else op).split("_")
    for position, word in enumerate(words):
        for other in (each for group in _EASILY_CONFUSED if word in group for each in group):
            changed = "_".join([*words[:position], other, *words[position + 1 :]])
            if other != word and f"{level}.{changed}" in OPS:
                yield _Slip(f"had `{changed}` for `{op}`", f"{level}.{changed}")
    if op in _ASYMMETRIC:
        yield _Slip(f"had the operands of `{op}` the other way round", name, swaps=True)
    for switch in _SWITCHES.get(op, ()):
        is_on = bool(attributes.get(switch))
        yield _Slip(f"had {'no ' * is_on}`{switch}`", name, attributes={switch: not is_on})
    if pad := attributes.get("pad_value"):
        for other in ("zero", "min", "max"):
            yield _Slip(f"padded with `{other}`", name, attributes={"pad_value": getattr(type(pad), other)})
    if op == "cast":
        for mode, rounding in ((1, "rint"), (3, "floor"), (5, "trunc")):
            yield _Slip(f"rounded with `{rounding}`", name, attributes={"mode": mode})
    if call.args and op not in _SWITCHES and ir.structural_equal(call.args[0].type, call.type):
        yield _Slip(f"left out `{op}`", "")
