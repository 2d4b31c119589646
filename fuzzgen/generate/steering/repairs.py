"""Small edits that may take a bug's trigger out of a kernel and leave the rest of the case as it is.

The generator uses them to avoid a known bug. Triage uses them to see what cures a failure.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import count, product
from typing import NamedTuple

from fuzzgen.generate.features.registry import FEATURES
from fuzzgen.ir.case import Case, Kernel
from fuzzgen.ir.edits import site_of, with_kernel
from fuzzgen.ir.nodes import Apply, If, Jump, Loop, LoopKind, Statement, Store
from fuzzgen.ir.types import FLOATS
from fuzzgen.ir.walk import find, rewrite, tensors_read, tensors_written
from fuzzgen.kernel_facts.calls import reorders_its_returns
from fuzzgen.kernel_facts.facts import Facts, Placed, Use, Value
from fuzzgen.targets.registry import TARGETS

_FEATURE_OF_LOOP: dict[LoopKind, str] = {"unroll": "unroll", "pipeline": "pipeline", "while": "while_loop"}
_PLAIN_KERNEL: dict[str, Callable[[Kernel], Kernel]] = {
    "windowize": lambda kernel: replace(kernel, windowize=False),
    "vector_split": lambda kernel: replace(kernel, split=None),
    "explicit_pipes": lambda kernel: replace(kernel, pair=None),
}


class Repair(NamedTuple):
    case: Case
    """It need not be valid."""
    keeps_values: bool = True


def repairs(
    facts: Facts, things: Sequence[object], features: Sequence[str], allowed: Collection[str]
) -> Iterator[Repair]:
    """Yields edits of the things and features that matched a trigger, the most local first.

    No edit brings in a kind of loop whose feature is not `allowed`.
    """
    case, reads = facts.case, [each for each in things if isinstance(each, Use)]
    tiles = [each for each in things if isinstance(each, Value)]
    reads += [read for tile in tiles if tile.made_by == "carry" for read in tile.inputs]
    statements = [each.statement for each in things if isinstance(each, Placed) and each in facts.body.all]
    statements += [read.statement for read in reads if read.read_by in ("init", "next")]
    loops = list({id(each): each for each in statements if isinstance(each, Loop)}.values())
    yield from (Repair(with_copy_for(read, facts)) for read in dict.fromkeys(reads))
    yield from (Repair(_with_copy_for_alias(tile, case)) for tile in tiles if tile.made_by == "alias")
    for loop in loops:
        kinds: list[LoopKind] = ["range", "unroll"] if "unroll" in allowed else ["range"]
        yield from (
            Repair(site_of(case, loop).replaced(replace(loop, kind=each))) for each in kinds if each != loop.kind
        )
        if loop.jumps and _can_run_twice(loop):
            yield Repair(site_of(case, loop).replaced(Loop(_fresh(facts, "j"), 0, 2, 1, (loop,))))
    yield from _without_features(facts, features)
    yield from _with_other_options(case, features)
    if reorders_its_returns(facts):
        in_order = tuple(each.name for each in facts.kernel.tensors if each.role.is_result)
        yield Repair(with_kernel(case, replace(facts.kernel, returns=in_order)))
    for loop in (each for each in loops if each.jumps):
        # Loops that are alike would each need the same repair.
        alike = partial(_without_jumps, kinds={each.kind for each in loop.jumps}, has_carries=bool(loop.carries))
        if loop.carries:
            yield Repair(with_kernel(case, replace(facts.kernel, body=rewrite(facts.kernel.body, alike))), False)
        yield Repair(site_of(case, loop).replaced(alike(loop)), keeps_values=False)
    for op, node in product(("neg", "abs"), (tile.statement for tile in tiles)):
        # Another op in the place of an earlier repair's copy would only hide that the copy did not help.
        if isinstance(node, Apply) and node.args and node.op != op and (node.op, node.scalar) != ("muls", 1):
            yield Repair(site_of(case, node).replaced(Apply(node.name, op, node.args[:1])), keeps_values=False)


def copy_of(value: Value, name: str) -> Apply:
    """A multiplication by 1 is exact, and neither compiler removes it."""
    return Apply(name, "muls", (value.name,), 1.0 if value.tile.dtype in FLOATS else 1)


def with_copy_for(read: Use, facts: Facts) -> Case:
    """This one read gets a copy of the tile."""
    node, old = read.statement, read.value.name
    copy = copy_of(read.value, _fresh(facts, "u"))
    site = site_of(facts.case, node)
    if isinstance(node, Loop):
        field = {"init": copy.name} if read.read_by == "init" else {"next": copy.name}
        carries = tuple(replace(each, **field) if each.name == read.into else each for each in node.carries)
        loop = replace(node, carries=carries)
        return (
            site.replaced(copy, loop)
            if read.read_by == "init"
            else site.replaced(replace(loop, body=(*loop.body, copy)))
        )
    if isinstance(node, If):
        field = {("then", "orelse")[read.position]: copy.name}
        merges = tuple(replace(each, **field) if each.name == read.into else each for each in node.merges)
        arms = [(*arm, copy) if number == read.position else arm for number, arm in enumerate(node.blocks)]
        return site.replaced(replace(node, merges=merges).with_blocks(arms))
    return site.replaced(copy, node.renamed({old: copy.name}))


def with_copy_of(value: Value, facts: Facts) -> Case:
    """Every read gets one copy, which is made as soon as the tile is."""
    name, site = _fresh(facts, "u"), site_of(facts.case, value.statement)
    made = _defining(value.statement, value.name, name)
    copy = replace(copy_of(value, value.name), args=(name,))
    if value.name in value.statement.locals:
        return site.replaced(made.with_blocks([(copy, *block) for block in made.blocks]))
    return site.replaced(made, copy)


def _fresh(facts: Facts, prefix: str) -> str:
    """The types also have the names of kernels that are not yet in the case."""
    return next(name for number in count() if (name := f"{prefix}{number}") not in facts.types)


def _defining(statement: Statement, old: str, new: str) -> Statement:
    """Renames a value where the statement defines it. Its blocks and its next values keep the old name."""
    renamed = statement.renamed({old: new}).with_blocks(statement.blocks)
    if isinstance(statement, Loop) and isinstance(renamed, Loop):
        pairs = zip(renamed.carries, statement.carries, strict=True)
        return replace(renamed, carries=tuple(replace(each, next=was.next) for each, was in pairs))
    return renamed


def _with_copy_for_alias(alias: Value, case: Case) -> Case:
    return site_of(case, alias.statement).replaced(copy_of(alias.operands[0], alias.name))


def _can_run_twice(loop: Loop) -> bool:
    body = loop.body
    adds = any(store.atomic for store in find(body, Store))
    return not loop.carries and not adds and tensors_read(body).isdisjoint(tensors_written(body))


def _without_features(facts: Facts, features: Sequence[str]) -> Iterator[Repair]:
    case, kernel = facts.case, facts.kernel

    def rewritten(change: Callable[[Statement], Statement | None]) -> Case:
        return with_kernel(case, replace(kernel, body=rewrite(kernel.body, change)))

    for kind in (kind for kind, feature in _FEATURE_OF_LOOP.items() if feature in features):
        yield Repair(rewritten(partial(_as_range, kind=kind)))
    yield from (Repair(with_kernel(case, _PLAIN_KERNEL[name](kernel))) for name in features if name in _PLAIN_KERNEL)
    for name in (name for name in features if name in ("break", "continue")):
        yield Repair(rewritten(partial(_unless_jump, kind=name)), keeps_values=False)


def _as_range(statement: Statement, kind: LoopKind) -> Statement:
    return replace(statement, kind="range") if isinstance(statement, Loop) and statement.kind == kind else statement


def _without_jumps(statement: Statement, kinds: Collection[str], has_carries: bool) -> Statement:
    if not isinstance(statement, Loop) or bool(statement.carries) is not has_carries:
        return statement
    body = (each for each in statement.body if not (isinstance(each, Jump) and each.kind in kinds))
    return replace(statement, body=tuple(body))


def _unless_jump(statement: Statement, kind: str) -> Statement | None:
    return None if isinstance(statement, Jump) and statement.kind == kind else statement


def _with_other_options(case: Case, features: Sequence[str]) -> Iterator[Repair]:
    for name in features:
        if FEATURES[name].is_variant:
            yield Repair(replace(case, variants=tuple(each for each in case.variants if each != name)))
        elif FEATURES[name].is_rewrite:
            yield Repair(replace(case, rewrites=tuple(each for each in case.rewrites if each.kind != name)))
        elif FEATURES[name].is_option:
            yield Repair(replace(case, options=tuple(each for each in case.options if each != name)))


def with_other_planners(case: Case) -> Iterator[Repair]:
    return (Repair(replace(case, planner=each)) for each in TARGETS[case.target].planners if each != case.planner)
