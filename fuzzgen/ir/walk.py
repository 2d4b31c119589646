"""Visiting and rewriting statements."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace

from fuzzgen.ir.index import Condition, Index, Scalar, substitute, variables
from fuzzgen.ir.nodes import (
    Apply,
    Block,
    Call,
    Carry,
    Case,
    If,
    Jump,
    Load,
    Loop,
    Merge,
    Read,
    Rows,
    Statement,
    Store,
    Write,
)

_COMPOUND = (Loop, If)


def blocks(statement: Statement) -> tuple[Block, ...]:
    if isinstance(statement, Loop):
        return (statement.body,)
    return (statement.then, statement.orelse) if isinstance(statement, If) else ()


def walk(block: Block) -> Iterator[Statement]:
    """Every statement, in the order of the text."""
    for statement in block:
        yield statement
        if type(statement) in _COMPOUND:
            for inner in blocks(statement):
                yield from walk(inner)


def statement_count(case: Case) -> int:
    return sum(1 for kernel in case.kernels for _ in walk(kernel.body)) + sum(1 for _ in walk(case.main))


def operands(statement: Statement) -> tuple[str, ...]:
    """The tiles that the statement itself reads, not those that its blocks read."""
    match statement:
        case Apply():
            return statement.args
        case Store():
            return (statement.value,)
        case Loop():
            return tuple(name for carry in statement.carries for name in (carry.init, carry.next))
        case If():
            return tuple(name for merge in statement.merges for name in (merge.then, merge.orelse))
        case Jump():
            return statement.values
    return ()


def expressions(statement: Statement) -> tuple[Scalar | Condition, ...]:
    match statement:
        case Apply():
            return statement.offsets if statement.scalar is None else (statement.scalar, *statement.offsets)
        case Load():
            return statement.offsets + (statement.valid or ())
        case Store() | Read():
            return statement.offsets
        case Write():
            return (statement.scalar, *statement.offsets)
        case Loop():
            return (statement.start, statement.stop)
        case If() | Jump():
            return (statement.condition,)
        case Call():
            return statement.scalars
    return ()


def defined(statement: Statement) -> tuple[str, ...]:
    """The names that later statements of the same block can use."""
    match statement:
        case Apply() | Load() | Read() | Rows():
            return (statement.name,)
        case Loop():
            return tuple(carry.result for carry in statement.carries)
        case If():
            return tuple(merge.name for merge in statement.merges)
    return ()


def use_counts(block: Block) -> Counter[str]:
    """How often each tile and scalar is read."""
    names: list[str] = []
    for statement in walk(block):
        names += operands(statement)
        for expression in expressions(statement):
            names += variables(expression)
    return Counter(names)


def tensors_read(block: Block) -> set[str]:
    return {statement.tensor for statement in walk(block) if isinstance(statement, Load | Read | Rows)}


def tensors_written(block: Block) -> set[str]:
    return {statement.tensor for statement in walk(block) if isinstance(statement, Store | Write)}


def trips(loop: Loop) -> int | None:
    """None where the bounds are known only at run time."""
    if isinstance(loop.start, int) and isinstance(loop.stop, int):
        return len(range(loop.start, loop.stop, loop.step))
    return None


def rename(block: Block, names: Mapping[str, Index]) -> Block:
    """With tiles, scalars and tensors replaced wherever they are read or defined."""
    return tuple(_rename(statement, names) for statement in block)


def _rename(s: Statement, names: Mapping[str, Index]) -> Statement:
    def name(old: str) -> str:
        return str(names.get(old, old))

    def each(old: tuple[Index, ...]) -> tuple[Index, ...]:
        return tuple(substitute(index, names) for index in old)

    def scalar(old: Scalar) -> Scalar:
        return old if isinstance(old, float) else substitute(old, names)

    def condition(old: Condition) -> Condition:
        return Condition(old.op, *each((old.left, old.right)))

    match s:
        case Load():
            return Load(name(s.name), name(s.tensor), each(s.offsets), s.shape, s.valid and each(s.valid), s.space)
        case Store():
            return Store(name(s.value), name(s.tensor), each(s.offsets))
        case Apply():
            value = None if s.scalar is None else scalar(s.scalar)
            return Apply(name(s.name), s.op, tuple(map(name, s.args)), value, s.shape, each(s.offsets), s.dtype)
        case Read():
            return Read(name(s.name), name(s.tensor), each(s.offsets))
        case Write():
            return Write(substitute(s.scalar, names), name(s.tensor), each(s.offsets))
        case Rows():
            return Rows(name(s.name), name(s.tensor))
        case Loop():
            carries = tuple(Carry(*map(name, (c.name, c.init, c.next, c.result))) for c in s.carries)
            start, stop = each((s.start, s.stop))
            return Loop(name(s.index), start, stop, s.step, rename(s.body, names), carries, s.kind)
        case Jump():
            return replace(s, condition=condition(s.condition), values=tuple(map(name, s.values)))
        case If():
            merges = tuple(Merge(name(m.name), name(m.then), name(m.orelse)) for m in s.merges)
            return If(condition(s.condition), rename(s.then, names), rename(s.orelse, names), merges)
        case Call():
            return Call(name(s.kernel), tuple(map(name, s.tensors)), tuple(map(scalar, s.scalars)))
    return s
