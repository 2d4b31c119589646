"""`Program`: a verified case, with the types of its values and its expected outputs."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from fuzzgen.errors import InputError
from fuzzgen.generate.features.ranks.features import HOST_VARIANTS
from fuzzgen.generate.features.registry import FEATURES, PATTERNS
from fuzzgen.ir.case import Case
from fuzzgen.ir.nodes import Apply
from fuzzgen.ir.serial import case_name, from_json
from fuzzgen.ir.types import Invalid, Type, require
from fuzzgen.ir.verify import verify
from fuzzgen.ir.walk import find
from fuzzgen.kernel_facts.facts import Facts, facts_of
from fuzzgen.ops import FORMS
from fuzzgen.ops.numbers import Bounded
from fuzzgen.oracle.evaluate import evaluate
from fuzzgen.oracle.tasks import Waits
from fuzzgen.targets.registry import TARGETS
from fuzzgen.targets.target import Target


@dataclass(frozen=True)
class Program:
    case: Case
    types: Mapping[str, Type]
    outputs: Mapping[str, Bounded]
    order: tuple[Waits, ...]
    """What it tells each call to wait for. Empty if it names no task."""
    stored_name: str = ""
    broken_rule: str = ""
    """A rule of its target that a stored case breaks. It may have been stored before the rule was known."""

    def __getstate__(self) -> dict[str, object]:
        """The facts are deeply linked, and quicker to work out again than to send."""
        return {name: value for name, value in vars(self).items() if name != "facts"}

    @property
    def target(self) -> Target:
        return TARGETS[self.case.target]

    @cached_property
    def name(self) -> str:
        return self.stored_name or case_name(self.case)

    @cached_property
    def facts(self) -> list[Facts]:
        """Returns those of each kernel."""
        return facts_of(self.case, self.types, self.case.kernels)

    @cached_property
    def features(self) -> list[str]:
        return [name for name in FEATURES if self.has_feature(name)]

    def has_feature(self, name: str) -> bool:
        recognise = FEATURES[name].recognise
        return any(facts.passes(recognise) for facts in self.facts)

    @property
    def estimated_ops(self) -> set[str]:
        """Returns those of its ops that a real device only estimates."""
        used = {node.op for body in self.case.bodies for node in find(body, Apply)}
        return used.intersection(self.target.limits[self.case.backend].estimates)

    @property
    def ops(self) -> list[str]:
        return sorted({op for facts in self.facts for op in facts.ops})


def check_types(case: Case, with_rules: bool = True) -> dict[str, Type]:
    """Verifies the case against its target, without running it. Raises `Invalid`."""
    require(case.target in TARGETS, f"there is no target {case.target!r:.40}")
    target = TARGETS[case.target]
    require(case.backend in target.limits, f"{target.name} has no back end {case.backend!r:.40}")
    require(case.planner in target.planners, f"{target.name} has no planner {case.planner!r:.40}")
    for name in case.variants:
        is_variant = name in target.features and (FEATURES[name].is_variant or FEATURES[name] in HOST_VARIANTS)
        require(is_variant, f"{target.name} has no syntax variant {name!r:.40}")
    for kind in (each.kind for each in case.rewrites):
        require(kind in target.features and FEATURES[kind].is_rewrite, f"{target.name} has no rewrite {kind!r:.40}")
    for name in case.options:
        require(name in target.features and FEATURES[name].is_option, f"{target.name} has no option {name!r:.40}")
    require(all(kernel.pattern in ("", *PATTERNS) for kernel in case.kernels), "there is no such pattern")
    limits = target.limits[case.backend]
    return verify(case, FORMS, limits if with_rules else limits.without_rules)


def validate(case: Case) -> Program:
    """Raises `Invalid`."""
    types = check_types(case)
    return Program(case, types, *evaluate(case, types))


def outputs_on_device(case: Case) -> dict[str, Bounded]:
    """Returns the outputs with the wider bounds of a real device.

    Raises `Invalid` if its errors could flip a comparison or the like.
    """
    estimates = TARGETS[case.target].limits[case.backend].estimates
    return evaluate(case, check_types(case, with_rules=False), estimates).outputs


def program_from_json(data: object, place: object) -> Program:
    """Reads a case that came from outside. Raises `InputError`."""
    case = from_json(data, place)
    try:
        types, broken_rule = _types_and_broken_rule(case)
        return Program(case, types, *evaluate(case, types), case_name(case, data), broken_rule)
    except Invalid as error:
        raise InputError(f"{place}: not a valid case: {error}") from None


def _types_and_broken_rule(case: Case) -> tuple[dict[str, Type], str]:
    try:
        return check_types(case), ""
    except Invalid as broken:
        types = check_types(case, with_rules=False)
        try:
            TARGETS[case.target].write(case, types, {})
        except Exception:
            # Some rules say what the target has no spelling for.
            raise broken from None
        return types, str(broken)
