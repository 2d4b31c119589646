"""Kernels with several outputs."""

from contextlib import nullcontext

from fuzzgen.generate.builder.builder import Builder
from fuzzgen.generate.builder.feature import Feature, Group, OpGenerator
from fuzzgen.generate.builder.grow import grow_a_little
from fuzzgen.generate.builder.values import store_in_new_output
from fuzzgen.generate.features.control_flow.indices import condition_on, variable
from fuzzgen.ir.nodes import If, Store
from fuzzgen.ir.types import require
from fuzzgen.kernel_facts.facts import Facts


def extra_output(b: Builder, x: str) -> str:
    store_in_new_output(b, x)
    return x


def guarded_outputs(b: Builder, x: str) -> str:
    """Adds branches that give no value, often in a loop that carries none. Each arm that stores has its own output."""
    require(b.context.may_output and b.context.depth < b.settings.max_depth, "there is no room for a guarded store")
    with b.loop(b.rng.randint(2, 4)) if b.chance(0.3 if b.context.indices else 0.7) else nullcontext():
        for _ in range(b.rng.choice((1, 2, 2))):
            with b.branch(condition_on(b, variable(b))) as branch:
                store_in_new_output(b, grow_a_little(b, x))
                if b.chance(0.25):
                    branch.then()
                    store_in_new_output(b, grow_a_little(b, x))
    return x


def _has_guarded_store(facts: Facts) -> bool:
    arms = (arm for branch in facts.body.of(If) if not branch.merges for arm in branch.blocks)
    return any(isinstance(statement, Store) for arm in arms for statement in arm)


SEVERAL_OUTPUTS = Feature(
    "several_outputs",
    Group.ORCHESTRATION,
    "A kernel with several outputs, returned in any order",
    lambda facts: len(facts.kernel.returns) > 1,
    (OpGenerator(extra_output),),
)
GUARDED_STORES = Feature(
    "guarded_stores",
    Group.CONTROL_FLOW,
    "A store in a branch that gives no value",
    _has_guarded_store,
    (OpGenerator(guarded_outputs, weight=0.6),),
)
