"""The keys for a kernel, and the whole vocabulary of one target."""

from collections.abc import Iterator
from functools import cache
from typing import get_args

from fuzzgen.generate.features.registry import FEATURES, PATTERNS
from fuzzgen.ir.case import Style
from fuzzgen.kernel_facts.calls import reorders_its_returns
from fuzzgen.kernel_facts.facts import Facts
from fuzzgen.kernel_facts.keys import Key, Vocabulary
from fuzzgen.targets.target import Target
from fuzzgen.triage.patterns.statements import INDEX, STATEMENT, TENSOR, Passed
from fuzzgen.triage.patterns.tiles import AXIS, READ, TILE


class _Features:
    """Those of a kernel. Each is recognised only when a pattern asks for it."""

    def __init__(self, facts: Facts, _: Facts) -> None:
        self._facts = facts

    def __contains__(self, name: str) -> bool:
        return self._facts.passes(FEATURES[name].recognise)

    def __iter__(self) -> Iterator[str]:
        return filter(self.__contains__, FEATURES)


def _kernel_keys(target: Target) -> dict[str, Key]:
    return {
        "feature": Key("Each of its features", _Features, FEATURES, many=True),
        "backend": Key("The case's back end", lambda facts, _: facts.case.backend, target.limits),
        "planner": Key("The case's memory planner", lambda facts, _: facts.case.planner, target.planners),
        "style": Key(
            "`function` is on tiles, the rest on tensors", lambda facts, _: facts.kernel.style, get_args(Style)
        ),
        "routing": Key("The routing pattern that it was built from", lambda facts, _: facts.kernel.pattern, PATTERNS),
        "kernels": Key("How many kernels the case has", lambda facts, _: len(facts.case.kernels), int),
        "ranks": Key("How many ranks run the case", lambda facts, _: facts.case.ranks, int),
        "returns_reordered": Key(
            "It returns its results in another order than its parameters have",
            lambda facts, _: reorders_its_returns(facts),
            bool,
        ),
        "tile": Key("Each of its tiles", lambda facts, _: facts.values.values(), "tile", many=True),
        "statement": Key("Each of its statements", lambda facts, _: facts.body.all, "statement", many=True),
        "tensor": Key(
            "Each of its tensor parameters",
            lambda facts, _: [Passed(each.name, each) for each in facts.kernel.tensors],
            "tensor",
            many=True,
        ),
        "call": Key("Each call of it", lambda facts, _: facts.calls, "statement", many=True),
        "orchestration": Key(
            "Each statement of the orchestration function", lambda facts, _: facts.entry.all, "statement", many=True
        ),
    }


_KERNEL = Key("The kernel", lambda _, facts: facts, "kernel")


@cache
def vocabulary_of(target: Target) -> Vocabulary:
    """The first key of each kind of thing is the one that a bare word stands for."""
    shared: Vocabulary = {
        "kernel": _kernel_keys(target),
        "tile": TILE | {"kernel": _KERNEL},
        "read": READ | {"kernel": _KERNEL},
        "statement": STATEMENT | {"kernel": _KERNEL},
        "tensor": TENSOR | {"kernel": _KERNEL},
        "index": INDEX,
        "axis": AXIS,
    }
    return {kind: {**keys, **target.pattern_keys.get(kind, {})} for kind, keys in shared.items()}
