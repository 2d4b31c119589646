"""Rewrites that add aliases, loops and branches, or reorder statements. Most need the annotations of printed IR."""

import ast
import re
from collections.abc import Sequence
from random import Random
from textwrap import indent

from fuzzgen.generate.rewrites import flow
from fuzzgen.generate.rewrites.sites import STEP, Edit, Site, Source

ONE = "fuzz_one"
"""This scalar is 1, which the compiler cannot know. `with_one` makes it a parameter."""
_MOST_UNROLLED = 8
_ARITHMETIC = re.compile(
    r"pl\.(tile|tensor)\.(adds?|subs?|muls?|divs?|maximums?|minimums?|neg|abs|exp|log|sqrt|relu|recip|(row|col)_expand_\w+)"
)
_ALSO_PURE = re.compile(
    r"pl\.(tile|tensor)\.(load|full|cast|(row|col)_(sum|max|min)|matmul|move|reshape)|pl\.(min|max|cast)"
)
_VECTOR_TYPE = re.compile(r"pl\.(?P<kind>Tile|Tensor)\[(?P<shape>\[\d+, \d\d+\]), pl\.FP32(, pl\.Mem\.Vec)?\]")
# Control flow that leaves its block, lines that must stand first or in one function, and explicit signals.
_STAYS_IN_PLACE = re.compile(
    r"\b(return|break|continue)\b|pl\.(yield_|cond|func_attr|dump_tag|system\.|tile\.t(push|pop)|tile\.get_block|prefetch|MemRef)"
)
# A task's id is known only in the scope that submits it.
_TASK_IDS = re.compile(r"TASK_ID|pl\.array\.|deps=| as \w+:")
# The compiler takes only parameters and loop variables there, and says so.
_VALID_SHAPES = re.compile(r"valid_shape|validshape")
_WRITES = re.compile(r"store\(|assemble\(|write\(|scatter|self\.")


def with_one(text: str) -> str:
    """Makes `ONE` the first parameter of every function."""
    text = re.sub(r"(def \w+\((?:self, )?)", rf"\1{ONE}: pl.Scalar[pl.INDEX], ", text)
    return re.sub(r"(self\.\w+\(|submit\(self\.\w+, )", rf"\1{ONE}, ", text)


def _reading_instead(site: Site, run: Sequence[ast.stmt], old: str, new: str) -> list[Edit]:
    """The statements read `new` for `old`, until one assigns to `old`."""
    edits: list[Edit] = []
    for statement in run:
        if old in flow.binds(statement):
            assigned = flow.assignment(statement)
            return edits + site.source.renaming(assigned[1:] if assigned else [], old, new)
        edits += site.source.renaming([statement], old, new)
    return edits


def alias(site: Site, random: Random) -> Source | None:
    """Later statements read a value under another name."""
    source, types = site.source, site.function.types
    later = site.block[site.index : site.index + random.randint(1, 6)]
    # A tensor outside a kernel is memory, which a call may write to. Its rules for names are stricter.
    kinds = ("pl.Tile[", "pl.Scalar[pl.INDEX", "pl.Scalar[pl.FP32")
    names = sorted(name for name in flow.reads(*later) & site.visible() if types.get(name, "").startswith(kinds))
    text = source.lines(later)
    if not names or _STAYS_IN_PLACE.search(text) or "write(" in text or site.is_launched:
        return None
    name, new = random.choice(names), source.fresh_name("fuzz", random)
    edits = _reading_instead(site, later, name, new)
    if not edits or (types[name].startswith("pl.Scalar") and _VALID_SHAPES.search(text)):
        return None
    return source.edited(source.before(site.statement, f"{new}: {types[name]} = {name}\n"), *edits)


def _enclosed(site: Site, random: Random, head: str) -> Source | None:
    """Some statements go into a block of their own. What they define first is not used after them."""
    source, visible, runs = site.source, site.visible(), []
    for length, statement in enumerate(site.block[site.index :], 1):
        if _STAYS_IN_PLACE.search(text := source.code(statement)) or _TASK_IDS.search(text):
            break
        # The block is a runtime scope, which a tensor that is created in it must not leave.
        if not site.in_kernel and "create(" in text:
            break
        runs.append(site.block[site.index : site.index + length])
    random.shuffle(runs)
    run = next((each for each in runs[:8] if not (flow.binds(*each) - visible) & site.read_after(len(each))), None)
    if run is None or site.is_launched:
        return None
    return source.edited(source.replacing_lines(run, f"{head}\n{indent(source.lines(run), STEP)}"))


