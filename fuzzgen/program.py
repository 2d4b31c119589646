"""A case that is known to be valid, with what follows from it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from fuzzgen.errors import InputError
from fuzzgen.ir.nodes import Case
from fuzzgen.ir.serial import case_name, from_json
from fuzzgen.ir.types import Invalid, Type, require
from fuzzgen.ir.verify import verify
from fuzzgen.ops import FORMS
from fuzzgen.ops.numbers import Bounded
from fuzzgen.oracle.evaluate import evaluate
from fuzzgen.targets.registry import TARGETS
from fuzzgen.targets.target import Target
from fuzzgen.traits.case import traits_by_kernel
from fuzzgen.traits.features import FEATURES, PATTERNS, RESPELLINGS


@dataclass(frozen=True)
class Program:
    case: Case
    types: Mapping[str, Type]
    outputs: Mapping[str, Bounded]

    @property
    def target(self) -> Target:
        return TARGETS[self.case.target]

    @cached_property
    def name(self) -> str:
        return case_name(self.case)

    @cached_property
    def traits(self) -> list[frozenset[str]]:
        """Of each kernel."""
        return traits_by_kernel(self.case, self.types, self.case.kernels)

    @property
    def features(self) -> list[str]:
        return sorted(frozenset(FEATURES).intersection(frozenset().union(*self.traits)))

    @property
    def ops(self) -> list[str]:
        return sorted(
            {trait[3:] for traits in self.traits for trait in traits if trait.startswith("op:") and trait[3:] in FORMS}
        )


def check_types(case: Case) -> dict[str, Type]:
    """Verifies the case against its target, without running it. Raises `Invalid`."""
    require(case.target in TARGETS, f"there is no target {case.target!r:.40}")
    target = TARGETS[case.target]
    require(case.backend in target.limits, f"{target.name} has no back end {case.backend!r:.40}")
    require(case.planner in target.planners, f"{target.name} has no planner {case.planner!r:.40}")
    for name in case.respellings:
        require(name in RESPELLINGS and name not in target.lacks, f"{target.name} has no respelling {name!r:.40}")
    require(all(kernel.pattern in ("", *PATTERNS) for kernel in case.kernels), "there is no such pattern")
    return verify(case, FORMS, target.limits[case.backend])


def validate(case: Case) -> Program:
    """Raises `Invalid`."""
    types = check_types(case)
    return Program(case, types, evaluate(case, types))


def program_from_json(data: object, place: object) -> Program:
    """For a case that came from outside. Raises `InputError`."""
    try:
        return validate(from_json(data, place))
    except Invalid as error:
        raise InputError(f"{place}: not a valid case: {error}") from None
