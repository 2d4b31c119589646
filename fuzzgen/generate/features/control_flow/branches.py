"""Branches on a loop index or on runtime data, with one result or several."""

from fuzzgen.generate.builder.builder import Builder
from fuzzgen.generate.builder.feature import Feature, Group, OpGenerator
from fuzzgen.generate.builder.grow import grow
from fuzzgen.generate.builder.values import partner, unmarked
from fuzzgen.generate.features.control_flow.indices import condition_on, runtime_data
from fuzzgen.generate.features.control_flow.loops import carrying_loop, tell_apart
from fuzzgen.ir.index import variables
from fuzzgen.ir.nodes import If, Loop
from fuzzgen.kernel_facts.facts import Facts


def _branch_on(b: Builder, x: str, scalar: str) -> str:
    values = [unmarked(b, x)]
    if b.maybe(IF_RESULTS, 0.8):
        values.append(unmarked(b, partner(b, x)))
    with b.branch(condition_on(b, scalar)) as branch:
        branch.then(*[unmarked(b, grow(b, value, b.rng.randint(1, 2))) for value in values])
        if b.chance(0.6):
            values = [unmarked(b, grow(b, value, 1)) for value in values]
        if b.chance(0.3):
            values.reverse()
        branch.otherwise(*values)
    return tell_apart(b, branch.results)


def branch_on_index(b: Builder, x: str) -> str:
    return _branch_on(b, x, b.rng.choice(b.context.indices))


def any_branch(b: Builder, x: str) -> str:
    if not b.has(IF_INDEX) or b.maybe(IF_DATA):
        return _branch_on(b, x, runtime_data(b))
    if b.context.indices:
        return branch_on_index(b, x)
    if b.context.depth > 0 and b.context.depth + 2 > b.settings.max_depth:
        # There is no room for a loop around the branch.
        return _branch_on(b, x, runtime_data(b))
    return carrying_loop(b, x, first=[OpGenerator(branch_on_index)])


def _tests_only_indices(facts: Facts) -> list[bool]:
    """Says so for each branch."""
    indices = {loop.index for loop in facts.body.of(Loop)}
    return [indices.issuperset(variables(branch.condition)) for branch in facts.body.of(If)]


_BRANCH = OpGenerator(any_branch, opens="branch")

IF_INDEX = Feature(
    "if_index",
    Group.CONTROL_FLOW,
    "A branch on a loop index",
    lambda facts: any(_tests_only_indices(facts)),
    (_BRANCH,),
)
IF_DATA = Feature(
    "if_data",
    Group.CONTROL_FLOW,
    "A branch on runtime data",
    lambda facts: not all(_tests_only_indices(facts)),
    (_BRANCH,),
)
IF_RESULTS = Feature(
    "if_results",
    Group.CONTROL_FLOW,
    "A branch with several results",
    lambda facts: any(len(branch.merges) > 1 for branch in facts.body.of(If)),
    (_BRANCH,),
)