def nested_jump(site: Site, random: Random) -> Source | None:
    """An `if` that ends in a jump goes into another, into an `else`, or gets the rest of the loop as its `else`."""
    source, branch, rest = site.source, site.statement, site.block[site.index + 1 :]
    if not isinstance(branch, ast.If) or branch.orelse or not isinstance(branch.body[-1], ast.Break | ast.Continue):
        return None
    if not source.starts_its_line(branch.body[0]) or "pl.read(" in (test := source.code(branch.test)):
        return None
    own, jump = source.lines([branch]), indent(source.lines(branch.body), STEP)
    forms: list[tuple[Sequence[ast.stmt], str]] = [([branch], f"if {test}:\n{indent(own, STEP)}")]
    # What the rest defines first would be missing after the `if`, where only a yield could read it.
    if rest and not any(map(flow.is_yield, rest)) and site.parent and isinstance(site.parent.statement, flow.LOOPS):
        others = indent(source.lines(rest), STEP)
        forms += [
            ([branch, *rest], f"{own}else:\n{others}"),
            ([branch, *rest], f"if not ({test}):\n{others}else:\n{jump}"),
        ]
    return source.edited(source.replacing_lines(*random.choice(forms)))


def dead_branch(site: Site, random: Random) -> Source | None:
    """A copy of a store stands in `if False:` before it."""
    source = site.source
    is_store = flow.called(getattr(site.statement, "value", None)).endswith((".store", ".assemble"))
    if not is_store or not site.in_kernel or not flow.binds(site.statement) <= site.function.parameters.keys():
        return None
    # A loop or a branch that yields may have no other branch assign to a name.
    if "yield_" in source.words:
        return None
    return source.edited(source.before(site.statement, f"if False:\n{indent(source.lines([site.statement]), STEP)}"))


def loop_of_one_iteration(site: Site, random: Random) -> Source | None:
    """Statements go into a loop that runs once."""
    index = site.source.fresh_name("fuzz", random)
    return _enclosed(site, random, f"for {index} in pl.range({random.choice([ONE, ONE, '1'])}):")


def branch_always_taken(site: Site, random: Random) -> Source | None:
    """Statements go into an `if` that always holds."""
    return _enclosed(site, random, f"if {ONE} > 0:")


def branch_never_taken(site: Site, random: Random, with_extra_value: bool = False) -> Source | None:
    """An `if` that never holds would overwrite a tile."""
    source, statement = site.source, site.statement
    name, value = flow.assignment(statement) or ("", None)
    found = _VECTOR_TYPE.fullmatch(site.function.types.get(name, ""))
    if not (found and site.in_kernel and _ARITHMETIC.fullmatch(flow.called(value))):
        return None
    ops, extra = f"pl.{found['kind'].lower()}", source.fresh_name("fuzz", random)
    other = f"{ops}.add({name}, {extra})" if with_extra_value else f"{ops}.neg({name})"
    lines = f"{source.lines([statement])}if {ONE} > 1:\n{STEP}{name}: {found[0]} = {other}\n"
    edits = [source.replacing_lines([statement], lines)]
    if with_extra_value:
        earlier = site.block[random.randint(0, site.index)]
        made = f"{extra}: {found[0]} = {ops}.full({found['shape']}, dtype=pl.FP32, value=3.0)\n"
        edits.append(source.before(statement if _STAYS_IN_PLACE.search(source.code(earlier)) else earlier, made))
    return source.edited(*edits)


def extra_live_value(site: Site, random: Random) -> Source | None:
    """A new tile stays alive for a branch that is never taken, which moves the memory plan."""
    return branch_never_taken(site, random, with_extra_value=True)


