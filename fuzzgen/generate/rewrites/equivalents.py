"""Changes to a captured program's source after which it must compute the same."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from random import Random

import libcst as cst

from fuzzgen.generate.rewrites import syntax
from fuzzgen.generate.rewrites.syntax import Block, Edit, Statement, assignment, binds, code, reads

ONE = "fuzz_one"
"""A new first parameter of every function. It is 1, which the compiler cannot know."""
_MOST_CHANGES = 4
_ATTEMPTS = 40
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
    r"\b(return|break|continue)\b|pl\.(yield_|cond|func_attr|dump_tag|system\.|tile\.t(push|pop)|tile\.get_block|prefetch)"
)
# A task's id is known only in the scope that submits it.
_TASK_IDS = re.compile(r"TASK_ID|pl\.array\.|deps=| as \w+:")
# The compiler takes only parameters and loop variables there, and says so.
_VALID_SHAPES = re.compile(r"valid_shape|validshape")
_WRITES = re.compile(r"store\(|assemble\(|write\(|scatter|self\.")
_SETTINGS = {
    "PLANNER": ["'PYPTO'", "'DSA_RP'", "'PTOAS'"],
    "OPTIONS": ["('enable_pypto_l0c_double_buffer',)", "('analyze_auto_scopes_for_deps',)"],
}


@dataclass(frozen=True)
class Change:
    kind: str
    edit: Edit = field(default_factory=dict)
    setting: tuple[str, str] | None = None


@dataclass(frozen=True)
class _Site:
    """A statement, and what a change there may draw from."""

    block: Block
    index: int
    random: Random
    fresh_name: str

    @property
    def line(self) -> Statement:
        return self.block.statements[self.index]


def _alias(site: _Site) -> Edit | None:
    """A later statement reads a value under another name."""
    block, visible = site.block, site.block.visible_at(site.index)
    later = block.statements[site.index : site.index + site.random.randint(1, 6)]
    read = {name for line in later for name in reads(line)}
    # A tensor outside a kernel is memory, which a call may write to. Its rules for names are stricter.
    kinds = ("pl.Tile[", "pl.Scalar[pl.INDEX", "pl.Scalar[pl.FP32")
    names = sorted(name for name in read if visible.get(name, "").startswith(kinds))
    if not names or any(_STAYS_IN_PLACE.search(code(line)) or "write(" in code(line) for line in later):
        return None
    name = site.random.choice(names)
    if visible[name].startswith("pl.Scalar") and any(_VALID_SHAPES.search(code(line)) for line in later):
        return None
    edit = syntax.reading_instead(later, name, site.fresh_name)
    alias = syntax.statement(f"{site.fresh_name}: {visible[name]} = {name}")
    return {**edit, site.line: [alias, *edit.get(site.line, [site.line])]} if edit else None


def _enclosed(site: _Site, head: str) -> Edit | None:
    """Some statements go into a block of their own. What they define first is not used after them."""
    block, uses = site.block, Counter(reads(site.block.function))
    # The body of such a launch must be just the call.
    if not block.in_kernel and block.head.startswith(("pl.spmd(", "pl.cluster(")):
        return None
    visible, lengths = block.visible_at(site.index), []
    new: set[str] = set()
    own_uses: Counter[str] = Counter()
    for length, line in enumerate(block.statements[site.index :], 1):
        if _STAYS_IN_PLACE.search(code(line)) or _TASK_IDS.search(code(line)):
            break
        new |= binds(line) - visible.keys()
        own_uses.update(reads(line))
        if all(uses[name] == own_uses[name] for name in new):
            lengths.append(length)
    if not lengths:
        return None
    run = block.statements[site.index : site.index + site.random.choice(lengths)]
    # The block is a runtime scope, which a tensor that is created in it must not leave.
    if not block.in_kernel and any("create(" in code(line) for line in run):
        return None
    # Copies stand in the block, because each line of the run is itself replaced.
    enclosed = syntax.under(head, [line.with_changes() for line in run])
    return {**{line: [] for line in run}, site.line: [enclosed]}


def _loop_of_one_iteration(site: _Site) -> Edit | None:
    return _enclosed(site, f"for {site.fresh_name} in pl.range({site.random.choice([ONE, ONE, '1'])}):")


def _branch_always_taken(site: _Site) -> Edit | None:
    return _enclosed(site, f"if {ONE} > 0:")


def _never_taken(site: _Site, with_extra_value: bool) -> Edit | None:
    found = assignment(site.line)
    type = _VECTOR_TYPE.fullmatch(found.type) if found else None
    if not (found and type and site.block.in_kernel and _ARITHMETIC.fullmatch(found.op)):
        return None
    ops = f"pl.{type['kind'].lower()}"
    value = f"{ops}.add({found.name}, {site.fresh_name})" if with_extra_value else f"{ops}.neg({found.name})"
    lines = [site.line, syntax.under(f"if {ONE} > 1:", [found.line(value)])]
    if not with_extra_value:
        return {site.line: lines}
    extra = syntax.statement(f"{site.fresh_name}: {found.type} = {ops}.full({type['shape']}, dtype=pl.FP32, value=3.0)")
    earlier = site.block.statements[site.random.randint(0, site.index)]
    if earlier is site.line or _STAYS_IN_PLACE.search(code(earlier)):
        return {site.line: [extra, *lines]}
    return {earlier: [extra, earlier], site.line: lines}


def _is_pure(line: Statement) -> bool:
    found = assignment(line)
    if found is None:
        return False
    if not found.op:
        return found.type.startswith("pl.Scalar") and "pl." not in code(found.value)
    return bool(_ARITHMETIC.fullmatch(found.op) or _ALSO_PURE.fullmatch(found.op)) and not _WRITES.search(code(line))


def _other_order(site: _Site) -> Edit | None:
    """A statement moves down past others. None of them has an effect, or uses what another defines."""
    moved, passed = site.line, []
    for line in site.block.statements[site.index + 1 : site.index + 1 + site.random.randint(1, 6)]:
        if not _is_pure(line) or binds(moved) & {*reads(line), *binds(line)} or binds(line) & set(reads(moved)):
            break
        passed.append(line)
    if not passed or not _is_pure(moved):
        return None
    return {moved: [], passed[-1]: [passed[-1], moved.with_changes()]}


def _read_later(site: _Site) -> Edit | None:
    """A statement moves past one that assigns to its operand, and reads the old value under an alias."""
    moved, visible = site.line, site.block.visible_at(site.index)
    for line in site.block.statements[site.index + 1 :] if _is_pure(moved) else ():
        if not _is_pure(line) or binds(moved) & {*reads(line), *binds(line)}:
            break
        for name in binds(line) & set(reads(moved)):
            if not visible.get(name, "").startswith("pl.Tile["):
                return None
            alias = syntax.statement(f"{site.fresh_name}: {visible[name]} = {name}")
            reading = syntax.reading_instead([moved], name, site.fresh_name).get(moved)
            return {moved: [alias], line: [line, *reading]} if reading else None
    return None


def _other_kind_of_loop(site: _Site) -> Edit | None:
    loop = site.line
    if not (isinstance(loop, cst.For) and isinstance(loop.iter, cst.Call)):
        return None
    kind, body = code(loop.iter.func), code(loop.body)
    bounds = [code(each.value) for each in loop.iter.args if each.keyword is None]
    keywords = {each.keyword.value for each in loop.iter.args if each.keyword is not None}
    if kind not in ("pl.range", "pl.pipeline", "pl.unroll") or keywords - {"stage"} or _STAYS_IN_PLACE.search(body):
        return None
    heads = [f"pl.range({', '.join(bounds)})"]
    if all(bound.isdecimal() for bound in bounds) and len(range(*map(int, bounds))) <= _MOST_UNROLLED:
        heads.append(f"pl.unroll({', '.join(bounds)})")
    # A pipeline moves loads before the stores of earlier iterations, which is right only if they are independent.
    if site.block.in_kernel and not _WRITES.search(body):
        heads.append(f"pl.pipeline({', '.join(bounds)}, stage={site.random.choice([2, 3])})")
    heads = [head for head in heads if head != code(loop.iter)]
    return {loop: [loop.with_changes(iter=cst.parse_expression(site.random.choice(heads)))]} if heads else None


EDITS: dict[str, Callable[[_Site], Edit | None]] = {
    "alias": _alias,
    "loop of one iteration": _loop_of_one_iteration,
    "branch always taken": _branch_always_taken,
    "branch never taken": lambda site: _never_taken(site, with_extra_value=False),
    "extra live value": lambda site: _never_taken(site, with_extra_value=True),
    "other order": _other_order,
    "later read": _read_later,
    "other kind of loop": _other_kind_of_loop,
}


@lru_cache(maxsize=32)
def _parsed(source: str) -> tuple[cst.Module, list[tuple[Block, int]]]:
    module = cst.parse_module(source)
    return module, [(block, index) for block in syntax.blocks(module) for index in range(len(block.statements))]


def draw_changes(source: str, random: Random) -> list[Change]:
    """Returns at least one. No two touch the same block, so any of them can be left out."""
    _, sites = _parsed(source)
    changes: list[Change] = []
    touched: set[int] = set()
    for number in range(random.randint(1, _MOST_CHANGES)):
        kind = random.choice(list(EDITS))
        for _ in range(_ATTEMPTS):
            block, index = random.choice(sites)
            # Each change reasons about the block as it was, so a block takes only one.
            if id(block) not in touched and (edit := EDITS[kind](_Site(block, index, random, f"fuzz_{number}"))):
                changes.append(Change(kind, edit))
                touched.add(id(block))
                break
    if not changes or random.random() < 0.3:
        # The PTOAS planner refuses most allocations that a program declares (PyPTO's 00-python_syntax.md).
        name = "OPTIONS" if "pl.MemRef(" in source else random.choice(list(_SETTINGS))
        value = random.choice([each for each in _SETTINGS[name] if f"{name} = {each}\n" not in source])
        changes.append(Change("other planner" if name == "PLANNER" else "other option", setting=(name, value)))
    return changes


def changed_source(source: str, changes: Sequence[Change]) -> tuple[str, dict[str, int]]:
    """Returns the new source, and the arguments that it takes before its old ones."""
    module, _ = _parsed(source)
    text = syntax.edited(module, {line: new for change in changes for line, new in change.edit.items()}).code
    for name, value in [change.setting for change in changes if change.setting is not None]:
        text = re.sub(rf"^{name} = .*$", f"{name} = {value}", text, flags=re.MULTILINE)
    if ONE not in text:
        return text, {}
    text = re.sub(r"(def \w+\((?:self, )?)", rf"\1{ONE}: pl.Scalar[pl.INDEX], ", text)
    return re.sub(r"(self\.\w+\(|submit\(self\.\w+, )", rf"\1{ONE}, ", text), {ONE: 1}
