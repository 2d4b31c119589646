"""Keeps the triggers of known bugs out of the case that a builder makes, as early as each can be seen.

A statement is refused at once if it and its operands alone have a trigger. A kernel is repaired when its block closes,
before it runs in full. What depends on the calls is seen only when they are there.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

from fuzzgen.generate.builder.builder import Builder
from fuzzgen.generate.builder.feature import Group
from fuzzgen.generate.builder.refusals import Avoided
from fuzzgen.generate.config.model import Entry
from fuzzgen.generate.features.control_flow.loops import FOR_LOOP
from fuzzgen.generate.features.registry import FEATURES
from fuzzgen.generate.steering.clashes import part_clashing_features
from fuzzgen.generate.steering.repairing import Steering, Unwanted, first_match
from fuzzgen.ir.case import Case, Kernel
from fuzzgen.ir.nodes import Apply, Load, Statement, Store
from fuzzgen.kernel_facts.facts import Facts, Statements
from fuzzgen.ops import FORMS

_CONTROL_FLOW = [each for each in FEATURES.values() if each.group is Group.CONTROL_FLOW]
"""Most repairs change a loop or a branch, so they try to keep these features whether or not the case drew them."""
_NO_CALLS = Statements(())


class Guard:
    def __init__(self, b: Builder, entry: Entry, options: Case, avoid: Sequence[Unwanted]) -> None:
        avoid = tuple(avoid)
        self.options = options
        """It is the case without tensors, kernels or statements. A repair may change its options."""
        self.has_changed_a_called_kernel = False
        self._builder = b
        self._local, self._of_kernels, self._of_calls = _sorted_by_turn(avoid)
        part_clashing_features(b.policy, avoid)
        keep = list(dict.fromkeys([*b.policy.weights, *_CONTROL_FLOW]))
        self._steering = Steering(avoid, keep, entry.features, may_change_planner=entry.planner == "any")
        self._makers: dict[str, Statement] = {}

    def check_statement(self, statement: Statement) -> None:
        if not isinstance(statement, Apply | Load | Store):
            return
        self._makers.update(dict.fromkeys(statement.results, statement))
        if isinstance(statement, Apply):
            triggers = [*self._local.get(statement.op, ()), *self._local.get(FORMS[statement.op].family, ())]
        else:
            triggers = self._local.get("load" if isinstance(statement, Load) else "store", [])
        b = self._builder
        if triggers and b.scope.style:
            makers = (self._makers[name] for name in dict.fromkeys(statement.operands) if name in self._makers)
            window = Kernel("", (), (*makers, statement), (), style=b.scope.style)
            if match := first_match(triggers, [Facts(self.options, window, b.types, _NO_CALLS)]):
                raise Avoided(match.trigger)

    def repaired_kernel(self, kernel: Kernel) -> Kernel:
        return self._repaired(replace(self.options, kernels=(kernel,)), [kernel.name], self._of_kernels).kernels[0]

    def repair_called_kernels(self, case: Case, names: Sequence[str], is_last: bool = False) -> None:
        """A generator may edit a kernel after its block has closed, so the last look is for every trigger."""
        triggers = self._steering.avoid if is_last else self._of_calls
        for old, new in zip(case.kernels, self._repaired(case, names, triggers).kernels, strict=True):
            self.has_changed_a_called_kernel |= new.body is not old.body
            self._builder.kernels[new.name] = new

    def refuse_triggers(self, kernels: Sequence[Facts]) -> None:
        if match := first_match(self._steering.avoid, kernels):
            raise Avoided(match.trigger)

    def _repaired(self, case: Case, names: Sequence[str], triggers: Sequence[Unwanted]) -> Case:
        b = self._builder
        try:
            repaired = self._steering.repaired(case, b.types, names, triggers)
        except Avoided as avoided:
            self._draw_no_more(avoided.trigger)
            raise
        b.tally.avoided.update(repaired.avoided)
        b.types.update(repaired.types if repaired.avoided else {})
        self.options = replace(repaired.case, tensors=(), kernels=(), main=(), arguments=())
        return repaired.case

    def _draw_no_more(self, trigger: Unwanted) -> None:
        """Drawing again from the same features would mostly give the same trigger.

        Disabling `for_loop` does not help, since other features make loops too.
        """
        b = self._builder
        drawn = [FEATURES[name] for name in trigger.features if b.has(FEATURES[name]) and name != FOR_LOOP.name]
        causes = [each for each in drawn if not each.is_variant and not each.is_option]
        b.policy.disable(b.rng.sample(causes, min(len(causes), 1)))


@lru_cache(maxsize=4)
def _sorted_by_turn(avoid: tuple[Unwanted, ...]) -> tuple[dict[str, list[Unwanted]], list[Unwanted], list[Unwanted]]:
    """Returns those to look for at a statement, by its op or family, then at a kernel's end, then at its calls."""
    local = defaultdict(list)
    for trigger in avoid:
        for word in trigger.last_words:
            local[word].append(trigger)
    return (
        dict(local),
        [each for each in avoid if not each.needs_the_calls],
        [each for each in avoid if each.needs_the_calls],
    )
