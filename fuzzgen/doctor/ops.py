"""A small program for each row of a spelling table."""

from contextlib import suppress
from dataclasses import dataclass

from fuzzgen.doctor.cube_ops import cube_program
from fuzzgen.doctor.operands import by_type_rule
from fuzzgen.errors import InputError
from fuzzgen.generate.config.model import Entry
from fuzzgen.generate.program import Program
from fuzzgen.generate.whole_cases.case import generate
from fuzzgen.ir.case import Style
from fuzzgen.ir.limits import KernelLimits, Row
from fuzzgen.ir.walk import statement_count
from fuzzgen.targets.target import Target

_DRAWS = 12
_ENOUGH = 2


@dataclass(frozen=True)
class OpProbe:
    op: str
    backend: str
    style: Style

    def __str__(self) -> str:
        return f"op {self.op} ({', '.join(filter(None, (self.style, self.backend)))})"

    def off(self, target: Target) -> str:
        return f"op {target.language.row_key(self.op, self.style)}"

    def program(self, target: Target) -> Program | None:
        """Returns the op between loads and a store. One that needs special operands gets them from the generator."""
        where = (self.op, target, self.backend, self.style)
        return cube_program(*where) or by_type_rule(*where) or self._generated(target)

    def _generated(self, target: Target) -> Program | None:
        keys = {"ops": self.op, "backend": self.backend or "any", "planner": target.default_planner or "any"}
        entry = Entry.model_validate({"name": self.op, "shape": "any", "num_kernels": 1, "num_ops_range": 1, **keys})
        focus = [] if self.style == "function" else ["tensor_level"]
        found: list[Program] = []
        with suppress(InputError):
            for instance in range(_DRAWS):
                program = generate(entry, instance, target, focus=focus)
                if any(self.op in facts.ops and facts.kernel.style == self.style for facts in program.facts):
                    found.append(program)
                if len(found) == _ENOUGH:
                    break
        return min(found, key=lambda program: statement_count(program.case), default=None)


def op_probes(target: Target) -> list[OpProbe]:
    """A row that several back ends share, or a table that several styles share, is tried once."""
    found: dict[tuple[Style, str, Row], OpProbe] = {}
    for backend, limits in target.limits.items():
        first_styles: dict[KernelLimits, Style] = {}
        for style, kernel in limits.kernels.items():
            first_styles.setdefault(kernel, style)
        for kernel, style in first_styles.items():
            for op, row in kernel.ops.items():
                found.setdefault((style, op, row), OpProbe(op, backend, style))
    return list(found.values())