def _is_pure(statement: ast.stmt, site: Site) -> bool:
    name, value = flow.assignment(statement) or ("", None)
    if value is None:
        return False
    op, text = flow.called(value), site.source.code(value)
    if not op:
        return site.function.types.get(name, "").startswith("pl.Scalar") and "pl." not in text
    return bool(_ARITHMETIC.fullmatch(op) or _ALSO_PURE.fullmatch(op)) and not _WRITES.search(text)


def _can_pass(site: Site, statement: ast.stmt) -> bool:
    is_independent = not flow.binds(site.statement) & (flow.reads(statement) | flow.binds(statement))
    return is_independent and _is_pure(site.statement, site) and _is_pure(statement, site)


def other_order(site: Site, random: Random) -> Source | None:
    """A statement moves down past others. None of them has an effect, or uses what another defines."""
    source, moved, passed = site.source, site.statement, []
    for statement in site.block[site.index + 1 : site.index + 1 + random.randint(1, 6)]:
        if not _can_pass(site, statement) or flow.binds(statement) & flow.reads(moved):
            break
        passed.append(statement)
    if not passed:
        return None
    return source.edited(source.replacing_lines([moved, *passed], source.lines(passed) + source.lines([moved])))


def later_read(site: Site, random: Random) -> Source | None:
    """A statement moves past one that assigns to its operand, and reads the old value through an alias."""
    source, moved, types = site.source, site.statement, site.function.types
    for stop, statement in enumerate(site.block[site.index + 1 :], site.index + 2):
        if not _can_pass(site, statement):
            break
        for name in flow.binds(statement) & flow.reads(moved):
            if not types.get(name, "").startswith("pl.Tile["):
                return None
            new, passed = source.fresh_name("fuzz", random), site.block[site.index + 1 : stop]
            reading = re.sub(rf"(?<![.\w]){name}\b(?!=)", new, source.lines([moved]))
            lines = f"{new}: {types[name]} = {name}\n{source.lines(passed)}{reading}"
            return source.edited(source.replacing_lines([moved, *passed], lines))
    return None


def other_kind_of_loop(site: Site, random: Random) -> Source | None:
    """`pl.range`, `pl.unroll` and `pl.pipeline` replace each other."""
    source, loop = site.source, site.statement
    if not (isinstance(loop, ast.For) and isinstance(loop.iter, ast.Call)):
        return None
    kind, body = flow.called(loop.iter), source.lines(loop.body)
    bounds, keywords = list(map(source.code, loop.iter.args)), {each.arg for each in loop.iter.keywords}
    if kind not in ("pl.range", "pl.pipeline", "pl.unroll") or keywords - {"stage"} or _STAYS_IN_PLACE.search(body):
        return None
    heads = [f"pl.range({', '.join(bounds)})"]
    if all(bound.isdecimal() for bound in bounds) and len(range(*map(int, bounds))) <= _MOST_UNROLLED:
        heads.append(f"pl.unroll({', '.join(bounds)})")
    # A pipeline moves loads before the stores of earlier iterations, which is right only if they are independent.
    if site.in_kernel and not _WRITES.search(body):
        heads.append(f"pl.pipeline({', '.join(bounds)}, stage={random.choice([2, 3])})")
    heads = [head for head in heads if head != site.header]
    return source.edited(source.replacing(loop.iter, random.choice(heads))) if heads else None


def _with_setting(site: Site, name: str, value: str) -> Source | None:
    text = re.sub(rf"(?m)^{name} = .*$", f"{name} = {value}", site.source.text)
    return site.source.again(text) if text != site.source.text else None


def other_planner(site: Site, random: Random) -> Source | None:
    """The program is compiled with another memory planner."""
    # The PTOAS planner refuses most allocations that a program declares (PyPTO's 00-python_syntax.md).
    if "pl.MemRef(" in site.source.text:
        return None
    return _with_setting(site, "PLANNER", repr(random.choice(site.source.target.planners)))


def other_option(site: Site, random: Random) -> Source | None:
    """The program is compiled with an optional pass."""
    option = random.choice(("enable_pypto_l0c_double_buffer", "analyze_auto_scopes_for_deps"))
    return _with_setting(site, "OPTIONS", repr((option,)))
